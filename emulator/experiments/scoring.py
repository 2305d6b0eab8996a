"""Training a classifier on some virtual patients, and scoring it on others. That is done thousands of times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from emulator.core.arrays import BoolArray, FloatArray, IntArray
from emulator.separability import auc, balanced_threshold, make_classifier, roc, steps
from emulator.separability.estimators import SupportVectorMachine
from emulator.separability.transforms import scaled_logs
from emulator.spectra.descriptors import log_polar


@dataclass(frozen=True)
class Recipe:
    """A classifier by name, on some columns or on their ratios.

    Neighbouring frequencies are nearly collinear, which hides the small differences in shape that tell tissues apart.
    Whitening the first few principal `components` brings those out. With `polar`, the columns are real parts and then
    their imaginary parts, and become log |Z| and the phase. The error is then alike in all, so they are not scaled:
    that would blow a small reactance's noise up into the largest components.
    """

    classifier: str
    columns: Sequence[str]
    ratios: bool = False
    components: int = 0
    polar: bool = False

    def __str__(self) -> str:
        return self.classifier + (
            f" on {self.components} whitened {'polar ' * self.polar}components" if self.components else ""
        )

    def values(self, patients: pd.DataFrame) -> FloatArray:
        values = patients[list(self.columns)].to_numpy(float)
        return log_polar(values) if self.polar else values

    def trained(self, patients: pd.DataFrame, calibrated: bool = False) -> Trained:
        """Unless it is `calibrated`, an SVM gives its margin. That ranks as its probability does, from one fit."""
        return self.fitted(self.values(patients), patients["positive"].to_numpy(np.intp), calibrated)

    def fitted(self, values: FloatArray, classes: IntArray, calibrated: bool = False) -> Trained:
        pipeline = make_classifier(self.classifier, ratios=self.ratios)
        if self.ratios:
            chain = steps.of(pipeline[:-1].fit(values, classes))
        else:
            chain = [] if self.polar else scaled_logs(values)
        if self.components:
            chain.append(_whitening(steps.run(chain, values), self.components))
        prepared, model = steps.run(chain, values), pipeline[-1]
        if isinstance(model, SupportVectorMachine) and not calibrated:
            return Trained(self, chain, model.margins(prepared, classes))
        return Trained(self, chain + steps.of(model.fit(prepared, classes)))

    def with_threshold(self, patients: pd.DataFrame) -> tuple[Trained, float]:
        trained = self.trained(patients)
        return trained, balanced_threshold(trained(patients), patients["positive"].to_numpy())


@dataclass(frozen=True)
class Trained:
    recipe: Recipe
    chain: list[steps.Step]
    margins: steps.Step | None = None  # which follow the chain, in single precision

    def __call__(self, patients: pd.DataFrame) -> FloatArray:
        return self._scores(self.recipe.values(patients))

    def auc(self, values: FloatArray, positive: BoolArray) -> float:
        scores = self._scores(values)
        return auc(scores[positive], scores[~positive])

    def _scores(self, values: FloatArray) -> FloatArray:
        found: Any = steps.run(self.chain, values)
        if self.margins:
            found = steps.run([self.margins], found.clip(-1e15, 1e15).astype(np.float32))
        return np.asarray(found[:, 1])


def _whitening(values: FloatArray, components: int) -> steps.Step:
    centre = values.mean(axis=0)
    _, sizes, axes = np.linalg.svd(values - centre, full_matrices=False)
    weights = axes[:components].T * np.sqrt(len(values)) / np.maximum(sizes[:components], 1e-12 * sizes[0] + 1e-300)
    return steps.step("affine", weights=weights, offsets=-centre @ weights)


def best_classifier(
    patients: pd.DataFrame, columns: Sequence[str], ratios: bool = False, polar: bool = False
) -> Recipe:
    """Choose on the training patients alone: fit to half of them, and judge on the other half."""
    recipes = [Recipe(name, columns, ratios) for name in ("svm", "knn", "rf", "qda")]
    sizes = () if ratios else sorted({min(size, len(columns)) for size in (4, 6, 9)})
    recipes += [Recipe(name, columns, components=n, polar=polar) for n in sizes for name in ("svm", "qda")]
    positive = patients["positive"].to_numpy()

    def held_out(recipe: Recipe) -> float:
        values = recipe.values(patients)
        return recipe.fitted(values[::2], 1 * positive[::2]).auc(values[1::2], positive[1::2])

    return max(recipes, key=held_out)


def best_subset(values: FloatArray, positive: BoolArray, subsets: Sequence[Sequence[int]]) -> Sequence[int]:
    """Choose among sets of columns likewise, by a quadratic discriminant on each of them at once."""
    columns, squares = np.array(subsets), []
    for side in (False, True):
        rows = values[::2][positive[::2] == side]
        covariances = np.atleast_2d(np.cov(rows, rowvar=False))[columns[:, :, None], columns[:, None]]
        away = (values[1::2] - rows.mean(axis=0)).T[columns]
        squares.append(np.sum(away * (np.linalg.pinv(covariances, hermitian=True) @ away), axis=1))
    ranks = rankdata(squares[0] - squares[1], axis=1)  # the positives' sum of ranks rises with the AUC
    return subsets[int(ranks[:, positive[1::2]].sum(axis=1).argmax())]


def areas(scores: dict[str, Any], positive: Any) -> pd.DataFrame:
    """Return `feature, auc, low, high` for some named scores, with DeLong's 95% intervals."""
    table = pd.DataFrame({name: np.asarray(values) for name, values in scores.items()})
    found = roc(
        table.assign(positive=np.where(positive, "yes", "no")),
        label="positive",
        positive="yes",
        features=list(scores),
        group=False,
    )
    return found.auc[["feature", "auc", "low", "high"]]
