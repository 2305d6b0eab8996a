"""The classifiers that scikit-learn lacks, built from its parts."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from emulator.core.arrays import FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.separability import steps
from emulator.separability.ratios import Components
from emulator.separability.transforms import quiet_fits

_WHOLE_KERNEL = 2000  # rows, up to which it is quicker to work out all of it than to let libsvm find what it needs


class _Classifier(ClassifierMixin, BaseEstimator):
    """scikit-learn's conventions, around a `_fit` to classes 0, 1, … that returns the fitted model as plain steps."""

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"{type(self).__name__} needs two classes or more, and was given one class.")
        with quiet_fits():
            self.steps_ = self._fit(values, classes)
        return self

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return steps.run(self.steps_, validate_data(self, X, reset=False, dtype=float))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        called = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[called])


def _slope(scores: FloatArray, classes: IntArray, most: float, offsets: FloatArray | float = 0) -> float:
    """Return the a for which softmax(a scores + offsets) best predicts the classes, softened as by Platt."""
    sizes = np.bincount(classes)
    sure = ((sizes + 1) / (sizes + 2))[classes, None]
    target = np.where(classes[:, None] == np.arange(len(sizes)), sure, (1 - sure) / (len(sizes) - 1))
    best = minimize_scalar(lambda a: -np.sum(target * log_softmax(a * scores + offsets, axis=1)), bounds=(0.1, most))
    return float(best.x)


class SupportVectorMachine(_Classifier):
    """An SVM whose margin f gives the probability 1/(1 + e⁻ᵃᶠ), with `a` fitted to held-out margins as by Platt.

    The slope is positive and bounded, and there is no intercept. So the probabilities rank and call rows just as the
    margins do, where scikit-learn's calibration can invert or saturate them on a few dozen patients. Of several
    classes, each has a machine against the rest, and the probabilities are the softmax of a f.
    """

    def __init__(self, C: float = 10.0) -> None:
        self.C = C

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        sizes, slope = np.bincount(classes), 1.0
        if sizes.min() >= 3:
            margins = np.empty((len(values), len(sizes)))
            for train, test in StratifiedKFold(3).split(values, classes):
                margins[test] = steps.run([self.margins(values[train], classes[train])], values[test])
            slope = _slope(margins, classes, 6)
        return [self.margins(values, classes, slope), steps.step("softmax")]

    def margins(self, values: FloatArray, classes: IntArray, slope: float = 1) -> steps.Step:
        count, gamma = classes.max() + 1, 1 / (values.shape[1] * values.var() or 1)
        weights, offsets = np.zeros((len(values), count)), np.zeros(count)
        kernel, given = "rbf", values
        if len(values) <= _WHOLE_KERNEL:  # in single precision, to which libsvm would round it
            scaled = np.sqrt(gamma) * (values - values.mean(axis=0))
            kernel, given = "precomputed", steps.gaussians(scaled, 1.0, np.float32)(scaled)
        for k in range(count) if count > 2 else [1]:
            with config_context(assume_finite=True):
                machine = SVC(C=self.C, kernel=kernel, gamma=gamma).fit(given, classes == k)
            weights[machine.support_, k], offsets[k] = slope * machine.dual_coef_[0], slope * machine.intercept_[0]
        used = weights.any(axis=1)
        return steps.step("kernels", centres=values[used], gamma=gamma, weights=weights[used], offsets=offsets)


class Forest(_Classifier):
    """A random forest with the settings of scikit-learn's, and its trees, but at a fifth of the cost on small tables.

    There each tree spends most of its time checking its input, which a regression tree does least of. On classes coded
    as 0 and 1, its squared error chooses the same splits as Gini's impurity.
    """

    def __init__(self, n_estimators: int = 100, random_state: int = 0) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        rng, rows = np.random.RandomState(self.random_state), len(values)
        x, targets = values.clip(-3e38, 3e38).astype(np.float32), np.eye(classes.max() + 1)[classes]
        targets = targets[:, 1:].copy() if (two := targets.shape[1] == 2) else targets
        tree, grown = DecisionTreeRegressor(max_features="sqrt", random_state=rng), []
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for drawn in rng.randint(rows, size=(self.n_estimators, rows)):
                # Weights spare a large table its repeated rows, but take a small one longer to check.
                sample = (x[drawn], targets[drawn]) if rows < 300 else (x, targets, np.bincount(drawn, minlength=rows))
                grown.append(tree.fit(*sample, check_input=False).tree_)
        shares = np.concatenate([each.value[:, :, 0] for each in grown])
        return [steps.trees(grown, np.c_[1 - shares, shares] if two else shares)]


