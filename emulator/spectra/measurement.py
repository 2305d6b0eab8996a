"""The error of a measurement: a spectrum Z is read as Z × exp(g + εₖ), with real g and εₖ."""

from dataclasses import dataclass

import numpy as np

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class MeasurementError:
    """`gain_sd` is the sd of g, drawn for each placement of the probe, and `noise_sd` of εₖ, for each frequency."""

    gain_sd: float = 0.03
    noise_sd: float = 0.01

    def __post_init__(self) -> None:
        for name, sd in vars(self).items():
            if not 0 <= sd < 1:
                raise InputError(f"{name} = {sd:g} must be a fraction, at least 0 and below 1: 3% is 0.03.")

    def factors(self, rng: np.random.Generator, placements: int, frequencies: int) -> FloatArray:
        draws = rng.standard_normal((placements, 1 + frequencies))
        return np.exp(self.gain_sd * draws[:, :1] + self.noise_sd * draws[:, 1:])

    def covariance(self, frequencies: int) -> FloatArray:
        """Return the covariance of the error in the logarithms."""
        return self.gain_sd**2 + self.noise_sd**2 * np.eye(frequencies)
