"""The three scales joined up: each passes its effective admittivity to the next."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from emulator.core import limits
from emulator.core.arrays import ComplexArray, FloatArray
from emulator.core.errors import InputError
from emulator.core.threads import one_blas_thread
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.tissue.anatomy import Anatomy
from emulator.tissue.fem import electrodes
from emulator.tissue.fem.medium import Regions
from emulator.tissue.fem.sheets import Sheet
from emulator.tissue.fem.unit_cell import effective_admittivity
from emulator.tissue.materials import Lattice, Material
from emulator.tissue.parameters import Tissue


@dataclass(frozen=True, kw_only=True)
class Spectrum:
    """What the probe reads, in Ω, and the admittivities in S/m of the scales beneath it."""

    frequency_hz: FloatArray
    impedance: ComplexArray
    cell: ComplexArray | None = None
    follicle: ComplexArray | None = None


def spectrum(tissue: Tissue, frequency_hz: ArrayLike = FREQUENCIES_HZ, resolution: int = 1) -> Spectrum:
    """Solve ∇·(γ∇φ) = 0, with γ = σ + jωε, at all three scales. Each step of `resolution` raises every order by 1."""
    frequencies, anatomy = _checked(frequency_hz, resolution), tissue.anatomy
    with one_blas_thread():
        impedance = electrodes.transfer_impedance(_regions(anatomy, frequencies, resolution), tissue.probe, resolution)
    scales = {name: _admittivity(each, frequencies, resolution).copy() for name, each in anatomy.scales.items()}
    return Spectrum(frequency_hz=np.array(frequencies), impedance=impedance, **scales)


def potential(tissue: Tissue, frequency_hz: float, points_mm: ArrayLike, resolution: int = 1) -> ComplexArray:
    """Return φ in V, for 1 A, at rows of x, y and depth. The origin is over the gland, or else under the probe."""
    with one_blas_thread():
        regions = _regions(tissue.anatomy, _checked([frequency_hz], resolution), resolution)
        return electrodes.potential(regions, tissue.probe, np.asarray(points_mm, float), resolution)


def _checked(frequency_hz: ArrayLike, resolution: int) -> tuple[float, ...]:
    frequencies = np.asarray(frequency_hz, float).ravel()
    if not (frequencies.size and np.isfinite(frequencies).all() and frequencies.min() > 0):
        raise InputError("Frequencies must be finite and above 0 Hz.")
    limits.require_at_most(frequencies.size, limits.FREQUENCIES, "frequencies")
    limits.require_resolution(resolution)
    return tuple(frequencies)


def _regions(anatomy: Anatomy, frequencies: tuple[float, ...], resolution: int) -> Regions:
    def gamma(material: Material) -> ComplexArray:
        return _admittivity(material, frequencies, resolution)

    gland = anatomy.gland
    return Regions(
        sheets=tuple(Sheet(layer.thickness_mm, gamma(layer.material)) for layer in anatomy.layers),
        bed=gamma(anatomy.bed),
        gland=gamma(gland.material if gland else anatomy.bed),
        gland_radius=gland.radius_mm if gland else 0,
    )


@lru_cache(maxsize=32)  # a follicle's wall is the cell just solved, and most studies keep the bed fixed
def _admittivity(material: Material, frequencies: tuple[float, ...], resolution: int) -> ComplexArray:
    if not isinstance(material, Lattice):
        return material.admittivity(np.array(frequencies))
    parts = [_admittivity(part, frequencies, resolution) for part in (material.core, material.shell, material.gap)]
    return effective_admittivity(material.boxes, np.array(frequencies), np.array(parts), resolution)
