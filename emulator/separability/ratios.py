"""Pairwise ratios of features, selected by t-test and reduced to a few components.

On the log scale a ratio is a difference, so neither step needs the p(p − 1)/2 columns of ratios. With L the centred
logarithms, the standardised ratios are R = L B, where column (i, j) of B is (eᵢ − eⱼ)/sᵢⱼ. The scores of PLS and PCA
depend on R only through R Rᵀ = L (B Bᵀ) Lᵀ, so the p columns of L (B Bᵀ)^½ give exactly the same ones.
"""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.utils.validation import check_is_fitted, validate_data

from emulator.core import limits
from emulator.core.arrays import BoolArray, FloatArray
from emulator.core.errors import InputError, suggest
from emulator.separability.transforms import DetectedMagnitudes

REDUCTIONS = ("pls", "pca")
COMPONENTS = 9  # as in the ion-ratio paper


def require_few_features(count: int) -> None:
    limits.require_at_most(count, limits.RATIO_FEATURES, "features for ratios", "Choose fewer with --feature.")


def ratio_steps(reduction: str = "pls", *, alpha: float = 0.05) -> list[tuple[str, Any]]:
    """Return the steps of a pipeline from raw intensities to components of their ratios."""
    if reduction not in REDUCTIONS:
        raise InputError(f"there is no reduction '{reduction}'. {suggest(reduction, REDUCTIONS)}")
    return [
        ("detect", DetectedMagnitudes()),
        ("impute", SimpleImputer()),
        ("normalise", Normalizer()),
        ("log", FunctionTransformer(np.log)),
        ("ratios", SelectedRatios(alpha)),
        ("reduce", Components(reduction)),
    ]


class SelectedRatios(TransformerMixin, BaseEstimator):
    """From logarithms, span the standardised log-ratios that differ between two classes at p < `alpha`.

    The test is Student's, two-tailed. Where fewer than nine ratios pass, the best nine are kept. `first_` and `second_`
    give the selected pairs, from the largest |t| down, and `t_` is positive where the ratio is higher in class 1.
    """

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        logs, classes = validate_data(self, X, y, dtype=float)
        rows, count = logs.shape
        require_few_features(count)
        positive: BoolArray = classes == np.unique(classes)[-1]
        self.mean_ = logs.mean(axis=0)
        centred = logs - self.mean_
        gram = centred.T @ centred
        shift = centred[positive].mean(axis=0) - centred[~positive].mean(axis=0)

        i, j = np.triu_indices(count, 1)
        total = gram[i, i] + gram[j, j] - 2 * gram[i, j]  # each ratio's sum of squares
        varies = total > 1e-12 * (gram[i, i] + gram[j, j]) + 1e-24 * rows
        if not varies.any():
            raise InputError("no ratio varies: every feature is a fixed multiple of the others.")
        i, j, total = i[varies], j[varies], total[varies]
        between = (shift[i] - shift[j]) * np.sqrt(positive.sum() * (~positive).sum() / rows)
        t = between / np.sqrt(np.maximum(total - between**2, 1e-15 * total) / (rows - 2))

        passed = np.count_nonzero(np.abs(t) >= stdtrit(rows - 2, 1 - self.alpha / 2))
        kept = np.argsort(-np.abs(t), kind="stable")[: max(passed, COMPONENTS)]
        self.first_, self.second_, self.t_ = i[kept], j[kept], t[kept]

        weights = np.zeros((count, count))
        weights[self.first_, self.second_] = weights[self.second_, self.first_] = rows / total[kept]
        eigenvalues, eigenvectors = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)  # B Bᵀ
        spanned = eigenvalues > 1e-14 * eigenvalues[-1]
        self.root_ = eigenvectors[:, spanned] * np.sqrt(eigenvalues[spanned])
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return np.asarray((validate_data(self, X, reset=False, dtype=float) - self.mean_) @ self.root_)


class Components(TransformerMixin, BaseEstimator):
    """Reduce by `pls` or `pca` to `count` components, or to as many as the data hold. Each has unit variance."""

    def __init__(self, method: str = "pls", count: int = COMPONENTS) -> None:
        self.method = method
        self.count = count

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, classes = validate_data(self, X, y, dtype=float)
        count = min(self.count, np.linalg.matrix_rank(values - values.mean(axis=0), rtol=1e-7))
        target = (classes == np.unique(classes)[-1]).astype(float)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "y residual is constant")  # the spare components come out as zeros
            model = PLSRegression(count, scale=False) if self.method == "pls" else PCA(count, random_state=0)
            self.model_ = model.fit(values, target)
        spread = self.model_.transform(values).std(axis=0)
        # A component's sign is arbitrary. Fixing that of PLS lets the scores of different folds share a plot.
        sign = np.sign(self.model_.y_loadings_[0]) if self.method == "pls" else 1
        self.scale_ = sign / np.where(spread > 0, spread, np.inf)
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return np.asarray(self.model_.transform(validate_data(self, X, reset=False, dtype=float)) * self.scale_)
