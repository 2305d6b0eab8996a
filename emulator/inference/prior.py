"""A study's inputs as a prior, in coordinates that suit a sampler.

Data pin some combinations of the inputs and leave the rest free, so a posterior is a thin sheet. Gaussians can follow
it only as far as it is flat, and normal scores would bend it wherever an input is uniform.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import qmc

from emulator.core.arrays import BoolArray, FloatArray
from emulator.study.inputs import UncertainInputs, normal_scores


@dataclass(frozen=True, eq=False)
class Prior:
    """A point has each varied input, or the logarithm of one that is `logged`, scaled to run from −1 to 1."""

    uncertain: UncertainInputs

    @cached_property
    def logged(self) -> BoolArray:
        return np.array([each.distribution.startswith("log") for each in self.uncertain.varied.values()])

    @cached_property
    def _bounds(self) -> FloatArray:
        return np.transpose([(each.low, each.high) for each in self.uncertain.varied.values()])

    def _warped(self, inputs: FloatArray) -> FloatArray:
        return np.log(inputs, out=inputs.copy(), where=self.logged)

    @cached_property
    def _frame(self) -> tuple[FloatArray, FloatArray]:
        low, high = self._warped(self._bounds)
        return (low + high) / 2, (high - low) / 2

    def coordinates(self, inputs: FloatArray) -> FloatArray:
        centre, radius = self._frame
        return (self._warped(inputs) - centre) / radius

    def inputs(self, points: FloatArray) -> FloatArray:
        centre, radius = self._frame
        warped = centre + radius * points.clip(-1, 1)
        return np.asarray(np.exp(warped, out=warped, where=self.logged).clip(*self._bounds))

    def points(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return an evenly spread sample. `count` is a power of 2."""
        cube = self.uncertain.coupled(qmc.Sobol(len(self.logged), rng=rng).random(count))
        columns = [each.quantile(p) for each, p in zip(self.uncertain.varied.values(), cube.T, strict=True)]
        return self.coordinates(np.transpose(columns))

    def log_density(self, points: FloatArray) -> FloatArray:
        """Up to a constant: the inputs' own densities, the Jacobian of their logarithms, and the copula."""
        inputs = self.inputs(points)
        columns = list(zip(self.uncertain.varied.values(), inputs.T, strict=True))
        logs = sum(each.log_density(values) for each, values in columns) + points @ (self.logged * self._frame[1])
        if self.uncertain.is_correlated:
            z = normal_scores(np.transpose([each.probability(values) for each, values in columns]))
            logs += np.vecdot(z - z @ np.linalg.inv(self.uncertain.latent_correlation), z) / 2
        return np.asarray(np.where((np.abs(points) <= 1).all(axis=1), logs, -np.inf))
