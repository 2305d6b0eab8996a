"""One hypothesis's posterior and evidence, from the members of its sample that lie nearest to a reading.

A spectrum pins five or so combinations of the inputs, so hardly any member fits it. The likelihood is therefore split,
L = L^β × L^(1−β). The first part weights the members, with β as large as leaves them enough weight. Over so small a
neighbourhood the model is nearly linear, so the second part is a Kalman update, which also has its evidence in closed
form. That is the ensemble Kalman particle filter of Frei and Künsch (Biometrika 100:781, 2013). Any curvature that is
left counts as noise, so where β is too small, more members are drawn in that neighbourhood, and all are weighted by the
mixture of their proposals (Cornuet et al., Scand. J. Stat. 39:798, 2012).
"""

from bisect import bisect_left
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from emulator.core.arrays import FloatArray
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.likelihood import Likelihood
from emulator.inference.readings import Reading
from emulator.study.study import MANY_INPUTS

EFFECTIVE = 400  # the members that the weights are worth
_KEPT = 8 * EFFECTIVE  # of the sample. The others have next to no weight
_POWERS = np.geomspace(1, 1e-9, 61)
_DRAWS, _MOST_ROUNDS = 2048, 5
_WIDER = 1.15  # a proposal than the neighbourhood, so that no draw in a tail takes most of the weight
# The β that is enough. With many inputs a thick cloud of spectra lies about any one, and it varies slowly.
_ENOUGH, _ENOUGH_WITH_MANY = 0.5, 0.02


class Neighbours:
    """`z` and `residuals` have a posterior draw a row, with `weights`. Call `refine` if the hypothesis matters."""

    def __init__(
        self, hypothesis: Hypothesis, likelihood: Likelihood, reading: Reading, gain: float, seed: int
    ) -> None:
        self.hypothesis, self.likelihood, self._reading, self._seed = hypothesis, likelihood, reading, seed
        self._y = reading.y - gain * reading.gain
        view, whitener = hypothesis.view(reading), likelihood.mapping @ likelihood.whitener
        rows = view.nearest(whitener, target := self._y @ likelihood.whitener, _KEPT)
        self._z, self._residuals = hypothesis.z.take(rows, axis=0), target - view.values.take(rows, axis=0) @ whitener
        self._weigh(np.full(_KEPT, float(len(view.values))))

    def _weigh(self, crowding: FloatArray) -> None:
        """`crowding` is the density of all the members at each, over the prior's."""
        squares = np.vecdot(self._residuals, self._residuals)
        excess = (squares.min() - squares) / 2
        self._power = _power_to_bear(excess, crowding)
        weights = np.exp(np.maximum(self._power * excess, -100)) / crowding
        self.weights: FloatArray = weights / weights.sum()
        # With r ~ N(m, S) among the neighbours, E exp(−(1 − β) |r|² / 2) = |V|^−½ exp(−(1 − β) mᵀ V⁻¹ m / 2).
        self._rest, mean = 1 - self._power, self.weights @ self._residuals
        self._weighted = (centred := self._residuals - mean).T * self.weights
        self._v = np.eye(len(mean)) + self._rest * (self._weighted @ centred)
        self._distance = mean @ np.linalg.solve(self._v, mean)
        by_update = np.linalg.slogdet(self._v).logabsdet + self._rest * self._distance
        self.log_evidence = float(
            np.log(weights.sum()) - (self._power * squares.min() + by_update) / 2 + self.likelihood.constant
        )

    def refine(self) -> None:
        hypothesis, rng, proposals = self.hypothesis, np.random.default_rng(self._seed), []
        enough = _ENOUGH if self._z.shape[1] <= MANY_INPUTS else _ENOUGH_WITH_MANY
        for _ in range(_MOST_ROUNDS):
            # What is out of reach even with curvature counted as noise is out of reach.
            if (before := self._power) >= enough or self._reach < 1e-9:
                return
            centre = self.weights @ self._z
            root = _WIDER * np.linalg.cholesky((self._z - centre).T * self.weights @ (self._z - centre))
            proposals.append((centre, root))
            z = centre + rng.standard_normal((_DRAWS, len(centre))) @ root.T
            residuals = self.likelihood.residuals(self._y, hypothesis.values(z, self._reading))
            self._z, self._residuals = np.vstack([self._z, z]), np.vstack([self._residuals, residuals])
            prior = _log_density(self._z, 0 * centre, hypothesis.prior_root)
            ratios = (np.exp(np.minimum(_log_density(self._z, *each) - prior, 200)) for each in proposals)
            self._weigh(len(hypothesis.z) + _DRAWS * np.asarray(sum(ratios)))
            if self._power <= before:
                return

    @cached_property
    def _pull(self) -> FloatArray:
        """Each neighbour's miss, with an error of its own so that the update keeps the right spread, times V⁻¹."""
        noise = np.random.default_rng(self._seed).standard_normal(self._residuals.shape)
        return np.asarray((self._rest * self._residuals + np.sqrt(self._rest) * noise) @ np.linalg.inv(self._v))

    def _updated(self, values: FloatArray) -> FloatArray:
        return np.asarray(values - self._pull @ (self._weighted @ values))

    @cached_property
    def z(self) -> FloatArray:
        return self._updated(self._z)

    @cached_property
    def residuals(self) -> FloatArray:
        """Whitened, as the likelihood gives them."""
        return self._updated(self._residuals)

    @property
    def _reach(self) -> float:
        """The p-value of the reading among the neighbours. Without it, the update could extrapolate to anything."""
        return float(chdtrc(len(self._v), self._distance))

    @property
    def p_value(self) -> float:
        """The posterior predictive p-value of χ², or that of reach if it is less."""
        return min(self._reach, float(self.weights @ chdtrc(len(self._v), np.vecdot(self.residuals, self.residuals))))

    @property
    def fitted(self) -> FloatArray:
        """The posterior mean of the model's own y."""
        return np.asarray(self._y - np.linalg.solve(self.likelihood.whitener.T, self.weights @ self.residuals))


def _power_to_bear(excess: FloatArray, crowding: FloatArray) -> float:
    """Return a β at which the weights exp(β excess) / crowding are worth enough members, and at the next up are not.

    With even crowding their worth falls as β rises, so that is the largest. Any β is valid, so single precision serves.
    """
    logs, base = (each.clip(-1e30).astype(np.float32) for each in (excess, np.log(crowding.min() / crowding)))

    def is_enough(power: float) -> bool:
        exponents = np.float32(power) * logs + base
        weights = np.exp(np.maximum(exponents - exponents.max(), -30))
        return bool(weights.sum() ** 2 >= EFFECTIVE * (weights @ weights))

    return float(_POWERS[bisect_left(_POWERS, True, hi=len(_POWERS) - 1, key=is_enough)])


def _log_density(z: FloatArray, centre: FloatArray, root: FloatArray) -> FloatArray:
    standard = (z - centre) @ np.linalg.inv(root).T
    return np.asarray(-np.vecdot(standard, standard) / 2 - np.log(np.diag(root)).sum())
