"""What the questions that are put to one comparison share: its patients, and its best classifiers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from emulator.cohorts.comparisons import Comparison
from emulator.experiments.contrast import Contrast
from emulator.experiments.scoring import Recipe, best_classifier
from emulator.experiments.sweep import Sweep
from emulator.spectra.measurement import MeasurementError

Tables = dict[str, pd.DataFrame]

TRAINING, TEST = 1000, 2000  # patients of each study


@dataclass(frozen=True, eq=False)
class Trial:
    """A comparison, with or without measurement error. `sweeps` has it again at each value of some inputs."""

    comparison: Comparison
    error: MeasurementError | None
    seed: int
    sweeps: Mapping[str, Sweep | None]

    @cached_property
    def training(self) -> pd.DataFrame:
        return self.comparison.patients(TRAINING, self.error, self.seed + 100)

    @cached_property
    def test(self) -> pd.DataFrame:
        return self.comparison.patients(TEST, self.error, self.seed + 101)

    @cached_property
    def best(self) -> dict[str, Recipe]:
        """The best classifier for each of the feature sets that the curves follow."""
        model = self.comparison.first
        sets = {"indices": model.indices}
        if self.comparison.has_spectrum:
            sets["complex spectrum"] = model.spectrum("real") + model.spectrum("imaginary")
        return {
            name: best_classifier(self.training, columns, polar=name != "indices") for name, columns in sets.items()
        }

    def curve(self, name: str, sweep: Sweep, training: pd.DataFrame) -> pd.DataFrame:
        """Score each index, and the best classifiers after one training, at each value of an input."""
        members, recipes = self.comparison.members, {f"classifier on {n}": recipe for n, recipe in self.best.items()}
        contrast = Contrast(members, self.comparison.positive, TEST, self.error, self.seed, recipes, training)
        table = sweep.table(contrast, retrain=False)
        table = table.loc[table["against"].eq(table["against"].iloc[-1])]
        used = table["feature"].map({feature: str(recipe) for feature, recipe in recipes.items()}).fillna("")
        return table[["feature", "auc", "low", "high"]].assign(classifier=used, **{name: table["value"]})
