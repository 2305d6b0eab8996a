"""Steps that prepare features. Each learns from the training rows alone."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError


class _AcceptsBlanks(TransformerMixin, BaseEstimator):
    def _values(self, X: ArrayLike, *, reset: bool) -> FloatArray:
        if not reset:
            check_is_fitted(self)
        values: FloatArray = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan", copy=True)
        return values


class LogMagnitudes(_AcceptsBlanks):
    """Take log |x| of each feature that keeps one sign, such as a resistance or a reactance, and pass the others.

    A zero, or a later value of the other sign, counts as half the smallest magnitude seen in training.
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        values = self._values(X, reset=True)
        self.sign_ = (values > 0).any(axis=0).astype(float) - (values < 0).any(axis=0)
        self.floor_ = np.where(np.abs(values) > 0, np.abs(values), np.inf).min(axis=0) / 2
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        values = self._values(X, reset=False)
        logged = self.sign_ != 0
        magnitudes = values[:, logged] * self.sign_[logged]
        values[:, logged] = np.log(np.where(magnitudes <= 0, self.floor_[logged], magnitudes))
        return values


class DetectedMagnitudes(_AcceptsBlanks):
    """Keep the features that are detected in at least `rate` of the rows of either class, as magnitudes.

    A zero, a blank, or a value against the feature's usual sign was not detected, and becomes NaN.
    """

    def __init__(self, rate: float = 0.5) -> None:
        self.rate = rate

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, classes = self._values(X, reset=True), np.asarray(y)
        self.sign_ = np.where((values < 0).sum(axis=0) > (values > 0).sum(axis=0), -1.0, 1.0)
        detected = values * self.sign_ > 0
        rates = np.max([detected[classes == c].mean(axis=0) for c in np.unique(classes)], axis=0)
        self.kept_ = np.flatnonzero(rates >= self.rate)
        if len(self.kept_) < 2:
            raise InputError(
                f"ratios need two features that are neither zero nor blank in {self.rate:.0%} of a class's rows, "
                f"and there are {len(self.kept_)}."
            )
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        magnitudes = (self._values(X, reset=False) * self.sign_)[:, self.kept_]
        return np.where(magnitudes > 0, magnitudes, np.nan)
