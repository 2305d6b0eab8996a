"""A simulator seen from the unit cube, with its answers checked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from emulator.core.arrays import BoolArray, FloatArray
from emulator.core.errors import InputError
from emulator.simulation.simulator import Simulator
from emulator.study.inputs import UncertainInputs


@dataclass(frozen=True, eq=False)
class Problem:
    """`draw_count` posterior draws show the simulator's own error, if it has any."""

    model: Simulator
    draw_count: int = 0
    seed: int = 0
    tolerance: float = 0.0  # of the indices

    def __post_init__(self) -> None:
        if not self.inputs:
            raise InputError(f"The study '{self.model.population.name}' varies no input.")

    @property
    def uncertain(self) -> UncertainInputs:
        return self.model.population.uncertain

    @property
    def inputs(self) -> list[str]:
        return list(self.uncertain.varied)

    @property
    def outputs(self) -> list[str]:
        return list(self.model.outputs)

    @cached_property
    def draws(self) -> Callable[[pd.DataFrame], FloatArray] | None:
        """A function from inputs to rows × outputs × draws."""
        draws = self.model.draws(self.draw_count, self.seed) if self.draw_count else None
        return None if draws is None else lambda table: self._filled(draws(table))

    @cached_property
    def unexplained(self) -> FloatArray:
        """The share of each output's variance that it fails to predict. A narrower study leaves less to predict."""
        scores = self.model.validation.set_index("output").reindex(self.outputs)
        if not (error := scores["rmse"].fillna(0).to_numpy() ** 2).any():
            return np.asarray(error)
        spread = self._pilot.var().fillna(0).to_numpy()
        overall = 1 - scores["q2"].fillna(1).clip(0, 1).to_numpy()
        return np.asarray(np.maximum(overall, error / (error + spread + 1e-300)))

    def __call__(self, cube: FloatArray) -> FloatArray:
        """Return the outputs, along the last axis, at points whose last axis holds probabilities."""
        table = self.uncertain.at(cube.reshape(-1, cube.shape[-1]))
        values = self._quick(table).to_numpy(float)
        if not np.isfinite(values).all():
            values = self._filled(values)
        if not np.isfinite(values).all():
            row, k = np.argwhere(~np.isfinite(values))[0]
            where = ", ".join(f"{name} = {value:.8g}" for name, value in table.iloc[row].items())
            raise InputError(f"The function gave {self.outputs[k]} = {values[row, k]} at {where}.")
        return values.reshape(*cube.shape[:-1], -1)

    def of_outputs(self, wanted: BoolArray) -> Problem:
        """Return the problem of some outputs only, for its values."""
        return Problem(self._quick.select(list(compress(self.outputs, wanted))), seed=self.seed)

    @cached_property
    def _quick(self) -> Simulator:
        """Its small error barely moves an index. What it does shows in the intervals, as the draws do not share it."""
        return self.model.thinned(self.tolerance) if self.tolerance else self.model

    @cached_property
    def flat(self) -> dict[str, tuple[float, float]]:
        """For each fmid, the share of patients that have none, and the median of the rest."""
        names = [each.name for each in self.model.declared if each.quantity == "fmid" and self.model.may_lack_fmid]
        return {name: (self._pilot[name].isna().mean(), np.nan_to_num(self._pilot[name].median())) for name in names}

    @cached_property
    def _pilot(self) -> pd.DataFrame:
        exact = self.model.leave_one_out.empty  # and so perhaps slow
        return self.model(self.uncertain.sample(64 if exact else 2048, np.random.default_rng(self.seed)))

    def _filled(self, values: FloatArray) -> FloatArray:
        """Give a patient with no dispersion the median fmid. `values` is rows × outputs, and perhaps × draws."""
        values = values.copy()
        for name, (_, median) in self.flat.items():
            column = values[:, self.outputs.index(name)]
            column[np.isnan(column)] = median
        return values
