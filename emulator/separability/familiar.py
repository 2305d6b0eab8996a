"""Whether a new row is enough like the training rows for a call to have grounds. It keeps no row, only summaries.

Features are taken in logarithms where they keep one sign. A row is strange if one of them lies far outside its training
range, as after a slip of units, or if together they lie far from every class. What counts as far comes from training
groups that were held out.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from emulator.core.arrays import FloatArray, IntArray
from emulator.core.documents import Array
from emulator.core.schema import Record
from emulator.core.threads import by_blocks
from emulator.separability import steps
from emulator.separability.categories import blank_shares
from emulator.separability.samples import Samples
from emulator.separability.sampling import deal_folds, sample_groups, sample_rows
from emulator.separability.transforms import LogMagnitudes

_ROWS, _FOLDS, _MOST_AXES = 4000, 5, 40
_USUAL = 0.99  # of held-out rows. With the margins below, under one new row in a hundred goes uncalled
_MARGIN, _FEW_GROUPS = 1.2, 8  # a limit is 1.2 + 8 / groups times theirs, as a few groups show little of the tails
_LEAST_REACH = 0.4  # of a feature's range, beyond its ends
_NEARLY_ALL = 0.7
_REACH_MARGIN = 1.25  # further, as the furthest of many features has a long tail


class Cloud(Record):
    """The classes' means and, about them, a few principal axes and an even spread in all other directions."""

    logs: list[steps.Step]
    low: Array
    high: Array
    scale: Array
    means: Array
    axes: Array
    variances: Array  # along each axis, and last the rest's

    @classmethod
    def of(cls, values: FloatArray, classes: IntArray) -> Self:
        logs = steps.of(LogMagnitudes().fit(values))
        masked = np.ma.masked_invalid(steps.run(logs, values))
        centre = masked.mean(axis=0).filled(0)
        means = np.array([np.ma.filled(masked[classes == k].mean(axis=0), centre) for k in np.unique(classes)])
        misses = (masked - means[np.unique(classes, return_inverse=True)[1]]).filled(0)
        scale = np.maximum(misses.std(axis=0), masked.std(axis=0).filled(0) / 10)
        scale = np.where(scale > 1e-12 * np.abs(centre), scale, np.inf)  # no classifier uses a constant
        _, sizes, axes = np.linalg.svd(misses / scale / np.sqrt(len(values)), full_matrices=False)
        kept = min(_MOST_AXES, len(values) // 5, values.shape[1])
        rest = np.square(sizes[kept:]).sum() / max(values.shape[1] - kept, 1)
        variances = np.r_[sizes[:kept] ** 2, rest] + 1 / len(values) + 1e-3
        low, high = masked.min(axis=0).filled(0), masked.max(axis=0).filled(0)
        return cls(logs=logs, low=low, high=high, scale=scale, means=means, axes=axes[:kept], variances=variances)

    def strangeness(self, values: FloatArray) -> FloatArray:
        """Return each row's distance from the nearest class, its furthest reach past a range, and that feature."""
        logs = steps.run(self.logs, values)
        ranges = np.where(np.isfinite(self.scale), self.high - self.low, np.inf)
        reach = np.nan_to_num(np.maximum(self.low - logs, logs - self.high) / ranges, nan=-1).clip(max=1e100)
        squares = []
        for mean in self.means:
            misses = np.nan_to_num((logs - mean) / self.scale).clip(-1e100, 1e100)
            along = np.square(misses @ self.axes.T)
            rest = (np.vecdot(misses, misses) - along.sum(axis=1)).clip(0)
            squares.append(along @ (1 / self.variances[:-1]) + rest / self.variances[-1])
        return np.column_stack([np.sqrt(np.min(squares, axis=0)), reach.max(axis=1), reach.argmax(axis=1)])


class Familiar(Record):
    cloud: Cloud
    distance: float
    reach: float
    blank: float  # the share of its features that a row may lack

    @classmethod
    def of(cls, samples: Samples, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        some = samples.take(sample_groups(samples.classes, samples.groups, _ROWS, rng))
        some = some.take(sample_rows(some.classes, 2 * _ROWS, rng))
        fold = deal_folds(some.classes, some.groups, _FOLDS, rng)
        parts = (fold == k for k in np.unique(fold))
        held = [Cloud.of(some.values[~own], some.classes[~own]).strangeness(some.values[own]) for own in parts]
        margin = _MARGIN + _FEW_GROUPS / (some.groups.max() + 1)
        distance, reach, _ = margin * np.quantile(np.vstack(held), _USUAL, axis=0)
        blank = max(0.5, float(np.quantile(blank_shares(some.values, some.columns, some.categories), _USUAL)))
        reach = max(_REACH_MARGIN * reach, _LEAST_REACH * margin)
        return cls(cloud=Cloud.of(some.values, some.classes), distance=distance, reach=reach, blank=blank)

    def doubts(self, values: FloatArray, features: Sequence[str], blank: FloatArray) -> NDArray[np.object_]:
        """Say why each row gets no call, or nothing if it gets one."""
        distance, reach, feature = by_blocks(self.cloud.strangeness, values).T
        reversed_ = (values * self.cloud.logs[0].arrays["sign"] < 0).mean(axis=1)
        notes = np.full(len(values), "", object)
        notes[(distance > self.distance) | (reversed_ > 0.25)] = "no call: it is unlike any training row"
        outside = np.array(
            [f"no call: {name} is far outside its training range. Check its units" for name in features], object
        )
        notes[reach > self.reach] = outside[feature[reach > self.reach].astype(int)]
        counts = np.bincount(feature[reach > self.reach].astype(int), minlength=1)
        if counts.max() > _NEARLY_ALL * len(values):  # the whole column has slipped, and only its tail is in range
            logs = steps.run(self.cloud.logs, values)[:, counts.argmax()]
            slipped = logs[notes == outside[counts.argmax()]]
            notes[np.abs(logs - np.median(slipped)) < np.ptp(slipped)] = outside[counts.argmax()]
        notes[(blank > self.blank) | (blank == 1)] = "no call: most of its features are blank"
        return notes
