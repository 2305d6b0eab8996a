"""A closed form for the whole model, good to about ten per cent, for many patients at once.

It has the model's scaling laws exactly: Z varies inversely with all admittivities together, and temperature, frequency
and permittivity act only through them. An emulator of many inputs learns just the smooth factor that is left.

Saved emulators rest on these formulas. Any change to them needs a new emulator format.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.tissue.materials import Lattice, Material
from emulator.tissue.parameters import TissueModel
from emulator.tissue.probe import Discs, placed

_WAVENUMBERS = np.geomspace(0.03, 6, 8)  # in units of 1 / the discs' least spacing


def approximate(model: TissueModel, scalars: Mapping[str, Any], frequency_hz: FloatArray, scale: str) -> ComplexArray:
    """Return Z in Ω for the scale "tissue", or a lower one's 1/γ in Ω·m. A scalar may be a column, patients × 1.

    Z = Σ wₖ T(k), where the resistivity transform T of flat layers obeys T ← (T + ρ t) / (1 + T t / ρ), with
    t = tanh(k d), for each from the bed up. The gland counts as one more layer.
    """
    anatomy = model.builder(scalars).anatomy()
    if scale != "tissue":
        return 1 / _admittivity(anatomy.scales[scale], frequency_hz)
    spacing, weights = _filter(model.discs)
    size = spacing * (1 if model.discs else scalars["d_probe_mm"])
    layers: list[tuple[Any, Material]] = [(layer.thickness_mm, layer.material) for layer in anatomy.layers]
    if anatomy.gland:
        layers.append(
            (_depth_under_probe(anatomy.gland.radius_mm, scalars["probe_offset_mm"], size), anatomy.gland.material)
        )
    bed = _admittivity(anatomy.bed, frequency_hz)
    upwards = [
        (np.asarray(d) / size, gamma := _admittivity(each, frequency_hz), 1 / gamma) for d, each in reversed(layers)
    ]
    impedance = np.zeros(1, complex)
    for k, weight in zip(_WAVENUMBERS, weights, strict=True):
        voltage, current = np.ones(1, complex), bed  # T is their ratio, so that each layer takes no division
        for depth, gamma, rho in upwards:
            t = np.tanh(k * depth)
            voltage, current = voltage + t * rho * current, current + t * gamma * voltage
        impedance = impedance + weight * voltage / current
    return np.asarray(1e3 * impedance / size)


def _depth_under_probe(radius: float, offset: FloatArray | float, spacing: FloatArray | float) -> FloatArray:
    """Return the thickness of a flat layer that stands for a gland. The three numbers were fitted to the solver."""
    return np.asarray(0.46 * radius / (1 + (1.4 * offset**2 + 0.3 * spacing**2) / radius**2))


def _admittivity(material: Material, frequency_hz: FloatArray) -> ComplexArray:
    """Mix a lattice's core into its shell, and those into the gap, by Maxwell Garnett's formula."""
    if not isinstance(material, Lattice):
        return material.admittivity(frequency_hz)
    boxes, (core, shell, gap) = (
        material.boxes,
        (_admittivity(m, frequency_hz) for m in (material.core, material.shell, material.gap)),
    )
    depolarisation = boxes.width / (
        boxes.width + 2 * boxes.height
    )  # the share of thin walls that lie across the current
    if boxes.mesh == "cell":  # the potential that falls along the gap charges the side membranes as well as the ends
        shell = shell * (1 + 2 * boxes.height / (3 * boxes.width))

    def mixed(inside: ComplexArray, outside: ComplexArray, share: FloatArray | float) -> ComplexArray:
        excess = inside - outside
        return np.asarray(outside + share * excess * outside / (outside + depolarisation * (1 - share) * excess))

    def volume(margin: float) -> float:
        return (boxes.width + margin) ** 2 * (boxes.height + margin)

    return mixed(mixed(core, shell, volume(-2 * boxes.shell) / volume(0)), gap, volume(0) / volume(boxes.gap))


@cache
def _filter(discs: Discs | None) -> tuple[float, FloatArray]:
    """Return the discs' least spacing, and weights that give point electrodes' Σ ± 1 / 2π√(r² + z²) for T = e^(−kz)."""
    probe = placed(discs, 1.0, 1.0, None)
    distances = np.abs(probe.centres[:2, None] - probe.centres[2:]).ravel() / probe.spacing
    depth = np.r_[0, np.geomspace(0.01, 100, 200)][:, None]
    reading = probe.polarity * (np.array([1, -1, -1, 1]) / np.hypot(distances, depth)).sum(axis=1) / (2 * np.pi)
    return probe.spacing, np.linalg.lstsq(np.exp(-_WAVENUMBERS * depth), reading)[0]
