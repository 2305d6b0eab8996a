"""Materials, each of which has an admittivity γ = σ + jωε, in S/m, at any frequency."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.core.errors import InputError

EPSILON_0 = 8.8541878188e-12  # F/m, CODATA 2022
PIVOT_HZ = 1e5  # where a constant-phase material has the capacitance of its permittivity


@dataclass(frozen=True)
class Relaxation:
    delta: float  # the step in relative permittivity
    tau_s: float
    alpha: float = 0.0


@dataclass(frozen=True)
class ColeCole:
    """γ = σ + jωε₀ [ε∞ + Σ Δₙ / (1 + (jωτₙ)^(1−αₙ))]. With no terms, σ and ε are constant."""

    conductivity: float  # static, in S/m
    permittivity: float  # relative, at high frequency
    terms: tuple[Relaxation, ...] = ()

    def admittivity(self, frequency_hz: FloatArray) -> ComplexArray:
        jw = 2j * np.pi * frequency_hz
        relaxing = sum(term.delta / (1 + (jw * term.tau_s) ** (1 - term.alpha)) for term in self.terms)
        return np.asarray(self.conductivity + jw * EPSILON_0 * (self.permittivity + relaxing))

    def warmed(self, factor: float) -> Self:
        return replace(self, conductivity=factor * self.conductivity)


@dataclass(frozen=True)
class ConstantPhase:
    """γ = σ + ε₀εᵣω₀ (jω/ω₀)^(1−α). It broadens a dispersion, as a spread of cell sizes does."""

    conductivity: float
    permittivity: float
    alpha: float

    def admittivity(self, frequency_hz: FloatArray) -> ComplexArray:
        phased = np.exp((1 - self.alpha) * np.log(frequency_hz / PIVOT_HZ)) * np.exp(0.5j * np.pi * (1 - self.alpha))
        return np.asarray(self.conductivity + EPSILON_0 * self.permittivity * 2 * np.pi * PIVOT_HZ * phased)

    def warmed(self, factor: float) -> Self:
        return replace(self, conductivity=factor * self.conductivity)


@dataclass(frozen=True)
class Tabulated:
    """Measured values, at ascending frequencies. Between them, logarithms follow a monotone cubic (PCHIP)."""

    frequency_hz: tuple[float, ...]
    conductivity: tuple[float, ...]
    permittivity: tuple[float, ...]
    factor: float = 1.0  # on the conductivity

    def require_band(self, frequency_hz: FloatArray) -> None:
        low, high = self.frequency_hz[0], self.frequency_hz[-1]
        if frequency_hz.min() < low * (1 - 1e-6) or frequency_hz.max() > high * (1 + 1e-6):
            raise InputError(
                f"a material's table runs from {low:g} to {high:g} Hz, but the frequencies from {frequency_hz.min():g} "
                f"to {frequency_hz.max():g} Hz. A table is never extrapolated: extend it, or narrow the band."
            )

    def admittivity(self, frequency_hz: FloatArray) -> ComplexArray:
        from scipy.interpolate import PchipInterpolator

        self.require_band(frequency_hz)
        curves = PchipInterpolator(np.log(self.frequency_hz), np.log([self.conductivity, self.permittivity]), axis=1)
        conductivity, permittivity = np.exp(curves(np.log(frequency_hz)))
        return np.asarray(self.factor * conductivity + 2j * np.pi * frequency_hz * EPSILON_0 * permittivity)

    def warmed(self, factor: float) -> Self:
        return replace(self, factor=factor * self.factor)


def _gabriel(conductivity: float, permittivity: float, *terms: tuple[float, float, float]) -> ColeCole:
    return ColeCole(conductivity, permittivity, tuple(Relaxation(*term) for term in terms))


NAMED = {  # Gabriel, Lau and Gabriel, Phys. Med. Biol. 41:2271, 1996. Fat is their "average infiltrated".
    "fat": _gabriel(
        0.035, 2.5, (9, 7.958e-12, 0.2), (35, 15.915e-9, 0.1), (3.3e4, 159.155e-6, 0.05), (1e7, 15.915e-3, 0.01)
    ),
    "muscle": _gabriel(
        0.2, 4, (50, 7.234e-12, 0.1), (7000, 353.678e-9, 0.1), (1.2e6, 318.31e-6, 0.1), (2.5e7, 2.274e-3, 0)
    ),
    "blood": _gabriel(0.7, 4, (56, 8.377e-12, 0.1), (5200, 132.629e-9, 0.1)),
}


@dataclass(frozen=True, kw_only=True)
class NestedBoxes:
    """A box of `width × height × width`, its shell included, a `gap` from its neighbours. Lengths in µm."""

    width: float
    height: float
    shell: float
    gap: float
    mesh: Literal["cell", "follicle", "inclusion"]  # which layers are thin, and so how each is meshed


@dataclass(frozen=True, kw_only=True)
class Lattice:
    """Aligned boxes of three materials. Its admittivity takes a finite-element solve, which `model` does."""

    boxes: NestedBoxes
    core: Material
    shell: Material
    gap: Material


Uniform = ColeCole | ConstantPhase | Tabulated
Material = Uniform | Lattice
