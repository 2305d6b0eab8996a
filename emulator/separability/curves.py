"""ROC analysis of each feature of a labelled table."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from emulator.core.arrays import FloatArray, Names
from emulator.core.errors import InputError
from emulator.separability.ranks import Area, Ranking, area, between
from emulator.separability.samples import Samples, labelled
from emulator.tables import opened
from emulator.tables.roles import Group

CURVE_POINTS = 400
COMPARED_FEATURES = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class RocAnalysis:
    """Tidy tables, with 95% intervals. docs/separability.md describes their columns."""

    auc: pd.DataFrame
    curves: pd.DataFrame
    comparisons: pd.DataFrame
    samples: Samples


def roc(
    table: pd.DataFrame | str | Path,
    *,
    label: str,
    positive: object | None = None,
    features: Names = (),
    exclude: Names = (),
    group: Group = None,
) -> RocAnalysis:
    """Find how well each feature, on its own, tells the positive class from the rest, or each of several classes.

    A feature is judged on the rows where it is not blank. The 20 that separate best are compared in pairs.
    """
    with opened(table, categorical=True) as whole:
        samples = labelled(
            whole, label=label, positive=positive, features=features, exclude=exclude, group=group,
            join_copies=group is not False,
        )  # fmt: skip
    if len(samples.names) == 2:
        return _analysed(samples)
    each, tables = {name: _analysed(samples.against_rest(k)) for k, name in enumerate(samples.names)}, {}
    for table_name in ("auc", "curves", "comparisons"):
        parts = {name: getattr(found, table_name) for name, found in each.items()}
        tables[table_name] = pd.concat(parts, names=["class"]).reset_index("class").reset_index(drop=True)
    return RocAnalysis(**tables, samples=samples)


def _analysed(samples: Samples) -> RocAnalysis:
    group_count = int(samples.groups.max()) + 1
    rows, curves, best = [], [], dict[str, Area]()
    for feature, values in zip(samples.features, samples.values.T, strict=True):
        known = ~np.isnan(values)
        is_positive = samples.classes[known] == 1
        counts = {"positives": int(is_positive.sum()), "negatives": int((~is_positive).sum())}
        if not all(counts.values()):
            rows.append({"feature": feature, **counts})
            continue
        ranking = Ranking.of(values[known], is_positive)
        found = best[feature] = area(ranking, samples.groups[known], group_count)
        higher = "neither" if found.value == 0.5 else samples.positive if found.value > 0.5 else samples.negative
        curve, cut = _curve(ranking, upwards=found.value >= 0.5)
        estimate = {"auc": found.value, "low": found.low, "high": found.high, "higher": higher}
        rows.append({"feature": feature, **estimate, **cut, **counts})
        curves.append(curve.assign(feature=feature)[["feature", *curve.columns]])
        if len(best) > COMPARED_FEATURES:
            del best[min(best, key=lambda name: abs(best[name].value - 0.5))]
    if not curves:
        raise InputError("no feature has values in both classes.")
    columns = ["feature", "auc", "low", "high", "higher", "threshold", "sensitivity", "specificity", *counts]
    return RocAnalysis(
        auc=pd.DataFrame(rows, columns=columns),
        curves=pd.concat(curves, ignore_index=True),
        comparisons=_compare(best, group_count - 1 if samples.grouped else None),
        samples=samples,
    )


def _curve(ranking: Ranking, upwards: bool) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return the thinned curve, and the cut with the most sensitivity + specificity (Youden's)."""
    false, true = ranking.curve()
    values = ranking.distinct[::-1]
    best = int(np.argmax(true - false if upwards else false - true))
    cut = {"threshold": np.nan, "sensitivity": np.nan, "specificity": np.nan}
    if best > 0:
        rates = (true[best], 1 - false[best]) if upwards else (1 - true[best], false[best])
        cut = dict(zip(cut, (between(values[best], values[best - 1]), *rates), strict=True))
    return pd.DataFrame(thinned_curve(ranking, best)), cut


def thinned_curve(ranking: Ranking, best: int = 0) -> dict[str, FloatArray]:
    """Return `threshold, fpr, tpr` at about `CURVE_POINTS` points, the `best` among them."""
    (false, true), values = ranking.curve(), ranking.distinct[::-1]
    keep = np.arange(len(true))
    if len(keep) > CURVE_POINTS:  # at even steps along the curve, with both ends of any long stride
        ends = (false + true).searchsorted(np.linspace(0, 2, CURVE_POINTS // 2))
        keep = np.unique(np.r_[ends, np.maximum(ends - 1, 0), best])
    return {"threshold": np.append(np.inf, values)[keep], "fpr": false[keep], "tpr": true[keep]}


def _compare(areas: dict[str, Area], degrees: int | None) -> pd.DataFrame:
    """Test pairs of features on the same rows. Each is read in its better direction, so 0.1 is as good as 0.9."""
    rows = []
    for (first, a), (second, b) in combinations(areas.items(), 2):
        auc_a, auc_b = max(a.value, 1 - a.value), max(b.value, 1 - b.value)
        alike = (a.value >= 0.5) == (b.value >= 0.5)
        error = float(np.linalg.norm(a.influence - b.influence if alike else a.influence + b.influence))
        difference, reach = auc_a - auc_b, max(a.quantile, b.quantile) * error
        z = 0.0 if abs(difference) < 1e-14 else difference / error if error > 0 else np.nan
        p = 2 * (ndtr(-abs(z)) if degrees is None else stdtr(degrees, -abs(z)))
        rows.append((first, second, auc_a, auc_b, difference, difference - reach, difference + reach, z, p))
    return pd.DataFrame(
        rows, columns=["feature_a", "feature_b", "auc_a", "auc_b", "difference", "low", "high", "z", "p"]
    )
