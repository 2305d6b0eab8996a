"""The area under the ROC curve and its sampling error, from one sort, exact under ties."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, stdtrit

from emulator.core.arrays import Z95, BoolArray, FloatArray, IntArray
from emulator.core.errors import InputError


def auc(positive_scores: ArrayLike, negative_scores: ArrayLike) -> float:
    """Return P(positive > negative) + ½ P(positive = negative), the Mann–Whitney form of the area."""
    positive, negative = (np.sort(np.asarray(s, dtype=float), axis=None) for s in (positive_scores, negative_scores))
    if not (positive.size and negative.size) or np.isnan(positive[-1]) or np.isnan(negative[-1]):
        raise InputError("an AUC needs at least one score from each class, and none that is NaN.")
    return float(_beaten(negative, positive).sum() / (positive.size * negative.size))


def between(low: float, high: float) -> float:
    """Return a threshold that `high` exceeds and `low` does not: their midpoint, unless that rounds up to `high`."""
    middle = low / 2 + high / 2
    return float(middle if middle < high else low)


def _beaten(ordered: FloatArray | IntArray, scores: FloatArray | IntArray) -> FloatArray:
    """Count the ordered values below each score, a tie as a half."""
    return np.asarray((ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Ranking:
    """Scores of two classes, counted at each distinct value from the lowest up."""

    distinct: FloatArray
    positives: IntArray
    negatives: IntArray
    rank: IntArray  # each row's place in `distinct`
    is_positive: BoolArray

    @classmethod
    def of(cls, scores: FloatArray, is_positive: BoolArray) -> Self:
        distinct, rank, counts = np.unique(scores, return_inverse=True, return_counts=True)
        positives = np.bincount(rank[is_positive], minlength=len(distinct))
        return cls(
            distinct=distinct, positives=positives, negatives=counts - positives, rank=rank, is_positive=is_positive
        )

    def curve(self) -> tuple[FloatArray, FloatArray]:
        """Return the false and true positive rates of "score ≥ t", for t = ∞ and then each value downwards."""
        false, true = (np.append(0.0, counts[::-1].cumsum()) for counts in (self.negatives, self.positives))
        return false / float(false[-1]), true / float(true[-1])

    def average_precision(self, negative_weight: float = 1.0) -> float:
        """Return Σ precision × Δrecall, the area under the precision–recall curve with no interpolation."""
        true, false = self.positives[::-1].cumsum(), self.negatives[::-1].cumsum()
        return float(self.positives[::-1] @ (true / (true + negative_weight * false)) / true[-1])

    def wins(self) -> FloatArray:
        """For each row, count its pairs with the other class in which the positive scores higher, a tie as a half."""
        below = self.negatives.cumsum() - self.negatives / 2
        above = self.positives.sum() - self.positives.cumsum() + self.positives / 2
        return np.asarray(np.where(self.is_positive, below[self.rank], above[self.rank]))


@dataclass(frozen=True, kw_only=True, eq=False)
class Area:
    """An AUC with its 95% interval.

    `influence` has an entry for each group. Its sum of squares is the AUC's variance, and its dot product with that
    of another score on the same groups is their covariance.
    """

    value: float
    low: float
    high: float
    influence: FloatArray
    quantile: float  # standard errors to either side


def area(ranking: Ranking, groups: IntArray, group_count: int) -> Area:
    """Estimate the AUC and its error: by DeLong's method if no two rows share a group, or else by the jackknife."""
    positive = ranking.is_positive
    m_in, n_in = (np.bincount(groups[rows], minlength=group_count) for rows in (positive, ~positive))
    m, n = int(m_in.sum()), int(n_in.sum())
    wins = ranking.wins()
    total = wins[positive].sum()
    value = float(total / (m * n))
    wins_in = np.bincount(groups, wins, minlength=group_count)
    fewest = min(np.count_nonzero(m_in), np.count_nonzero(n_in))
    influence = np.zeros(group_count)
    present = m_in + n_in > 0

    if fewest < 2:
        return Area(value=value, low=0.0, high=1.0, influence=influence + np.nan, quantile=np.nan)
    if np.count_nonzero(present) == m + n:
        # DeLong, DeLong and Clarke-Pearson (1988): var = s²(V₁₀)/m + s²(V₀₁)/n, where V is a row's share of wins.
        influence = m_in * (wins_in / n - value) / np.sqrt(m * (m - 1.0))
        influence += n_in * (wins_in / m - value) / np.sqrt(n * (n - 1.0))
        quantile = Z95
        reach = quantile * float(np.linalg.norm(influence))
        low, high = max(value - reach, 0.0), min(value + reach, 1.0)
    else:
        # Leave out one whole group at a time. A pair inside the group is in its wins twice.
        remaining = total - wins_in + _wins_within(ranking, groups, (m_in > 0) & (n_in > 0))
        without = (remaining / ((m - m_in) * (n - n_in)))[present]
        influence[present] = np.sqrt(1 - 1 / len(without)) * (without.mean() - without)
        quantile = float(stdtrit(len(without) - 1, 0.975))
        low, high = logit_interval(value, quantile * float(np.linalg.norm(influence)))
    for side, sizes in ((positive, m_in), (~positive, n_in)):
        if not np.ptp(wins[side]):
            # A class whose rows all rank alike seems to add no variance. But k independent ones do that with
            # probability pᵏ, if a share p of the class ranks so, and the rest might rank anywhere.
            share = 0.025 ** (1 / np.count_nonzero(sizes))
            low, high = min(low, share * value), max(high, 1 - share * (1 - value))
    return Area(value=value, low=float(low), high=float(high), influence=influence, quantile=quantile)


def logit_interval(value: float, half_width: float) -> tuple[float, float]:
    """Carry value ± half_width to the logit scale and back, so that it leans away from 0 and 1."""
    if not 0 < value < 1:
        return value, value
    reach = half_width / (value * (1 - value))
    return float(expit(logit(value) - reach)), float(expit(logit(value) + reach))


def _wins_within(ranking: Ranking, groups: IntArray, mixed: BoolArray) -> FloatArray:
    """Count, for each group, the wins of its positive rows over its own negative rows."""
    start = groups * len(ranking.distinct)  # sets the groups' ranks apart on one axis
    place = start + ranking.rank
    positive, negative = mixed[groups] & ranking.is_positive, mixed[groups] & ~ranking.is_positive
    ordered = np.sort(place[negative])
    wins = _beaten(ordered, place[positive]) - ordered.searchsorted(start[positive])
    return np.asarray(np.bincount(groups[positive], wins, minlength=len(mixed)), dtype=float)
