"""From the probabilities of rows (nuclei, or placements of a probe) to one call for each patient or gland."""

import numpy as np

from emulator.core.arrays import BoolArray, FloatArray, IntArray
from emulator.core.errors import InputError, suggest
from emulator.separability.ranks import Ranking, between
from emulator.separability.samples import Samples
from emulator.tables.labels import repeats

RULES = ("percentage", "count", "mean", "top")


def fair_rules(samples: Samples) -> tuple[str, ...]:
    """Return the rules by which these samples can vote: none, unless some unit has several rows.

    `count` and `top` depend on a unit's size. Where the label itself cuts groups into units of unequal sizes, that
    size would give the label away. Nuclei that only their own labels set apart cannot be pooled at all: on a new
    slide, nothing would tell which belong together.
    """
    if not repeats(samples.units) or (samples.divided_by_label and samples.length_unit):
        return ()
    if len(samples.names) > 2:
        return ("percentage", "mean")
    if samples.divided and samples.unit is None and np.ptp(np.bincount(samples.units)) > 0:
        return ("percentage", "mean")
    return RULES


def group_scores(probability: FloatArray, groups: IntArray, rule: str = "percentage") -> FloatArray:
    """Score each group, in the order of `np.unique(groups)`. A higher score is more positive.

    - `percentage`: the share of its rows that are called positive, in per cent.
    - `count`: minus the number called negative. Enough benign nuclei clear a patient, whatever else is on the slide.
    - `mean`: the mean probability, for rows that repeat one measurement.
    - `top`: the mean of the highest quarter, a multiple-instance rule for when only a few rows show the disease.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if rule == "top":
        order = np.lexsort((-probability, groups))
        groups, probability = groups[order], probability[order]
        place = np.arange(len(groups)) - groups.searchsorted(groups)
        sizes = -(-sizes // 4)
        probability = np.where(place < sizes[groups], probability, 0.0)
    match rule:
        case "percentage":
            return np.asarray(100 * np.bincount(groups, probability > 0.5) / sizes)
        case "count":
            return np.asarray(0.0 - np.bincount(groups, probability <= 0.5))
        case "mean" | "top":
            return np.asarray(np.bincount(groups, probability) / sizes)
    raise InputError(f"there is no rule '{rule}'. {suggest(rule, RULES)}")


def balanced_threshold(scores: FloatArray, is_positive: BoolArray) -> float:
    """Return the t for which "score > t" brings sensitivity and specificity closest, midway between two scores."""
    ranking = Ranking.of(scores, is_positive)
    values = ranking.distinct[::-1]
    if len(values) == 1:
        return float(values[0])
    false, true = (rate[1:-1] for rate in ranking.curve())
    best = np.lexsort((false - true, np.abs(true + false - 1).round(12)))[0]  # of equals, the more accurate
    return between(values[best + 1], values[best])


def sensitive_threshold(scores: FloatArray, sensitivity: float) -> float:
    """Return a t that a new positive's score exceeds with at least this chance, given n others' held-out scores.

    A new one falls below the kth lowest with chance k / (n + 1). If n is too small for any k, it is the lowest.
    """
    k = max(1, int((len(scores) + 1) * (1 - sensitivity) + 1e-9))
    return float(np.sort(scores)[k - 1] - 1e-12)
