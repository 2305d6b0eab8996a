"""What the questions that are put to one comparison share: its patients, and its best classifiers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from emulator.cohorts.comparisons import Comparison
from emulator.experiments.scoring import Recipe, areas, best_classifier
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError
from emulator.study.distributions import Distribution

Tables = dict[str, pd.DataFrame]
Variant = Callable[[Simulator, str, Mapping[str, float | Distribution]], Simulator]  # finds or builds one, by a suffix

TRAINING, TEST = 1000, 2000  # patients of each study


@dataclass(frozen=True, eq=False)
class Trial:
    """A comparison, with or without measurement error. `curves` has it again at each value of some inputs."""

    comparison: Comparison
    error: MeasurementError | None
    seed: int
    curves: Mapping[str, Mapping[float, Comparison]]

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
        return {name: best_classifier(self.training, columns) for name, columns in sets.items()}

    def curve(self, name: str, training: pd.DataFrame) -> pd.DataFrame:
        """Score each index, and the best classifiers after one training, at each value of an input."""
        parts, indices = [], self.comparison.first.indices
        trained = {f"classifier on {features}": recipe.trained(training) for features, recipe in self.best.items()}
        for value, comparison in self.curves[name].items():
            test = comparison.patients(TEST, self.error, self.seed + 101)
            scores = {index: test[index].to_numpy() for index in indices} | {
                n: each(test) for n, each in trained.items()
            }
            used = [""] * len(indices) + [str(recipe) for recipe in self.best.values()]
            parts.append(areas(scores, test["positive"]).assign(classifier=used, **{name: value}))
        return pd.concat(parts, ignore_index=True)


def fixing(comparison: Comparison, name: str, values: Sequence[float]) -> dict[float, Comparison]:
    """Return a comparison at each value of an input, in those of its studies that vary it."""
    return {
        value: comparison.with_members(
            model.under({name: value}) if name in model.population.uncertain.varied else model
            for model in comparison.members
        )
        for value in values
    }
