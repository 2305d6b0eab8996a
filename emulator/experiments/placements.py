"""What do repeated placements of the probe gain?"""

import numpy as np
import pandas as pd

from emulator.experiments.scoring import Recipe, areas
from emulator.experiments.trial import TEST, Tables, Trial
from emulator.separability import group_scores


def answer(trial: Trial) -> Tables:
    """Score glands by a vote over repeated placements, each of them classified alone."""
    if not trial.error:
        return {}
    repeated, parts = trial.comparison.patients(TEST, trial.error, trial.seed + 101, placements=10), []
    for recipe in (Recipe("rbf", trial.comparison.first.indices), trial.best["indices"]):
        scored = repeated.assign(score=recipe.trained(trial.training, calibrated=True)(repeated))
        for count in (1, 2, 3, 5, 10):
            rows = scored[scored["placement"] <= count]
            positive = rows.groupby("patient")["positive"].first().to_numpy()
            for rule, half in {"percentage": 50, "mean": 0.5}.items():
                votes = group_scores(rows["score"].to_numpy(), rows["patient"].to_numpy(), rule)
                table = areas({f"{recipe.classifier}, {rule}": votes}, positive)
                parts.append(table.assign(accuracy=np.mean((votes > half) == positive), placements=count))
    return {"placements": pd.concat(parts, ignore_index=True)}
