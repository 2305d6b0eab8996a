"""How many patients does a clinical study need?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from emulator.experiments.scoring import Recipe
from emulator.experiments.trial import Tables, Trial
from emulator.report.results import StudyResults
from emulator.report.words import comparison_words, joined


def answer(trial: Trial) -> Tables:
    """Return the median and central 80% of the AUCs from 20 clinical studies of each size."""
    pool, test = trial.comparison.patients(5000, trial.error, trial.seed + 102), trial.test.iloc[::2]
    rng, rows = np.random.default_rng(trial.seed), []
    sides = np.flatnonzero(~pool["positive"]), np.flatnonzero(pool["positive"])
    for name, best in trial.best.items():
        recipe = Recipe("svm", best.columns)
        values, new = recipe.values(pool), (recipe.values(test), test["positive"].to_numpy())
        for size in (10, 20, 35, 50, 100, 200, 500, 1000):
            studies = (
                np.concatenate([rng.choice(side, size, replace=False) for side in sides])
                for _ in range(20 if size < 500 else 6)
            )
            areas = [recipe.fitted(values[each], np.repeat([0, 1], size)).auc(*new) for each in studies]
            spread = np.quantile(areas, [0.5, 0.1, 0.9])
            rows.append((f"svm on {name}", size, *spread))
    return {"learning": pd.DataFrame(rows, columns=["feature", "patients_a_tissue", "auc", "low", "high"])}


def findings(r: StudyResults) -> Iterator[str]:
    phrases = []
    for group in r.distinct("learning", "comparison"):
        rows = r.rows("learning", comparison=group, feature="svm on indices")
        rows = noisy if len(noisy := rows[rows["measurement"] == "with error"]) else rows
        enough = rows.loc[rows["low"] >= rows["auc"].iloc[-1] - 0.05, "patients_a_tissue"]
        count = enough.min() if len(enough) else f"over {rows['patients_a_tissue'].max()}"
        phrases.append(f"{count} ({comparison_words(group).lower()})")
    if phrases:
        yield (
            "If patients varied only as they do here, a classifier would come within 0.05 of its best AUC, nine times "
            f"in ten, after training on this many of each tissue: {joined(phrases)}. That is no size for a trial, "
            "which "
            "must also measure its accuracy, and will meet more variation."
        )
