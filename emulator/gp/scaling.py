"""Taking columns to and from the standardised scale on which a process lives."""

from dataclasses import dataclass

import numpy as np

from emulator.core.arrays import Z95, BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class Scaling:
    """`sign` is ±1 for a column of that sign whose magnitude is taken in logarithms, and 0 for any other."""

    sign: FloatArray
    centre: FloatArray
    spread: FloatArray

    @classmethod
    def of(cls, values: FloatArray, logged: BoolArray | bool) -> Scaling:
        """Standardise columns, after taking the logarithms of those that are asked for and keep one sign."""
        sign = np.where(logged, 1.0 * (values > 0).all(axis=0) - (values < 0).all(axis=0), 0.0)
        raw = cls(sign, np.zeros(len(sign)), np.ones(len(sign))).forward(values)
        return cls(sign, raw.mean(axis=0), raw.std(axis=0))

    def forward(self, values: FloatArray) -> FloatArray:
        raw = np.log(np.maximum(np.abs(values), 1e-300)) if self.sign.any() else values
        raw = raw if self.sign.all() else np.where(self.sign, raw, values)
        return (raw - self.centre) / np.where(self.spread, self.spread, 1)

    def backward(self, standard: FloatArray) -> FloatArray:
        raw = standard * self.spread + self.centre
        if self.sign.any():
            raw = np.where(self.sign, self.sign * np.exp(np.minimum(raw, 700)), raw)
        return raw

    def summary(self, mean: FloatArray, sd: FloatArray) -> FloatArray:
        """Return the median, sd and 95% limits of a standardised normal variable, along a new last axis."""
        median, spread = self.backward(mean), sd * self.spread
        limits = np.sort([self.backward(mean + z * sd) for z in (-Z95, Z95)], axis=0)
        growth = np.expm1(np.minimum(spread, 15) ** 2)
        return np.stack(
            [median, np.where(self.sign, np.abs(median) * np.sqrt(growth * (1 + growth)), spread), *limits], axis=-1
        )
