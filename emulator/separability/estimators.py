"""The classifiers that scikit-learn lacks, built from its parts. All are for two classes."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from emulator.core.arrays import BoolArray, FloatArray
from emulator.core.errors import InputError


class _Binary(ClassifierMixin, BaseEstimator):
    """scikit-learn's conventions, around a `_fit` and a `_probability` of the second class."""

    def _fit(self, values: FloatArray, positive: BoolArray) -> None:
        raise NotImplementedError

    def _probability(self, values: FloatArray) -> FloatArray:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, classes = validate_data(self, X, y, dtype=float)
        self.classes_ = np.unique(classes)
        if len(self.classes_) != 2:
            raise InputError(f"{type(self).__name__} needs two classes, and was given {len(self.classes_)}.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the iterations are bounded on purpose
            self._fit(values, classes == self.classes_[1])
        return self

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        probability = self._probability(validate_data(self, X, reset=False, dtype=float))
        return np.column_stack([1 - probability, probability])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        called = self.predict_proba(X)[:, 1] > 0.5
        return np.asarray(self.classes_[called.astype(int)])


class SupportVectorMachine(_Binary):
    """An SVM whose margin f gives the probability 1/(1 + e⁻ᵃᶠ), with `a` fitted to held-out margins as by Platt.

    The slope is positive and bounded, and there is no intercept. So the probabilities rank and call rows just as the
    margins do, where scikit-learn's calibration can invert or saturate them on a few dozen patients.
    """

    def __init__(self, C: float = 10.0) -> None:
        self.C = C

    def _fit(self, values: FloatArray, positive: BoolArray) -> None:
        self.machine_ = SVC(C=self.C).fit(values, positive)
        m, n = int(positive.sum()), int((~positive).sum())
        self.slope_ = 1.0
        if min(m, n) >= 3:
            margins = np.empty(len(values))
            for train, test in StratifiedKFold(3).split(values, positive):
                margins[test] = SVC(C=self.C).fit(values[train], positive[train]).decision_function(values[test])
            target = np.where(positive, (m + 1) / (m + 2), 1 / (n + 2))
            self.slope_ = minimize_scalar(
                lambda a: np.sum(np.logaddexp(0, a * margins) - target * a * margins), bounds=(0.1, 6)
            ).x

    def _probability(self, values: FloatArray) -> FloatArray:
        return np.asarray(expit(self.slope_ * self.machine_.decision_function(values)))


class Perceptron(_Binary):
    """A perceptron with one hidden layer, trained by L-BFGS, which the ion-ratio paper found best for small tables."""

    def __init__(self, nodes: int = 32, alpha: float = 1.0, random_state: int = 0) -> None:
        self.nodes = nodes
        self.alpha = alpha
        self.random_state = random_state

    def _fit(self, values: FloatArray, positive: BoolArray) -> None:
        network = MLPClassifier((self.nodes,), solver="lbfgs", alpha=self.alpha, random_state=self.random_state)
        self.network_ = network.fit(values, positive)

    def _probability(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.network_.predict_proba(values)[:, 1])


class RBFNetwork(_Binary):
    """A radial-basis-function network: P = σ(b + Σₖ wₖ exp(−‖x − cₖ‖² / 2s²)).

    The centres cₖ come from k-means, one for every three rows up to `nodes`. The width s is `overlap` times the root
    mean square distance from a row to its second-nearest centre. The output layer is a logistic regression.
    """

    def __init__(self, nodes: int = 100, overlap: float = 1.0, random_state: int = 0) -> None:
        self.nodes = nodes
        self.overlap = overlap
        self.random_state = random_state

    def _fit(self, values: FloatArray, positive: BoolArray) -> None:
        nodes = max(2, min(self.nodes, len(values) // 3))
        self.centres_ = KMeans(nodes, n_init=1, max_iter=30, random_state=self.random_state).fit(values)
        second = np.partition(self.centres_.transform(values), 1, axis=1)[:, 1]
        self.width_ = self.overlap * np.sqrt(np.mean(second**2)) or 1.0
        output = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky"))
        self.output_ = output.fit(self._hidden(values), positive)

    def _hidden(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.exp(-0.5 * (self.centres_.transform(values) / self.width_) ** 2))

    def _probability(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.output_.predict_proba(self._hidden(values))[:, 1])


class Fusion(_Binary):
    """Several classifiers as one: the mean of their probabilities, or with `majority` their vote.

    A vote of k members scores (votes + mean probability)/(k + 1). That passes ½ just when the majority is positive,
    and lets the mean settle a tie.
    """

    def __init__(self, members: list[Any], majority: bool = False) -> None:
        self.members = members
        self.majority = majority

    def _fit(self, values: FloatArray, positive: BoolArray) -> None:
        self.members_ = [clone(member).fit(values, positive) for member in self.members]

    def _probability(self, values: FloatArray) -> FloatArray:
        each = np.array([member.predict_proba(values)[:, 1] for member in self.members_])
        mean = each.mean(axis=0)
        return np.asarray(((each > 0.5).sum(axis=0) + mean) / (len(each) + 1) if self.majority else mean)
