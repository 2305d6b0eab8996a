"""One tissue against the others, in paired cohorts: what `robustness` and `sweep` both score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from emulator.cohorts.comparisons import positive_tissue
from emulator.cohorts.paired import PairedPatients
from emulator.cohorts.patients import measurement_error, visible_outputs
from emulator.core import limits
from emulator.core.arrays import BoolArray, FloatArray
from emulator.core.errors import InputError, listed
from emulator.experiments.scoring import Recipe, Trained
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError

ALL = "all"
_COMPONENTS = 5  # of a spectrum that stand clear of 1% noise


@dataclass(frozen=True)
class Score:
    """A feature's value for each test patient that has one, and the threshold of a classifier."""

    against: str
    feature: str
    training: str
    values: FloatArray
    is_positive: BoolArray
    threshold: float
    blank: int  # patients without a value


@dataclass(frozen=True, eq=False)
class Contrast:
    members: Sequence[Simulator]
    positive: str
    patients: int
    error: MeasurementError | None
    seed: int
    chosen: Mapping[str, Recipe] | None = None  # in place of the usual classifiers
    beforehand: pd.DataFrame | None = None  # in place of the usual patients, for those that are transferred

    @classmethod
    def of(
        cls,
        members: Sequence[Simulator],
        positive: str | None,
        patients: int,
        error: MeasurementError | None,
        seed: int,
    ) -> Contrast:
        labels = list(dict.fromkeys(model.population.label for model in members))
        if len(labels) < 2:
            raise InputError(f"Two tissues are needed, and these models have only {listed(labels)}.")
        if patients < 20:
            raise InputError(f"Classifiers need at least 20 patients of each model, not {patients}.")
        limits.require_at_most(patients, limits.PAIRED_PATIENTS, "patients")
        positive = positive_tissue([model.population.label for model in members], positive)
        indices = visible_outputs(members)
        for model in members:
            model.warn_of_poor_outputs()
        quick = [model.thinned_spectrum(indices) for model in members]
        return cls(quick, positive, patients, measurement_error(members, error), seed)

    @cached_property
    def indices(self) -> list[str]:
        return visible_outputs(self.members)

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        if self.chosen:
            return dict(self.chosen)
        recipes = {"indices": Recipe("svm", self.indices)}
        if all(model.has_spectrum for model in self.members):
            real, imaginary = (self.members[0].spectrum(part) for part in ("real", "imaginary"))
            for name, columns in {"real spectrum": real, "complex spectrum": real + imaginary}.items():
                recipes[name] = Recipe("svm", columns, components=min(_COMPONENTS, len(columns)), polar=columns != real)
        return recipes

    @cached_property
    def training(self) -> PairedPatients:
        return self._paired(min(self.patients, limits.SLOW_TRAINING_ROWS // 2), 1)

    @cached_property
    def test(self) -> PairedPatients:
        return self._paired(self.patients, 2)

    @cached_property
    def transferred(self) -> dict[tuple[str, str], tuple[Trained, float]]:
        """Classifiers that are trained before the truth is known: on patients from all worlds together."""
        if self.beforehand is not None:
            return self.trained(self.beforehand)
        return self.trained(self._paired(self.training.count, 0).over_all_worlds())

    def trained(self, patients: pd.DataFrame) -> dict[tuple[str, str], tuple[Trained, float]]:
        """Return each classifier, with the threshold that balances its training patients, by `against` and feature."""
        sides = self._sides(patients, balanced=True)
        return {
            (against, name): recipe.with_threshold(rows)
            for against, rows in sides
            for name, recipe in self.recipes.items()
        }

    def scores(self, training: pd.DataFrame | None, test: pd.DataFrame) -> Iterator[Score]:
        """Score each index, and each classifier as transferred and, given `training`, as retrained."""
        versions = {} if training is None else {"retrained": self.trained(training)}
        for against, rows in self._sides(test, balanced=False):
            truth = rows["positive"].to_numpy()
            for index in self.indices:
                known = rows[index].notna().to_numpy()
                yield Score(
                    against, index, "none", rows[index].to_numpy()[known], truth[known], np.nan, int((~known).sum())
                )
            for name in self.recipes:
                for version, classifiers in (versions | {"transferred": self.transferred}).items():
                    classifier, threshold = classifiers[against, name]
                    yield Score(against, name, version, classifier(rows), truth, threshold, 0)

    def _sides(self, patients: pd.DataFrame, balanced: bool) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield the positive tissue beside each other one and, if there are several, beside them all."""
        patients = patients.assign(positive=patients["tissue"] == self.positive)
        others = list(patients.loc[~patients["positive"], "tissue"].unique())
        for other in others:
            yield other, patients[patients["positive"] | (patients["tissue"] == other)]
        if len(others) > 1:
            each = patients.groupby("tissue", observed=True)["tissue"]
            share = each.cumcount() < each.transform("size") / (len(others) if balanced else 1)
            yield ALL, patients[patients["positive"] | share]

    def _paired(self, count: int, stream: int) -> PairedPatients:
        columns = list(dict.fromkeys(name for recipe in self.recipes.values() for name in recipe.columns))
        return PairedPatients(self.members, columns, count, self.error, 3 * self.seed + stream)
