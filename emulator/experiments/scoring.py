"""Training a classifier on some virtual patients, and scoring it on others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from emulator.core.arrays import FloatArray
from emulator.core.threads import by_blocks
from emulator.separability import auc, balanced_threshold, make_classifier, roc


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

    def trained(self, patients: pd.DataFrame) -> "Trained":
        pipeline = make_classifier("svm" if self.classifier == "margin" else self.classifier, ratios=self.ratios)
        if self.classifier == "margin":  # the same machine without the fits that calibrate it, which change no rank
            pipeline.steps[-1] = ("margin", SVC(C=pipeline[-1].C, gamma=1 / (self.components or len(self.columns))))
        if self.polar:
            pipeline.steps[:-1] = [("polar", FunctionTransformer(_polar))]
        if self.components:
            pipeline.steps.insert(-1, ("whiten", PCA(self.components, whiten=True, svd_solver="full")))
        return Trained(self, pipeline.fit(patients[list(self.columns)].to_numpy(), patients["positive"].to_numpy()))

    def with_threshold(self, patients: pd.DataFrame) -> tuple["Trained", float]:
        trained = self.trained(patients)
        return trained, balanced_threshold(trained(patients), patients["positive"].to_numpy())


@dataclass(frozen=True)
class Trained:
    recipe: Recipe
    pipeline: Any

    def __call__(self, patients: pd.DataFrame) -> FloatArray:
        values = patients[list(self.recipe.columns)].to_numpy()
        if self.recipe.classifier != "margin":
            return np.asarray(self.pipeline.predict_proba(values)[:, 1])
        machine = self.pipeline[-1]  # as one matrix product, which is several times quicker than libsvm's own loop
        z, weights = self.pipeline[:-1].transform(values), machine.dual_coef_[0]
        margins = by_blocks(lambda rows: rbf_kernel(rows, machine.support_vectors_, machine.gamma) @ weights, z, 4096)
        return np.asarray(margins + machine.intercept_)

    def auc(self, patients: pd.DataFrame) -> float:
        scores, positive = self(patients), patients["positive"].to_numpy()
        return auc(scores[positive], scores[~positive])


def _polar(values: FloatArray) -> FloatArray:
    real, imaginary = np.hsplit(values, 2)
    return np.hstack([np.log(np.hypot(real, imaginary)), np.arctan2(imaginary, real)])


def best_of(recipes: Sequence[Recipe], patients: pd.DataFrame) -> Recipe:
    """Choose on the training patients alone: fit to half of them, and judge on the other half."""
    return max(recipes, key=lambda recipe: recipe.trained(patients.iloc[::2]).auc(patients.iloc[1::2]))


def best_classifier(
    patients: pd.DataFrame, columns: Sequence[str], ratios: bool = False, polar: bool = False
) -> Recipe:
    plain = [Recipe(name, columns, ratios) for name in ("svm", "knn", "rf", "qda")]
    sizes = () if ratios else sorted({min(size, len(columns)) for size in (4, 6, 9)})
    return best_of(
        plain + [Recipe(name, columns, components=n, polar=polar) for n in sizes for name in ("svm", "qda")], patients
    )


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
