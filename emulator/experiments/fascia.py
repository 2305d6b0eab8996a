"""How much fascia may remain on the gland?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from emulator.cohorts.comparisons import Comparison
from emulator.experiments.trial import TRAINING, Tables, Trial, Variant, fixing
from emulator.report.results import GOAL, StudyResults

INPUT = "d_fascia_mm"


def points(comparison: Comparison, variant: Variant) -> dict[float, Comparison]:
    """Return the comparison with no fascia, and at ten thicknesses, closest where it is thin."""
    if not all(INPUT in study.uncertain.varied for study in comparison.studies):
        return {}
    lows, highs = zip(*(study.uncertain.ranges[INPUT] for study in comparison.studies), strict=True)
    if max(lows) >= min(highs):
        return {}
    found = fixing(comparison, INPUT, np.interp(np.linspace(0, 1, 10) ** 2, [0, 1], [max(lows), min(highs)]).tolist())
    if max(lows) > 0:
        return {0.0: comparison.with_members(variant(m, "no-fascia", {INPUT: 0.0}) for m in comparison.members)} | found
    return found


def answer(trial: Trial) -> Tables:
    """A surgeon does not know the thickness, so one classifier must serve for all, and for none."""
    if not (points := trial.curves.get(INPUT)):
        return {}
    bare = points[min(points)].patients(TRAINING // 5, trial.error, trial.seed + 103)
    curve = trial.curve(INPUT, pd.concat([trial.training, bare]))
    return {"fascia": curve, "fascia_limits": most_fascia(curve)}


def most_fascia(curve: pd.DataFrame) -> pd.DataFrame:
    """Return the thickness at which each AUC first falls below the goal, in the direction that it has at the start."""
    rows = []
    for feature, points in curve.groupby("feature", sort=False):
        thickness, area = points[INPUT].to_numpy(), points["auc"].to_numpy()
        area = area if area[0] >= 0.5 else 1 - area
        if (area >= GOAL).all():
            rows.append((feature, thickness[-1], "holds throughout"))
        elif k := int(np.argmax(area < GOAL)):
            rows.append((feature, np.interp(GOAL, area[[k, k - 1]], thickness[[k, k - 1]]), ""))
        else:
            rows.append((feature, np.nan, "not reached even with none"))
    return pd.DataFrame(rows, columns=["feature", "most_fascia_mm", "note"])


def findings(r: StudyResults) -> Iterator[str]:
    for group in r.distinct("fascia_limits", "comparison"):
        limits = r.rows("fascia_limits", comparison=group, measurement="with error").dropna(subset="most_fascia_mm")
        phrases = [
            f"{'at least ' if row['note'] else ''}{row['most_fascia_mm']:.2g} mm for {row['feature']}"
            for row in limits.replace({"feature": {"^classifier": "a classifier"}}, regex=True).to_dict("records")
        ]
        opening = f"In the {group} comparison, with measurement error"
        if phrases:
            yield f"{opening}, the most fascia that may remain for an AUC of {GOAL} is {', '.join(phrases)}."
        else:
            yield f"{opening}, nothing reaches an AUC of {GOAL}, however little fascia remains."
