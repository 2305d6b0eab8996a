"""The average of a few Gaussian processes, for one output or for several that share their kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emulator.core.arrays import BoolArray, FloatArray, rms
from emulator.gp.member import Member
from emulator.gp.scaling import Scaling


class Blend(NamedTuple):
    mean: FloatArray
    deviations: FloatArray  # members × rows × outputs: each one's distance from the mean, times the root of its weight

    @property
    def disagreement(self) -> FloatArray:
        return np.asarray(np.square(self.deviations).sum(axis=0))


@dataclass(frozen=True, eq=False)
class ErrorScale:
    """sd = inflation × exp(tilt · [inputs, mean]) × √(variance + doubt × disagreement).

    The variance is the leading member's. `inflation` and `doubt` have a value an output.
    """

    inflation: FloatArray
    doubt: FloatArray
    tilt: FloatArray

    def factor(self, t: FloatArray, mean: FloatArray) -> FloatArray:
        return np.outer(np.exp(tilt_terms(t, mean) @ self.tilt), self.inflation)


def tilt_terms(t: FloatArray, mean: FloatArray) -> FloatArray:
    """Return standardised inputs and the outputs' mean, held within about the runs' range: a trend is not extended."""
    return np.column_stack([t, mean.mean(axis=1)]).clip(-3, 3)


@dataclass(frozen=True, eq=False, kw_only=True)
class Process:
    """Runs `x` and `y` in their own units. Methods work on the outputs as the leading member standardises them.

    `held_out` and `held_out_sd` predict each run from the others, with hyperparameters fitted without it; that sd is
    before the inflation. Only the `fair` runs set the inflation: runs placed where the emulator was unsure say little
    of a typical one.
    """

    x: FloatArray
    y: FloatArray
    fair: BoolArray
    members: tuple[Member, ...]
    shares: FloatArray
    held_out: FloatArray
    held_out_sd: FloatArray
    error: ErrorScale

    @property
    def lead(self) -> Member:
        return self.members[0]

    @property
    def y_scaling(self) -> Scaling:
        return self.lead.y_scaling

    def _blend(self, x: FloatArray, leading: FloatArray) -> Blend:
        means = [leading, *(each.mean(x) for each in self.members[1:])]
        return blended([each.y_scaling for each in self.members], means, self.shares, self.y)

    def mean(self, x: FloatArray) -> FloatArray:
        return self._blend(x, self.lead.mean(x)).mean

    def mean_and_sd(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The sd is that of a new run: the emulator's own error, and the simulator's noise if it has any."""
        leading, variance = self.lead.mean_and_variance(x)
        blend = self._blend(x, leading)
        factor = self.error.factor(self.lead.x_scaling.forward(x), blend.mean)
        return blend.mean, factor * np.sqrt(variance + self.error.doubt * blend.disagreement)

    def summary(self, x: FloatArray) -> FloatArray:
        """Return the median, sd and limits, in the outputs' own units."""
        return self.y_scaling.summary(*self.mean_and_sd(x))

    @property
    def held_out_summary(self) -> FloatArray:
        """The same for each fair run, as predicted from the others."""
        return self.y_scaling.summary(self.held_out[self.fair], self.held_out_sd[self.fair] * self.error.inflation)

    @cached_property
    def error_root(self) -> FloatArray:
        """R such that RᵀR is the correlation between the outputs' errors."""
        z = (self.y_scaling.forward(self.y) - self.held_out) / self.held_out_sd
        return np.linalg.qr(z / np.maximum(np.linalg.norm(z, axis=0), 1e-300)).R

    def sampler(self, count: int, rng: np.random.Generator) -> Callable[[FloatArray], FloatArray]:
        """Return a function from inputs to `count` joint posterior draws there: rows × draws × outputs."""
        lead = self.lead.sampler(count, self.error_root, rng)
        leanings = rng.normal(size=(count, len(self.members)))  # how far each draw follows each member

        def sample(x: FloatArray) -> FloatArray:
            leading, errors = lead(x)
            blend = self._blend(x, leading)
            if len(self.members) > 1:
                errors += leanings @ (np.sqrt(self.error.doubt) * blend.deviations).swapaxes(0, 1)
            errors *= self.error.factor(self.lead.x_scaling.forward(x), blend.mean)[:, None]
            return np.asarray(errors + blend.mean[:, None])

        return sample


def blended(scalings: Sequence[Scaling], means: Sequence[FloatArray], shares: FloatArray, y: FloatArray) -> Blend:
    """Average standardised means, on the first's scale.

    A model of logarithms errs in proportion to its value, so it counts for more where that is small for the runs `y`.
    """
    if len(means) == 1:
        return Blend(means[0], np.zeros((1, 1, 1)))
    weights, lead = shares[:, None, None], scalings[0]
    if any((each.sign != lead.sign).any() for each in scalings):
        values = np.array([each.backward(mean) for each, mean in zip(scalings, means, strict=True)])
        logged = np.array([each.sign for each in scalings])[:, None] != 0
        weights = weights / np.where(logged, np.abs(values) / rms(y), 1).clip(1e-12, 1e12)
        crossed = ~logged & (lead.sign * values < lead.sign * values[0] / 4)  # a logarithm cannot follow it to 0
        means = list(lead.forward(np.where(crossed, values[0] / 4, values)))
    weights = weights / weights.sum(axis=0)
    mean = np.sum(weights * means, axis=0)
    return Blend(mean, np.sqrt(weights) * (means - mean))
