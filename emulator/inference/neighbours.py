"""One hypothesis's posterior and evidence, from the members of its sample that lie nearest to a reading.

A spectrum pins five or so combinations of the inputs, so hardly any member fits it. The likelihood is therefore split,
L = L^β × L^(1−β). The first part weights the members, with β as large as leaves them enough weight. Over so small a
neighbourhood the model is nearly linear, so the second part is a Kalman update, which also has its evidence in closed
form. That is the ensemble Kalman particle filter of Frei and Künsch (Biometrika 100:781, 2013). Any curvature that is
left counts as noise, and so errs towards wide intervals.
"""

from functools import cached_property

import numpy as np

from emulator.core.arrays import FloatArray
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.likelihood import Likelihood
from emulator.inference.readings import Reading

EFFECTIVE = 400  # the members that the weights are worth
_KEPT = 8 * EFFECTIVE  # the others have next to no weight


class Neighbours:
    """`z` and `residuals` have a posterior draw a row, with `weights`."""

    def __init__(
        self, hypothesis: Hypothesis, likelihood: Likelihood, reading: Reading, gain: float, seed: int
    ) -> None:
        self.hypothesis, self.likelihood, self._seed = hypothesis, likelihood, seed
        self._y, sample = reading.y - gain * reading.gain, hypothesis.view(reading).values
        whitened = sample @ (likelihood.mapping @ likelihood.whitener)
        whitened -= self._y @ likelihood.whitener
        squares = np.vecdot(whitened, whitened)
        self._rows = np.argpartition(squares, _KEPT)[:_KEPT]
        self._residuals, squares = -whitened[self._rows], squares[self._rows]
        power = _largest_power(excess := squares - squares.min())
        weights = np.exp(-power * excess / 2)
        self.weights: FloatArray = weights / weights.sum()
        # With r ~ N(m, S) among the neighbours, E exp(−(1 − β) |r|² / 2) = |V|^−½ exp(−(1 − β) mᵀ V⁻¹ m / 2).
        self._rest, mean = 1 - power, self.weights @ self._residuals
        self._weighted = (self._residuals - mean).T * self.weights
        self._v = np.eye(len(mean)) + self._rest * self._weighted @ (self._residuals - mean)
        by_update = np.linalg.slogdet(self._v).logabsdet + self._rest * mean @ np.linalg.solve(self._v, mean)
        self.log_evidence = float(
            np.log(weights.sum() / len(sample)) - (power * squares.min() + by_update) / 2 + likelihood.constant
        )

    @cached_property
    def _pull(self) -> FloatArray:
        """Each neighbour's miss, with an error of its own so that the update keeps the right spread, times V⁻¹."""
        noise = np.random.default_rng(self._seed).standard_normal(self._residuals.shape)
        return np.asarray((self._rest * self._residuals + np.sqrt(self._rest) * noise) @ np.linalg.inv(self._v))

    def _updated(self, values: FloatArray) -> FloatArray:
        return np.asarray(values - self._pull @ (self._weighted @ values))

    @cached_property
    def z(self) -> FloatArray:
        return self._updated(self.hypothesis.z[self._rows])

    @cached_property
    def residuals(self) -> FloatArray:
        """Whitened, as the likelihood gives them."""
        return self._updated(self._residuals)

    @property
    def fitted(self) -> FloatArray:
        """The posterior mean of the model's own y."""
        return np.asarray(self._y - np.linalg.solve(self.likelihood.whitener.T, self.weights @ self.residuals))


def _largest_power(excess: FloatArray) -> float:
    """Bisect, in the logarithm, for the largest β up to 1 that leaves the weights their effective size."""

    def is_even(log_power: float) -> bool:
        weights = np.exp(np.maximum(-np.exp(log_power) * excess / 2, -50))
        return bool(weights.sum() ** 2 >= EFFECTIVE * (weights @ weights))

    low, high = -25.0, 0.0
    if is_even(high):
        return 1.0
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if is_even(middle) else (low, middle)
    return float(np.exp(low))
