"""An emulator behind scikit-learn's interface."""

from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from emulator.core.errors import InputError
from emulator.emulation.training import fit_emulator


class EmulatorRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A Gaussian-process regressor that chooses its own transforms and kernel. It returns what it was fitted to:
    a DataFrame or Series with the same names, or an array. The fitted `Emulator` is `emulator_`.

    Inputs well beyond the training runs are refused, unless `extrapolate` is true. Where the runs spread evenly
    almost down to 0, smaller values are accepted, or cross-validation would fail on whichever fold holds the least.
    """

    def __init__(self, *, extrapolate: bool = False, quick: bool = False, random_state: int = 0) -> None:
        self.extrapolate = extrapolate
        self.quick = quick
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        # Tables keep their own checks, which name the row and the column.
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, estimator=self, ensure_min_samples=2)
        validate_data(self, X, y, skip_check_array=True)
        if not isinstance(y, pd.Series | pd.DataFrame):  # NaN is a failed run
            y = check_array(y, estimator=self, input_name="y", ensure_2d=False, ensure_all_finite=False)
        check_consistent_length(X, y)
        inputs, outputs = _named(X, "x"), _named(y, "y")
        if shared := set(inputs) & set(outputs):
            raise InputError(f"'{shared.pop()}' is both an input and an output.")
        runs = pd.concat([inputs, outputs.set_axis(inputs.index)], axis="columns")
        groups = [[name] for name in outputs.columns]
        self.emulator_ = fit_emulator(
            runs,
            list(inputs.columns),
            groups,
            name="regressor",
            near_zero=True,
            quick=self.quick,
            seed=self.random_state,
        )
        self._inputs = inputs.columns
        self._like = y.iloc[:0] if isinstance(y, pd.Series | pd.DataFrame) else y[:0]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            table = _named(X, "x")
        elif (values := check_array(X, estimator=self)).shape[1] == self.n_features_in_:
            table = pd.DataFrame(values, columns=self._inputs)
        else:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise InputError(f"X has {values.shape[1]} features, but {expected}.")
        if not return_std:
            return self._shaped(self.emulator_(table, extrapolate=self.extrapolate))
        result = self.emulator_.predict(table, extrapolate=self.extrapolate)
        return tuple(self._shaped(result[[name + suffix for name in self.emulator_.outputs]]) for suffix in ("", "_sd"))

    def _shaped(self, values: pd.DataFrame) -> Any:
        if isinstance(self._like, pd.DataFrame):
            return values.set_axis(self._like.columns, axis="columns")
        if isinstance(self._like, pd.Series):
            return pd.Series(values.to_numpy()[:, 0], values.index, name=self._like.name)
        return values.to_numpy().reshape(len(values), *self._like.shape[1:])


def _named(data: Any, prefix: str) -> pd.DataFrame:
    return pd.DataFrame(data).rename(columns=lambda name: name if isinstance(name, str) else f"{prefix}{name}")
