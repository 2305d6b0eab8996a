"""The indices by which a diagnostic test is judged, with 95% intervals."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from emulator.core.arrays import Z95, BoolArray, FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.separability.ranks import Ranking, area
from emulator.tables.labels import renumber

Estimate = tuple[float, float, float]  # value, low, high
_UNKNOWN = (np.nan, np.nan, np.nan)


def diagnostic_indices(*, tp: ArrayLike, fp: ArrayLike, fn: ArrayLike, tn: ArrayLike) -> pd.DataFrame:
    """Return the `value`, `low` and `high` of each index, from counts of true and false positives and negatives.

    Four numbers are counts of independent cases. Four arrays are the counts within each group, whose rows may be alike.
    """
    counts = np.array([tp, fp, fn, tn], dtype=float)
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError("counts of true and false calls must be numbers, and not negative.")
    return pd.DataFrame.from_dict(_indices(*counts), orient="index", columns=["value", "low", "high"])


def diagnose(
    is_positive: BoolArray,
    scores: FloatArray,
    calls: BoolArray,
    groups: IntArray | None = None,
    prevalence: float | None = None,
) -> dict[str, float]:
    """Return each index with its `_low` and `_high`, then the four counts, as one row of a table.

    The two areas come from `scores`, and the rest from `calls`. Intervals allow for rows that share a group. With a
    `prevalence`, the indices that depend on the share of positives are restated for that one.
    """
    groups = np.arange(len(calls)) if groups is None else renumber(groups)
    cells = (is_positive & calls, ~is_positive & calls, is_positive & ~calls, ~is_positive & ~calls)
    tp, fp, fn, tn = (np.asarray(np.bincount(groups, cell), dtype=float) for cell in cells)
    roc_auc = pr_auc = _UNKNOWN
    if is_positive.any() and not is_positive.all():
        ranking = Ranking.of(scores, is_positive)
        weight = (1 / prevalence - 1) * is_positive.sum() / (~is_positive).sum() if prevalence else 1.0
        found = area(ranking, groups, len(tp))
        roc_auc = found.value, found.low, found.high
        pr_auc = _wilson(ranking.average_precision(weight), int(np.count_nonzero(tp + fn)))
    estimates = {"auc": roc_auc, **_indices(tp, fp, fn, tn), "pr_auc": pr_auc}
    estimates |= _at_prevalence(estimates, prevalence) if prevalence else {}
    row = {name: estimate[0] for name, estimate in estimates.items()}
    for name, (_, low, high) in estimates.items():
        row |= {f"{name}_low": low, f"{name}_high": high}
    return row | {"tp": int(tp.sum()), "fp": int(fp.sum()), "fn": int(fn.sum()), "tn": int(tn.sum())}


def observed_share(hits: BoolArray, groups: IntArray) -> Estimate:
    groups = renumber(groups)
    return _wilson(*_share(*(np.asarray(np.bincount(groups, each), float) for each in (hits, ~hits))))


def _at_prevalence(estimates: dict[str, Estimate], prevalence: float) -> dict[str, Estimate]:
    """The odds after a call are those before it times its likelihood ratio, whose limits carry over."""
    with np.errstate(divide="ignore"):
        ppv, missed = (1 / (1 + (1 / prevalence - 1) / np.array(estimates[name])) for name in ("plr", "nlr"))
    parts = np.array([estimates["sensitivity"], estimates["specificity"]]) * [[prevalence], [1 - prevalence]]
    accuracy, (below, above) = parts[:, 0].sum(), np.linalg.norm(parts[:, 1:] - parts[:, :1], axis=0)
    return {
        "ppv": (ppv[0], ppv[1], ppv[2]),
        "npv": (1 - missed[0], 1 - missed[2], 1 - missed[1]),
        "accuracy": (accuracy, accuracy - below, accuracy + above),
    }


def _indices(tp: FloatArray, fp: FloatArray, fn: FloatArray, tn: FloatArray) -> dict[str, Estimate]:
    shares = {
        "accuracy": _share(tp + tn, fp + fn),
        "sensitivity": _share(tp, fn),
        "specificity": _share(tn, fp),
        "ppv": _share(tp, fp),
        "npv": _share(tn, fn),
        "fpr": _share(fp, tn),
        "fnr": _share(fn, tp),
    }
    indices = {name: _wilson(*share) for name, share in shares.items()}
    return indices | _ratios(*shares["sensitivity"], *shares["fpr"])


def _share(hits: FloatArray, misses: FloatArray) -> tuple[float, float]:
    """Return a proportion, and the number of independent cases that it is worth (Kish's effective size)."""
    sizes = hits + misses
    total = float(sizes.sum())
    if total == 0:
        return np.nan, 0.0
    share = float(hits.sum() / total)
    if sizes.ndim == 0:
        return share, total
    variance = float(np.square(hits - share * sizes).sum()) / total**2
    if variance < 1e-25:  # nothing shows how alike a group's rows are, so take them to be copies
        return share, total**2 / float(np.square(sizes).sum())
    return share, min(total, share * (1 - share) / variance)


def _wilson(share: float, size: float) -> Estimate:
    """Return Wilson's score interval, which holds near 0 and 1."""
    if size == 0:
        return _UNKNOWN
    share, weight = min(share, 1.0), Z95**2 / size
    centre = (share + weight / 2) / (1 + weight)
    reach = float(np.sqrt(weight * share * (1 - share) + weight**2 / 4)) / (1 + weight)
    return share, float(np.clip(centre - reach, 0, share)), float(np.clip(centre + reach, share, 1))


def _ratios(tpr: float, positives: float, fpr: float, negatives: float) -> dict[str, Estimate]:
    """Return the likelihood ratios and the odds ratio, with intervals that are normal on the log scale.

    If a cell of the 2×2 table is empty, the intervals add a half to every cell, and reach to 0 or ∞ with the value.
    """
    if not (positives and negatives):
        return dict.fromkeys(("plr", "nlr", "odds_ratio"), _UNKNOWN)
    cells = np.array([tpr * positives, (1 - tpr) * positives, fpr * negatives, (1 - fpr) * negatives])
    tp, fn, fp, tn = cells + (0 if cells.all() else 0.5)
    m, n = tp + fn, fp + tn

    def estimate(above: float, below: float, centre: float, variance: float) -> Estimate:
        if above == below == 0:
            return _UNKNOWN
        value, factor = above / below if below else np.inf, np.exp(Z95 * np.sqrt(variance))
        return value, min(value, centre / factor), max(value, centre * factor)

    return {
        "plr": estimate(tpr, fpr, (tp / m) / (fp / n), 1 / tp - 1 / m + 1 / fp - 1 / n),
        "nlr": estimate(1 - tpr, 1 - fpr, (fn / m) / (tn / n), 1 / fn - 1 / m + 1 / tn - 1 / n),
        "odds_ratio": estimate(
            tpr * (1 - fpr), fpr * (1 - tpr), tp * tn / (fp * fn), 1 / tp + 1 / fn + 1 / fp + 1 / tn
        ),
    }
