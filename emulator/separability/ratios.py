"""Pairwise ratios of features, selected by t-test and reduced to a few components.

On the log scale a ratio is a difference, so neither step needs the p(p − 1)/2 columns of ratios. With L the centred
logarithms, the standardised ratios are R = L B, where column (i, j) of B is (eᵢ − eⱼ)/sᵢⱼ. The scores of PLS and PCA
depend on R only through R Rᵀ = L (B Bᵀ) Lᵀ, so the p columns of L (B Bᵀ)^½ give exactly the same ones.
"""

from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

from emulator.core import limits
from emulator.core.arrays import FloatArray, IntArray
from emulator.core.errors import InputError, suggest
from emulator.separability import steps
from emulator.separability.transforms import LogShares, Transform, quiet_fits

REDUCTIONS = ("pls", "pca")
COMPONENTS = 9  # as in the ion-ratio paper


def require_few_features(count: int) -> None:
    limits.require_at_most(count, limits.RATIO_FEATURES, "features for ratios", "Choose fewer with --feature.")


def reduction_step(reduction: str) -> tuple[str, Any]:
    if reduction not in REDUCTIONS:
        raise InputError(f"there is no reduction '{reduction}'. {suggest(reduction, REDUCTIONS)}")
    return "reduce", Components(reduction)


def ratio_steps(reduction: str = "pls", *, alpha: float = 0.05) -> list[tuple[str, Any]]:
    """Return the steps of a pipeline from raw intensities to components of their ratios."""
    return [("log", LogShares()), ("ratios", SelectedRatios(alpha)), reduction_step(reduction)]


class SelectedRatios(Transform):
    """From logarithms, span the standardised log-ratios that set some class apart from the rest at p < `alpha`.

    The test is Student's, two-tailed. Where fewer than nine ratios pass, the best nine are kept. `first_` and `second_`
    give the selected pairs, from the largest |t| down. Of two classes, `t_` is positive where the second's is higher.
    """

    _supervised = True

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = alpha

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        rows, count = values.shape
        require_few_features(count)
        centred = values - values.mean(axis=0)
        gram = centred.T @ centred

        i, j = np.triu_indices(count, 1)
        total = gram[i, i] + gram[j, j] - 2 * gram[i, j]  # each ratio's sum of squares
        varies = total > 1e-12 * (gram[i, i] + gram[j, j]) + 1e-24 * rows
        if not varies.any():
            raise InputError("no ratio varies: every feature is a fixed multiple of the others.")
        i, j, total, between = i[varies], j[varies], total[varies], np.zeros(varies.sum())
        for own in (classes == k for k in (range(classes.max() + 1) if classes.max() > 1 else [1])):
            shift = centred[own].mean(axis=0) - centred[~own].mean(axis=0)
            its = (shift[i] - shift[j]) * np.sqrt(own.sum() * (~own).sum() / rows)
            between = np.where(np.abs(its) > np.abs(between), its, between)
        t = between / np.sqrt(np.maximum(total - between**2, 1e-15 * total) / (rows - 2))
        passed = np.count_nonzero(np.abs(t) >= stdtrit(rows - 2, 1 - self.alpha / 2))
        kept = np.argsort(-np.abs(t), kind="stable")[: max(passed, COMPONENTS)]
        self.first_, self.second_, self.t_ = i[kept], j[kept], t[kept]

        weights = np.zeros((count, count))
        weights[self.first_, self.second_] = weights[self.second_, self.first_] = rows / total[kept]
        eigenvalues, eigenvectors = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)  # B Bᵀ
        spanned = eigenvalues > 1e-14 * eigenvalues[-1]
        root = eigenvectors[:, spanned] * np.sqrt(eigenvalues[spanned])
        return [steps.step("affine", weights=root, offsets=-values.mean(axis=0) @ root)]


class Components(Transform):
    """Reduce by `pls` or `pca` to `count` components, or to as many as the data hold. Each has unit variance."""

    _supervised = True

    def __init__(self, method: str = "pls", count: int = COMPONENTS) -> None:
        self.method = method
        self.count = count

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        centred = values - values.mean(axis=0)
        count = max(1, min(self.count, np.linalg.matrix_rank(centred, rtol=1e-7)))
        if self.method == "pls":
            with quiet_fits():
                target = np.eye(classes.max() + 1)[classes] if classes.max() > 1 else 1.0 * classes
                model = PLSRegression(count, scale=False).fit(values, target)
            # A component's sign is arbitrary. Fixing it lets the scores of different folds share a plot.
            weights = model.x_rotations_ * np.where(model.y_loadings_[-1] < 0, -1, 1)
        else:
            weights = PCA(count, random_state=0).fit(values).components_.T
        spread = (centred @ weights).std(axis=0)
        weights = weights / np.where(spread > 0, spread, np.inf)
        return [steps.step("affine", weights=weights, offsets=-values.mean(axis=0) @ weights)]
