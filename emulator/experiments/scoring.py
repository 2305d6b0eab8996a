"""Training a classifier on some virtual patients, and scoring it on others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from emulator.core.arrays import FloatArray
from emulator.separability import auc, make_classifier, roc


@dataclass(frozen=True)
class Recipe:
    """A classifier by name, on some columns or on their ratios.

    Neighbouring frequencies are nearly collinear, which hides the small differences in shape that tell tissues apart.
    Whitening the first few principal `components` brings those out.
    """

    classifier: str
    columns: Sequence[str]
    ratios: bool = False
    components: int = 0

    def __str__(self) -> str:
        return self.classifier + (f" on {self.components} whitened components" if self.components else "")

    def trained(self, patients: pd.DataFrame) -> "Trained":
        pipeline = make_classifier(self.classifier, ratios=self.ratios)
        if self.components:
            pipeline.steps.insert(-1, ("whiten", PCA(self.components, whiten=True, svd_solver="full")))
        return Trained(self, pipeline.fit(patients[list(self.columns)].to_numpy(), patients["positive"].to_numpy()))


@dataclass(frozen=True)
class Trained:
    recipe: Recipe
    pipeline: Any

    def __call__(self, patients: pd.DataFrame) -> FloatArray:
        return np.asarray(self.pipeline.predict_proba(patients[list(self.recipe.columns)].to_numpy())[:, 1])

    def auc(self, patients: pd.DataFrame) -> float:
        scores, positive = self(patients), patients["positive"].to_numpy()
        return auc(scores[positive], scores[~positive])


def best_of(recipes: Sequence[Recipe], patients: pd.DataFrame) -> Recipe:
    """Choose on the training patients alone: fit to half of them, and judge on the other half."""
    return max(recipes, key=lambda recipe: recipe.trained(patients.iloc[::2]).auc(patients.iloc[1::2]))


def best_classifier(patients: pd.DataFrame, columns: Sequence[str], ratios: bool = False) -> Recipe:
    plain = [Recipe(name, columns, ratios) for name in ("svm", "knn", "rf", "qda")]
    sizes = () if ratios else sorted({min(size, len(columns)) for size in (4, 6, 9)})
    return best_of(plain + [Recipe(name, columns, components=n) for n in sizes for name in ("svm", "qda")], patients)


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
