"""Bounded distributions of one input."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import ndtr, ndtri

from emulator.core.arrays import FloatArray
from emulator.core.schema import Number, Record


class _Bounded(Record):
    """`shared` is how much of the spread, from 0 to 1, is only unknown, and so common to a world's patients."""

    low: Number
    high: Number
    shared: Number = Field(default=0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low = {self.low:g} must be below high = {self.high:g}; to fix an input, give a number")
        return self

    def quantile(self, probability: FloatArray) -> FloatArray:
        """Map probabilities in [0, 1] to values."""
        return np.clip(self._quantile(probability), self.low, self.high)

    def probability(self, values: FloatArray) -> FloatArray:
        """Map values back to probabilities."""
        return np.clip(self._probability(np.clip(values, self.low, self.high)), 0, 1)

    def log_density(self, values: FloatArray) -> FloatArray:
        """Return it up to a constant, for values within the bounds."""
        return np.zeros_like(values)

    def _quantile(self, probability: FloatArray) -> FloatArray:
        return self.low + probability * (self.high - self.low)

    def _probability(self, values: FloatArray) -> FloatArray:
        return (values - self.low) / (self.high - self.low)

    def __str__(self) -> str:
        shape = self.model_dump(exclude={"low", "high", "shared"})
        words = [shape.pop("distribution"), *(f"{key} {value:g}" for key, value in shape.items())]
        return f"{', '.join(words)}, from {self.low:g} to {self.high:g}" + f", shared {self.shared:g}" * bool(
            self.shared
        )


class Uniform(_Bounded):
    distribution: Literal["uniform"] = "uniform"


class LogUniform(_Bounded):
    """Uniform in the logarithm. The bounds are in the input's own units."""

    distribution: Literal["log-uniform"] = "log-uniform"
    low: Number = Field(gt=0)

    def _quantile(self, probability: FloatArray) -> FloatArray:
        return self.low * (self.high / self.low) ** probability

    def _probability(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.log(values / self.low) / np.log(self.high / self.low))

    def log_density(self, values: FloatArray) -> FloatArray:
        return -np.log(values)


class _Truncated(_Bounded):
    """A standard normal variable, stretched and then truncated (not clipped) to the bounds."""

    def _standard(self, values: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _standard_bounds(self) -> FloatArray:
        return self._standard(np.array([self.low, self.high]))

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.low < self.high and np.abs(bounds := self._standard_bounds()).min() > 4 and bounds.prod() > 0:
            raise ValueError("the bounds lie over 4 standard deviations from the centre; check their units")
        return self

    def _standard_quantile(self, probability: FloatArray) -> FloatArray:
        below, above = ndtr(self._standard_bounds())
        return np.asarray(ndtri(below + probability * (above - below)))

    def _probability(self, values: FloatArray) -> FloatArray:
        below, above = ndtr(self._standard_bounds())
        return np.asarray((ndtr(self._standard(values)) - below) / (above - below))

    def log_density(self, values: FloatArray) -> FloatArray:
        return -np.square(self._standard(values)) / 2


class Normal(_Truncated):
    """`mean` and `sd` are those before truncation."""

    distribution: Literal["normal"] = "normal"
    mean: Number
    sd: Number = Field(gt=0)

    def _standard(self, values: FloatArray) -> FloatArray:
        return (values - self.mean) / self.sd

    def _quantile(self, probability: FloatArray) -> FloatArray:
        return self.mean + self.sd * self._standard_quantile(probability)


class LogNormal(_Truncated):
    """`median` is in the input's own units, and `geometric_sd` is the factor that one standard deviation makes."""

    distribution: Literal["log-normal"] = "log-normal"
    low: Number = Field(gt=0)
    median: Number = Field(gt=0)
    geometric_sd: Number = Field(gt=1)

    def _standard(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.log(values / self.median) / np.log(self.geometric_sd))

    def log_density(self, values: FloatArray) -> FloatArray:
        return super().log_density(values) - np.log(values)

    def _quantile(self, probability: FloatArray) -> FloatArray:
        return self.median * self.geometric_sd ** self._standard_quantile(probability)


Distribution = Annotated[Uniform | LogUniform | Normal | LogNormal, Field(discriminator="distribution")]
