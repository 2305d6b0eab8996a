"""How much fascia may remain on the gland?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from emulator.cohorts.comparisons import Comparison
from emulator.experiments.sweep import Find, Sweep
from emulator.experiments.trial import TRAINING, Tables, Trial
from emulator.report.results import GOAL, StudyResults
from emulator.report.words import joined

INPUT = "d_fascia_mm"


def plan(comparison: Comparison, find: Find) -> Sweep | None:
    """Take no fascia, and ten thicknesses, closest where it is thin."""
    if not all(INPUT in study.uncertain.varied for study in comparison.studies):
        return None
    lows, highs = zip(*(study.uncertain.ranges[INPUT] for study in comparison.studies), strict=True)
    thicknesses = np.interp(np.linspace(0, 1, 10) ** 2, [0, 1], [max(lows), min(highs)]).tolist()
    return Sweep.of(comparison.members, INPUT, [0, *thicknesses], find) if max(lows) < min(highs) else None


def answer(trial: Trial) -> Tables:
    """A surgeon does not know the thickness, so one classifier must serve for all, and for none."""
    if not (sweep := trial.sweeps.get(INPUT)):
        return {}
    bare = trial.comparison.with_members(sweep.points[0][0]).patients(TRAINING // 5, trial.error, trial.seed + 103)
    curve = trial.curve(INPUT, sweep, pd.concat([trial.training, bare], ignore_index=True))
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
            f"{'at least ' if row['note'] else ''}{row['most_fascia_mm']:.2g} mm for {r.words(row['feature'], group)}"
            for row in limits.to_dict("records")
        ]
        if phrases:
            yield f"With measurement error, the most fascia that may remain for an AUC of {GOAL} is {joined(phrases)}."
        else:
            yield f"With measurement error, nothing reaches an AUC of {GOAL}, however little fascia remains."
