"""Whether the rows that share a value in some column belong together, as the nuclei of one patient do.

Distances between rows are squared, and scaled so that two rows taken at random are 1 apart. Rows that share an age are
a little closer than that, but so are those of neighbouring ages. Rows that share a patient's number are much closer,
and the next number is as far away as any. That step, from the same value to the next, marks an identifier.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr, chdtr, fdtrc, stdtr

from emulator.core.arrays import FloatArray, IntArray
from emulator.tables.names import Hint

Verdict = Literal["group", "doubtful"] | None

MANY = 8  # values, from which a column may name individuals and not only kinds
_PURE = 0.25  # the distance in class within a value, below which each keeps to one class but for slips
_FAR_MORE_ALIKE = 0.5  # the share of the variance that lies between the values
_MORE_ALIKE = 0.15  # enough to leak, if the classes go with the values too


@dataclass(frozen=True)
class Distances:
    """For each value that repeats: the mean distance among its rows, and from them to those of the next value."""

    same: FloatArray
    next: FloatArray
    pairs: IntArray  # its rows, less one
    values: int  # all of them, repeated or not

    @classmethod
    def of(cls, ordered: FloatArray, sizes: IntArray) -> Distances:
        """`ordered` has the rows sorted by value, and `sizes` says how many have each."""
        starts = sizes.cumsum() - sizes
        means = np.add.reduceat(ordered, starts) / sizes[:, None]
        spread = np.add.reduceat(np.vecdot(ordered, ordered), starts) / sizes - np.vecdot(means, means)
        to_next = (np.square(np.diff(means, axis=0)).sum(axis=1) + spread[:-1] + spread[1:]) / 2
        pairs = sizes[sizes > 1] - 1
        same = spread[sizes > 1].clip(0) * (pairs + 1) / pairs
        return cls(same, np.append(to_next, to_next[-1])[sizes > 1], pairs, len(sizes))

    @property
    def within(self) -> float:
        return float(np.average(self.same, weights=self.pairs))

    def is_alike(self, least: float, alpha: float) -> bool:
        """Tell whether this share of the variance lies between the values, and beyond chance by the F-test."""
        within, between = int(self.pairs.sum()), self.values - 1
        ratio = (within + between - within * self.within) / between / max(self.within, 1e-12)
        return 1 - self.within >= least and bool(fdtrc(between, within, max(ratio, 0)) < alpha)

    def steps(self, least: float, alpha: float) -> bool:
        """Tell whether the next value is this much further than the same one, and beyond chance by the t-test."""
        step = np.minimum(self.next, 2) - self.same  # one sharp edge in a smooth relation must not decide it
        t = step.mean() / max(step.std(ddof=1), 1e-12) * np.sqrt(len(step))
        return bool(min(step.mean(), 1 - self.same.mean()) >= least and stdtr(len(step) - 1, -t) < alpha)


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """How alike the rows of each value are, in their classes and, within a class, in their other measurements."""

    classes: Distances
    measurements: Distances
    class_count: int
    chance: float  # that two rows taken at random differ in class
    alpha: float  # the level of every test

    @property
    def is_pure(self) -> bool:
        return self.classes.within <= _PURE and self._goes_with_classes

    @property
    def names_patients(self) -> bool:
        """The strongest evidence: many values, each of one class, whose rows are far more alike than chance."""
        return self.classes.values >= MANY and self.is_pure and self.measurements.is_alike(_FAR_MORE_ALIKE, self.alpha)

    @property
    def strength(self) -> float:
        return round(2 - self.classes.within - self.measurements.within, 3)

    @property
    def _goes_with_classes(self) -> bool:
        pairs = int(self.classes.pairs.sum())
        unlike = min(pairs, round(pairs * self.classes.within * self.chance))
        return bool(bdtr(unlike, pairs, self.chance) < self.alpha)

    def of_names(self, hint: Hint | None, complete: bool) -> Verdict:
        """Judge a column that is no measurement in any case. `complete` says that it has no blanks."""
        alike = self.measurements.is_alike(_MORE_ALIKE, self.alpha)
        if self.classes.values >= MANY:
            never_mixed = complete and self.classes.within < 1e-9  # however few repeat, grouping them costs nothing
            leaks = self.is_pure or (alike and self._goes_with_classes)
            return "group" if never_mixed or leaks or self.measurements.is_alike(_FAR_MORE_ALIKE, self.alpha) else None
        if not self.is_pure or self.classes.values <= self.class_count or hint == "kind":
            return None
        return "group" if hint == "thing" else "doubtful" if alike else None

    def of_numbers(self, values: FloatArray, hint: Hint | None) -> Verdict:
        """Judge a column that may be a measurement. `values` are in the table's order, without blanks."""
        distinct, counts = np.unique(values, return_counts=True)
        # A good measurement has a boundary between each two classes, and no more.
        changes = np.sort(self.classes.next)[: 1 - self.class_count]
        erratic = self.is_pure and changes.size > 0 and changes.mean() - self.classes.same.mean() > 0.4
        extra = counts - 1  # a measurement's would scatter at least as Poisson's do
        even = np.median(extra) > 0 and chdtr(len(extra) - 1, extra.var() * len(extra) / extra.mean()) < self.alpha
        in_blocks = np.count_nonzero(np.diff(values)) < len(distinct) + 0.1 * (len(values) - len(distinct))
        if len(self.classes.same) < MANY:
            split = self.is_pure and np.median(counts) > 1 and len(distinct) >= self.class_count + 2 and hint != "kind"
            odd = erratic or even or in_blocks or self.measurements.is_alike(_FAR_MORE_ALIKE, self.alpha)
            return "doubtful" if split and odd else None
        class_steps = self.classes.steps(_MORE_ALIKE, self.alpha)
        leaks = class_steps or (self.is_pure and np.median(counts) > 1)
        if self.measurements.steps(_MORE_ALIKE if leaks else _FAR_MORE_ALIKE, self.alpha):
            return "group"
        ordered = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
        if self.is_pure and (erratic or even or _is_scattered(distinct, counts) or (in_blocks and not ordered)):
            return "group"
        # Patients who are numbered 1, 2, 3, … class by class look much like a perfect score.
        numbered = len(distinct) >= 2 * MANY and (np.diff(distinct) == 1).all() and self.classes.within < 0.1
        numbered &= in_blocks or (distinct[0] in (0, 1) and counts.var() < counts.mean())
        likely = np.median(counts) > 2 and self.measurements.steps(_FAR_MORE_ALIKE, 0.05)  # too few values to be sure
        return "doubtful" if class_steps or (self.is_pure and (numbered or likely)) else None


def grid_step(distinct: FloatArray) -> float:
    """Return the finest step to which some ascending values were recorded, as far as they show it."""
    gaps = np.diff(distinct)
    whole = (gaps % 1 == 0).all() and gaps.max() < 2**53
    return float(np.gcd.reduce(gaps.astype(np.int64)) if whole else gaps.min())


def _is_scattered(distinct: FloatArray, counts: IntArray) -> bool:
    """Tell whether most values repeat although their neighbours never occur, which a measurement's would."""
    return bool(np.median(counts) > 1 and np.median(np.diff(distinct)) > 5 * grid_step(distinct))
