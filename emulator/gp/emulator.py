"""An emulator: named inputs in, named outputs out, with their uncertainty."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from emulator.arrays import FloatArray
from emulator.columns import keep_observed, numeric, refuse_near_misses, respell
from emulator.errors import InputError, caution, suggest
from emulator.gp.process import Process
from emulator.gp.ranges import first_change
from emulator.gp.scores import GOOD_Q2, compared, scores
from emulator.schema import Array
from emulator.studies import Study
from emulator.threads import by_blocks, one_blas_thread

Inputs = pd.DataFrame | Mapping[str, Any]
SUFFIXES = ("", "_sd", "_low", "_high")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Emulator:
    """Gaussian processes that stand in for a simulator. `train` makes one, and `load_emulator` reads one.

    `bounds` holds the lowest and the highest value that each input may take. `fixed` holds the scalars that had one
    value in every run, and which a table therefore cannot change.
    """

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    bounds: Array
    fixed: dict[str, float]
    study: Study | None
    processes: tuple[Process, ...]

    def __repr__(self) -> str:
        return f"<Emulator '{self.name}': {', '.join(self.inputs)} → {', '.join(self.outputs)}>"

    def __call__(self, table: Inputs, *, extrapolate: bool = False) -> pd.DataFrame:
        """Return the predicted outputs alone, for a table or for one point as a mapping."""
        table = _as_table(table)
        return pd.DataFrame(self.means(self.checked(table, extrapolate)), table.index, self._columns, copy=False)

    def predict(self, table: Inputs, *, extrapolate: bool = False) -> pd.DataFrame:
        """Return the rows with `Y, Y_sd, Y_low, Y_high` (95%) for each output Y. A Y they had becomes `Y_observed`."""
        table = respell(_as_table(table), [*self.inputs, *self.outputs, *self.fixed])
        x = self.checked(table, extrapolate)
        refuse_near_misses(table, [*self.inputs, *self.fixed] if self.study and not self.study.outputs else [])
        self.warn_of_poor_outputs()
        values = by_blocks(lambda x: self._gather([p.y_scaling.summary(p.mean(x), p.sd(x)) for p in self.processes]), x)
        names = [output + suffix for output in self.outputs for suffix in SUFFIXES]
        predicted = pd.DataFrame(values.reshape(len(x), len(names)), table.index, names, copy=False)
        return pd.concat([keep_observed(table, names), predicted], axis="columns")

    def means(self, x: FloatArray) -> FloatArray:
        """Predict from an array in the order of `inputs`, with no checks. A logged output gets its median."""
        return by_blocks(lambda x: self._gather([p.y_scaling.backward(p.mean(x)) for p in self.processes]), x)

    def draws(self, count: int, seed: int = 0) -> Callable[[Inputs], FloatArray]:
        """Return `count` simulators that the runs cannot rule out, as one function to rows × outputs × draws."""
        rngs = (np.random.default_rng([seed, *p.outputs[0].encode()]) for p in self.processes)
        with one_blas_thread():
            samplers = [(p, p.sampler(count, rng)) for p, rng in zip(self.processes, rngs, strict=True)]

        def block(x: FloatArray) -> FloatArray:
            return self._gather([p.y_scaling.backward(sample(x)).mT for p, sample in samplers])

        return lambda table: by_blocks(block, self.checked(_as_table(table)), 256)

    def draw(self, seed: int = 0) -> Callable[[Inputs], pd.DataFrame]:
        """Return one posterior draw, which answers the same call as the emulator."""
        values = self.draws(1, seed)
        return lambda table: pd.DataFrame(values(table)[:, :, 0], _as_table(table).index, self._columns)

    def select(self, *outputs: str) -> "Emulator":
        """Return an emulator of some outputs only, which costs only what they cost."""
        by_folded = {name.casefold(): name for name in self.outputs}
        chosen = dict.fromkeys(
            name if name in self.outputs else by_folded.get(name.casefold(), name) for name in outputs
        )
        if unknown := [name for name in chosen if name not in self.outputs]:
            raise InputError(
                f"The emulator '{self.name}' has no output '{unknown[0]}'. {suggest(unknown[0], self.outputs)}"
            )
        return replace(
            self, outputs=tuple(chosen), processes=tuple(p for p in self.processes if chosen.keys() & p.outputs)
        )

    @property
    def indices(self) -> list[str]:
        """The outputs that sum up a run: all but the rest of the spectrum and the lower scales, if there are such."""
        if not (self.study and set(self.study.indices) <= {*self.outputs, "fmid"}):
            return list(self.outputs)
        detail = {*self.study.spectrum("Z"), *self.study.spectrum("X"), *self.study.scale_indices}
        return [name for name in self.outputs if name in self.study.indices or name not in detail]

    def has_spectrum(self, parts: str = "ZX") -> bool:
        """Tell whether it predicts the real ("Z") and imaginary ("X") parts at every frequency of its study."""
        columns = [name for part in parts for name in self.study.spectrum(part)] if self.study else []
        return bool(columns) and set(columns) <= set(self.outputs)

    @property
    def runs(self) -> pd.DataFrame:
        """The inputs that it was trained at."""
        return pd.DataFrame(max((p.x for p in self.processes), key=len), columns=list(self.inputs))

    @property
    def leave_one_out(self) -> pd.DataFrame:
        """Each training run, but for adaptive ones, beside its prediction from the others."""
        return pd.concat([self._held_out(output) for output in self.outputs], ignore_index=True)

    @cached_property
    def validation(self) -> pd.DataFrame:
        """Leave-one-out `rmse, relative_rmse, q2, coverage` and `note`, an output a row."""
        return scores(self.leave_one_out)

    @cached_property
    def poor(self) -> dict[str, str]:
        """The outputs that are not emulated well, each with a sentence that says so."""
        rows = self.validation[self.validation["q2"] < GOOD_Q2]
        return {output: f"{output} is {note}" for output, note in zip(rows["output"], rows["note"], strict=True)}

    def warn_of_poor_outputs(self) -> None:
        for sentence in self.poor.values():
            caution(f"{self.name}: {sentence}. Do not rely on results that rest on it.")

    def checked(self, table: pd.DataFrame, extrapolate: bool = False) -> FloatArray:
        """Return a table's inputs as an array, refusing values that the runs say nothing about."""
        x = numeric(table, self.inputs)
        low, high = self.bounds
        if extrapolate:
            logged = np.any([p.x_scaling.sign for p in self.processes], axis=0)
            wrong, fault = logged & (x <= 0), "must be above 0, as the emulator takes its logarithm"
        else:
            slack = 1e-9 * (high - low)
            wrong = (x < low - slack) | (x > high + slack)
            fault = "is outside the trained range, {:g} to {:g}. Check its units, or ask to extrapolate (--extrapolate)"
        if wrong.any():
            row, k = np.argwhere(wrong)[0]
            fault = fault.format(low[k], high[k])
            raise InputError(f"row {table.index[row]}, column '{self.inputs[k]}': {x[row, k]:g} {fault}.")
        if self.fixed and table.shape[1] > len(self.inputs):
            change = first_change(respell(table, [*self.inputs, *self.fixed]), self.fixed)
            if change:
                raise InputError(f"{change} in the emulator '{self.name}'. Use one in which it varies.")
        return x

    @cached_property
    def _columns(self) -> pd.Index:
        return pd.Index(self.outputs)

    @cached_property
    def _order(self) -> list[int]:
        position = {name: k for k, name in enumerate(name for p in self.processes for name in p.outputs)}
        return [position[name] for name in self.outputs]

    def _gather(self, by_process: list[FloatArray]) -> FloatArray:
        return np.concatenate(by_process, axis=1).take(self._order, axis=1)

    def _held_out(self, output: str) -> pd.DataFrame:
        p = next(p for p in self.processes if output in p.outputs)
        k = p.outputs.index(output)
        observed, mean, sd = (values[p.fair > 0, k] for values in (p.y, p.held_out, p.held_out_sd))
        return compared(output, observed, mean, sd, p.y_scaling.column(k))


def _as_table(table: Inputs) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if all(isinstance(value, int | float) for value in table.values()):
        return pd.DataFrame(np.array([list(table.values())], float), columns=list(table))
    return pd.DataFrame(table)