class Perceptron(_Classifier):
    """A perceptron with one hidden layer, trained by L-BFGS, which the ion-ratio paper found best for small tables."""

    def __init__(self, nodes: int = 32, alpha: float = 1.0, random_state: int = 0) -> None:
        self.nodes = nodes
        self.alpha = alpha
        self.random_state = random_state

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        network = MLPClassifier((self.nodes,), solver="lbfgs", alpha=self.alpha, random_state=self.random_state)
        hidden, output = zip(network.fit(values, classes).coefs_, network.intercepts_, strict=True)
        return [
            steps.step("affine", weights=hidden[0], offsets=hidden[1]),
            steps.step("relu"),
            *steps.logistic(*output),
        ]


class RBFNetwork(_Classifier):
    """A radial-basis-function network with a linear output for each class: b + Σₖ wₖ exp(−‖x − cₖ‖² / 2s²).

    The centres cₖ come from k-means, one for every three rows up to `nodes`. The width s is `overlap` times the root
    mean square distance from a row to its second-nearest centre. The outputs are fitted to 0 and 1 by least squares,
    with the ridge that predicts left-out rows best, and so they estimate the probabilities.
    """

    def __init__(self, nodes: int = 100, overlap: float = 1.0, random_state: int = 0) -> None:
        self.nodes = nodes
        self.overlap = overlap
        self.random_state = random_state

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        means = KMeans(max(2, min(self.nodes, len(values) // 3)), n_init=1, max_iter=30, random_state=self.random_state)
        squares = means.fit_transform(values) ** 2
        gamma = 0.5 / (self.overlap**2 * np.partition(squares, 1, axis=1)[:, 1].mean() or 1.0)
        output = RidgeCV(np.geomspace(1e-4, 10, 6)).fit(np.exp(-gamma * squares), np.eye(classes.max() + 1)[classes])
        arrays = {"centres": means.cluster_centers_, "weights": output.coef_.T, "offsets": output.intercept_}
        return [steps.step("kernels", gamma=gamma, **arrays), steps.step("bound")]


class LatentDiscriminant(_Classifier):
    """PLS discriminant analysis: a least-squares fit of the classes, as 0 and 1, on a few PLS components.

    Held-out rows choose how many, up to `components` and one more for each further class. They also set the slope by
    which an output moves the log-odds from those of the classes' shares.
    """

    def __init__(self, components: int = 8) -> None:
        self.components = components

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        sizes = np.bincount(classes)
        most, prior = self.components + len(sizes) - 2, np.log(sizes)
        count, slope = len(sizes) - 1, 2.0
        if sizes.min() >= 3:
            held = np.empty((most, len(values), len(sizes)))
            for train, test in StratifiedKFold(min(5, sizes.min())).split(values, classes):
                for k, fit in enumerate(self._fits(values[train], classes[train], most)):
                    held[k, test] = (values[test] - values[train].mean(axis=0)) @ fit
            count = 1 + int(
                np.square(held + sizes / len(values) - np.eye(len(sizes))[classes]).sum(axis=(1, 2)).argmin()
            )
            slope = _slope(held[count - 1], classes, 20, prior)
        weights = slope * self._fits(values, classes, count)[-1]
        return [
            steps.step("affine", weights=weights, offsets=prior - values.mean(axis=0) @ weights),
            steps.step("softmax"),
        ]

    @staticmethod
    def _fits(values: FloatArray, classes: IntArray, most: int) -> list[FloatArray]:
        """Return the features' weights with 1 to `most` components. Those are orthonormal, so each is fitted alone."""
        reduced = Components("pls", most).fit(values, classes)
        loadings = reduced.transform(values).T @ np.eye(classes.max() + 1)[classes] / len(values)
        return [reduced.steps_[0].arrays["weights"][:, :k] @ loadings[:k] for k in range(1, most + 1)]


class Fusion(_Classifier):
    """Several classifiers as one: the mean of their probabilities, or with `majority` their vote.

    A vote of k members scores (votes + mean probability)/(k + 1). The class with the most votes then has the highest
    score, and the mean settles a tie.
    """

    def __init__(self, members: list[Any], majority: bool = False) -> None:
        self.members = members
        self.majority = majority

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        members = [steps.of(clone(member).fit(values, classes)) for member in self.members]
        return [steps.Step(kind="vote" if self.majority else "blend", members=members)]
