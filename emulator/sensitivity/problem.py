"""A function seen from the unit cube, with its answers checked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from emulator.arrays import FloatArray
from emulator.errors import InputError
from emulator.studies import Study

Function = Callable[[pd.DataFrame], Any]  # inputs → outputs: a DataFrame, Series or array, with a row for each row


@dataclass(frozen=True, eq=False)
class Problem:
    """If the function is an emulator, `draws` maps inputs to rows × outputs × posterior draws, and `unexplained` is
    the share of each output's variance that it fails to predict."""

    function: Function
    study: Study
    draws: Callable[[pd.DataFrame], FloatArray] | None = None
    unexplained: FloatArray | float = 0.0

    def __post_init__(self) -> None:
        if not self.study.varied:
            raise InputError(f"The study '{self.study.name}' varies no input.")

    @property
    def inputs(self) -> list[str]:
        return list(self.study.varied)

    @cached_property
    def outputs(self) -> list[str]:
        answer = self._answer(self.study.at(np.full((2, len(self.inputs)), 0.5)))
        if not answer.columns.equals(pd.RangeIndex(answer.shape[1])):
            return [str(name) for name in answer.columns]
        named = self.study.outputs or ()
        return list(named) if len(named) == answer.shape[1] else [f"y{k + 1}" for k in range(answer.shape[1])]

    def __call__(self, cube: FloatArray) -> FloatArray:
        """Return the outputs, along the last axis, at points whose last axis holds probabilities."""
        table = self.study.at(cube.reshape(-1, cube.shape[-1]))
        answer = self._answer(table.copy(deep=False))
        if any(dtype.kind not in "fiub" for dtype in answer.dtypes):
            raise InputError("The function must return real numbers. Split a complex output into two columns.")
        values = answer.to_numpy(float)
        if not np.isfinite(values).all():
            row, k = np.argwhere(~np.isfinite(values))[0]
            where = ", ".join(f"{name} = {value:.8g}" for name, value in table.iloc[row].items())
            raise InputError(f"The function gave {self.outputs[k]} = {values[row, k]} at {where}.")
        return values.reshape(*cube.shape[:-1], -1)

    def _answer(self, table: pd.DataFrame) -> pd.DataFrame:
        answer = self.function(table)
        if np.ndim(answer) == 0 and not isinstance(answer, dict):
            raise InputError("The function must take a table of inputs, and return outputs for each of its rows.")
        if len(answer := pd.DataFrame(answer)) != len(table):
            raise InputError(f"The function returned {len(answer):,} rows for {len(table):,} rows of inputs.")
        return pd.DataFrame(answer)
