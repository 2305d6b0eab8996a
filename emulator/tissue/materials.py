"""Materials, each of which has an admittivity γ = σ + jωε, in S/m, at any frequency."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.constants import epsilon_0

from emulator.core.arrays import ComplexArray, FloatArray


@dataclass(frozen=True)
class Constant:
    conductivity: float  # S/m
    permittivity: float  # relative

    def admittivity(self, frequency_hz: FloatArray) -> ComplexArray:
        return np.asarray(self.conductivity + 2j * np.pi * frequency_hz * epsilon_0 * self.permittivity)


@dataclass(frozen=True, kw_only=True)
class NestedBoxes:
    """A box of `width × height × width`, its shell included, a `gap` from its neighbours. Lengths in µm."""

    width: float
    height: float
    shell: float
    gap: float
    mesh: Literal["cell", "follicle"]  # a membrane is too thin to need more than one element; a wall is not


@dataclass(frozen=True, kw_only=True)
class Lattice:
    """Aligned boxes of three materials. Its admittivity takes a finite-element solve, which `model` does."""

    boxes: NestedBoxes
    core: "Material"
    shell: "Material"
    gap: "Material"


Material = Constant | Lattice
