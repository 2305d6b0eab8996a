"""The three scales joined up: each passes its effective admittivity to the next."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.constants import epsilon_0

from emulator import limits
from emulator.arrays import ComplexArray, FloatArray
from emulator.dispersion import FREQUENCIES_HZ
from emulator.errors import InputError
from emulator.tissue import electrodes
from emulator.tissue.medium import Anatomy
from emulator.tissue.parameters import Tissue
from emulator.tissue.unit_cell import CELL, FOLLICLE, NestedBoxes, effective_admittivity

Material = tuple[float, float]  # conductivity in S/m, and relative permittivity


@dataclass(frozen=True, kw_only=True)
class Spectrum:
    """What the probe reads, in Ω, and the admittivities in S/m of the scales beneath it."""

    frequency_hz: FloatArray
    impedance: ComplexArray
    cell: ComplexArray
    follicle: ComplexArray | None


def spectrum(tissue: Tissue, frequency_hz: ArrayLike = FREQUENCIES_HZ, resolution: int = 1) -> Spectrum:
    """Solve ∇·(γ∇φ) = 0, with γ = σ + jωε, at all three scales. Each step of `resolution` raises every order by 1."""
    frequencies = _checked(frequency_hz, resolution)
    cell, follicle, anatomy = _upscale(tissue, frequencies, resolution)
    impedance = electrodes.transfer_impedance(anatomy, tissue.probe, resolution)
    return Spectrum(frequency_hz=np.array(frequencies), impedance=impedance, cell=cell, follicle=follicle)


def potential(tissue: Tissue, frequency_hz: float, points_mm: ArrayLike, resolution: int = 1) -> ComplexArray:
    """Return φ in V, for 1 A, at rows of x, y and depth. The origin is over the gland, or else under the probe."""
    _, _, anatomy = _upscale(tissue, _checked([frequency_hz], resolution), resolution)
    return electrodes.potential(anatomy, tissue.probe, np.asarray(points_mm, float), resolution)


def _checked(frequency_hz: ArrayLike, resolution: int) -> tuple[float, ...]:
    frequencies = np.asarray(frequency_hz, float).ravel()
    if not (frequencies.size and np.isfinite(frequencies).all() and frequencies.min() > 0):
        raise InputError("Frequencies must be finite and above 0 Hz.")
    limits.require_at_most(frequencies.size, limits.FREQUENCIES, "frequencies")
    limits.require_resolution(resolution)
    return tuple(frequencies)


def _upscale(
    t: Tissue, frequencies: tuple[float, ...], resolution: int
) -> tuple[ComplexArray, ComplexArray | None, Anatomy]:
    def cells(width: float, height: float, gap: float) -> _Lattice:
        return _Lattice(
            NestedBoxes(width=width, height=height, shell=1e-3 * t.d_membrane_nm, gap=gap, grading=CELL),
            (t.cytoplasm_conductivity, t.cytoplasm_permittivity),
            (t.membrane_conductivity, t.membrane_permittivity),
            (t.ecs_conductivity, t.ecs_permittivity),
        )

    def follicles(wall: _Lattice, side: float, gap: float) -> _Lattice:
        return _Lattice(
            NestedBoxes(width=side, height=side, shell=wall.boxes.height + wall.boxes.gap, gap=gap, grading=FOLLICLE),
            (t.colloid_conductivity, t.colloid_permittivity),
            wall,
            (t.ct_conductivity, t.ct_permittivity),
        )

    def gamma(material: "Material | _Lattice") -> ComplexArray:
        return _admittivity(material, frequencies, resolution).copy()

    own = cells(t.x_cell_um, t.y_cell_um, t.d_ecs_um)
    cell, fascia = gamma(own), gamma((t.fascia_conductivity, t.fascia_permittivity))
    anatomy = Anatomy(bed=cell, gland=cell, fascia=fascia, fascia_thickness=t.d_fascia_mm)
    if t.d_follicle_um and t.d_ct_um:
        thyroid = gamma(follicles(own, t.d_follicle_um, t.d_ct_um))
        return cell, thyroid, replace(anatomy, bed=thyroid, gland=thyroid)
    bed = follicles(cells(t.bed_x_cell_um, t.bed_y_cell_um, t.bed_d_ecs_um), t.bed_d_follicle_um, t.bed_d_ct_um)
    return cell, None, replace(anatomy, bed=gamma(bed), gland_radius=(t.d_para_mm or 0) / 2)


@dataclass(frozen=True)
class _Lattice:
    boxes: NestedBoxes
    core: Material
    shell: "Material | _Lattice"
    gap: Material


@lru_cache(maxsize=32)  # a follicle's wall is the cell just solved, and most studies keep the bed fixed
def _admittivity(material: Material | _Lattice, frequencies: tuple[float, ...], resolution: int) -> ComplexArray:
    frequency_hz = np.array(frequencies)
    if isinstance(material, tuple):
        conductivity, permittivity = material
        return np.asarray(conductivity + 2j * np.pi * frequency_hz * epsilon_0 * permittivity)
    parts = [_admittivity(part, frequencies, resolution) for part in (material.core, material.shell, material.gap)]
    return effective_admittivity(material.boxes, frequency_hz, np.array(parts), resolution)
