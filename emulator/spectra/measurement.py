"""The error of a measurement: a spectrum Z is read as Z × exp(g + εₖ + jθₖ)."""

from dataclasses import dataclass

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class MeasurementError:
    """`gain_sd` is the sd of g, drawn for each placement of the probe. `noise_sd` and `phase_sd`, in radians, are those
    of εₖ and θₖ, drawn for each frequency. By default the two are equal, which makes the noise circular."""

    gain_sd: float = 0.03
    noise_sd: float = 0.01
    phase_sd: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "phase_sd", self.noise_sd if self.phase_sd is None else self.phase_sd)
        for name, sd in vars(self).items():
            if not 0 <= sd < 1:
                raise InputError(f"{name} = {sd:g} must be a fraction, at least 0 and below 1: 3% is 0.03.")

    def __str__(self) -> str:
        return f"gain sd {self.gain_sd:g}, noise sd {self.noise_sd:g} and phase sd {self.phase_sd:g}"

    def factors(self, rng: np.random.Generator, placements: int, frequencies: int) -> ComplexArray | FloatArray:
        # A placement's draws are one row, so that they do not depend on how a cohort is cut into pieces.
        draws = rng.standard_normal((placements, 1 + frequencies * (2 if self.phase_sd else 1)))
        sizes = np.exp(self.gain_sd * draws[:, :1] + self.noise_sd * draws[:, 1 : 1 + frequencies])
        if not self.phase_sd:
            return sizes
        theta = self.phase_sd * draws[:, 1 + frequencies :]
        return np.asarray(sizes * np.cos(theta) + 1j * (sizes * np.sin(theta)))

    def covariance(self, tangent: FloatArray) -> FloatArray:
        """Return that of the error in the real parts' logarithms, g + εₖ − θₖ tan φₖ, given tan φ = X / R."""
        return np.asarray(self.gain_sd**2 + np.diag(self.noise_sd**2 + ((self.phase_sd or 0) * tangent) ** 2))
