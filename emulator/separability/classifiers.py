"""Classifiers by name, each a scikit-learn pipeline from raw features to probabilities."""

from collections.abc import Callable
from typing import Any

from sklearn.covariance import OAS
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from emulator.core.arrays import Names, as_list
from emulator.core.errors import InputError, listed, suggest
from emulator.separability.estimators import (
    Forest,
    Fusion,
    LatentDiscriminant,
    Perceptron,
    RBFNetwork,
    SupportVectorMachine,
)
from emulator.separability.ratios import ratio_steps, reduction_step
from emulator.separability.transforms import LogMagnitudes

_SINGLE: dict[str, Callable[[int], Any]] = {
    "svm": lambda seed: SupportVectorMachine(),
    "knn": lambda seed: KNeighborsClassifier(),
    "rf": lambda seed: Forest(random_state=seed),
    "mlp": lambda seed: Perceptron(random_state=seed),
    "rbf": lambda seed: RBFNetwork(random_state=seed),
    "logistic": lambda seed: LogisticRegression(max_iter=1000),
    "tree": lambda seed: DecisionTreeClassifier(max_depth=4, min_samples_leaf=0.03, random_state=seed),
    "pls": lambda seed: LatentDiscriminant(),
    "qda": lambda seed: QuadraticDiscriminantAnalysis(solver="eigen", covariance_estimator=OAS(), tol=1e-12),
}
FUSIONS = ("vote", "blend")
CLASSIFIERS = (*_SINGLE, *FUSIONS)
PAPER = ("svm", "knn", "rf")
QUICK = ("rbf", "logistic", "tree", "pls", "qda")  # those that train on every row of a large table


class _FillingPipeline(Pipeline):
    """A plain pipeline does not tell scikit-learn that it takes blanks."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def make_classifier(
    name: str,
    *,
    ratios: bool = False,
    reduction: str | None = None,
    members: Names = PAPER,
    paper: bool = False,
    seed: int = 0,
) -> Pipeline:
    """Return an unfitted pipeline, which learns every step from the rows that it is fitted to.

    Features become scaled logarithms, and then their `reduction` if you name one. With `ratios`, it is their pairwise
    ratios that are reduced, by default by `pls`. A tree takes features as they stand. `members` are what `vote` and
    `blend` fuse. With `paper`, it has scikit-learn's default settings and the features as they stand, which is
    our reading of Matella et al. (2024); that SVM has a `decision_function` in place of `predict_proba`.
    """
    members = as_list(members)
    if name not in CLASSIFIERS:
        raise InputError(f"there is no classifier '{name}'. {suggest(name, CLASSIFIERS)}")
    if paper:
        if name not in PAPER or ratios:
            raise InputError(f"the paper's protocol has only {listed(PAPER)}, and no ratios.")
        return Pipeline([(name, SVC() if name == "svm" else _SINGLE[name](seed))])
    if name not in FUSIONS:
        model = _SINGLE[name](seed)
    elif len(members) > 1 and set(members) <= set(_SINGLE):
        model = Fusion([_SINGLE[member](seed) for member in members], majority=name == "vote")
    else:
        raise InputError(f"'{name}' fuses two or more of {listed(_SINGLE)}, and was given: {listed(members)}.")
    scaled_logs = [
        ("log", LogMagnitudes()),
        ("impute", SimpleImputer(keep_empty_features=True)),
        ("scale", StandardScaler()),
    ]
    if ratios:
        return _FillingPipeline([*ratio_steps(reduction or "pls"), (name, model)])
    if reduction:
        return _FillingPipeline([*scaled_logs, reduction_step(reduction), (name, model)])
    return _FillingPipeline([*(scaled_logs[1:2] if name == "tree" else scaled_logs), (name, model)])
