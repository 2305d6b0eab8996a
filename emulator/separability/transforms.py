"""Steps that prepare features. Each learns from the training rows alone."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from emulator.core.arrays import FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.separability import steps


@contextmanager
def quiet_fits() -> Iterator[None]:
    """Enter it around threads too, since they put the filters back in no order."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the iterations are bounded on purpose
        warnings.filterwarnings("ignore", "y residual is constant")  # PLS's spare components come out as zeros
        yield


class Transform(TransformerMixin, BaseEstimator):
    """scikit-learn's conventions, around a `_fit` that returns plain steps. Classes are numbered from 0."""

    _blanks: ClassVar[bool] = False
    _supervised: ClassVar[bool] = False

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        if self._supervised:
            values, labels = validate_data(self, X, y, ensure_min_samples=2, **self._checks)
        else:
            values, labels = validate_data(self, X, **self._checks), []
        self.steps_ = self._fit(values, np.unique(labels, return_inverse=True)[1])
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return steps.run(self.steps_, validate_data(self, X, reset=False, **self._checks))

    @property
    def _checks(self) -> dict[str, Any]:
        return {"dtype": float, "ensure_all_finite": "allow-nan" if self._blanks else True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.target_tags.required = self._blanks, self._supervised
        return tags


class LogMagnitudes(Transform):
    """Take log |x| of each feature that keeps one sign, such as a resistance or a reactance, and pass the others.

    A zero, or a later value of the other sign, counts as half the smallest magnitude seen in training.
    """

    _blanks = True

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        return [_logarithms(values)]


def _logarithms(values: FloatArray) -> steps.Step:
    sign = (values > 0).any(axis=0).astype(float) - (values < 0).any(axis=0)
    floor = np.where(np.abs(values) > 0, np.abs(values), np.inf).min(axis=0) / 2
    return steps.step("log", sign=sign, floor=np.where(sign != 0, floor, 1))


def scaled_logs(values: FloatArray) -> list[steps.Step]:
    """Return the steps with which a pipeline begins, without the cost of its checks."""
    logs = steps.run([first := _logarithms(values)], values)
    known = ~np.isnan(logs)
    means = np.where(known, logs, 0).sum(axis=0) / known.sum(axis=0).clip(1)
    spread = np.where(known, logs, means).std(axis=0)
    return [first, steps.step("fill", means=means), steps.step("scale", centre=means, spread=spread + (spread == 0))]


class LogShares(Transform):
    """Keep the features that are detected in at least `rate` of the rows of some class, and take their logarithms.

    A zero, a blank, or a value against the feature's usual sign was not detected, and takes the feature's mean. Each
    row is first scaled to unit length.
    """

    _blanks = _supervised = True

    def __init__(self, rate: float = 0.5) -> None:
        self.rate = rate

    def _fit(self, values: FloatArray, classes: IntArray) -> list[steps.Step]:
        sign = np.where((values < 0).sum(axis=0) > (values > 0).sum(axis=0), -1.0, 1.0)
        rates = np.max([(values[classes == c] * sign > 0).mean(axis=0) for c in np.unique(classes)], axis=0)
        self.kept_ = np.flatnonzero(rates >= self.rate)
        if len(self.kept_) < 2:
            raise InputError(
                f"ratios need two features that are neither zero nor blank in {self.rate:.0%} of a class's rows, "
                f"and there are {len(self.kept_)}."
            )
        detected = steps.step("detected", sign=sign, kept=self.kept_)
        return [
            detected,
            steps.step("fill", means=np.nanmean(steps.run([detected], values), axis=0)),
            steps.step("log shares"),
        ]
