"""What the solver, an emulator, a posterior draw and a user's function have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray, Names, as_list
from emulator.core.errors import InputError, caution, suggest
from emulator.spectra.instrument import Instrument, Output, require_one_instrument
from emulator.study.files import Change, changed
from emulator.study.study import Study
from emulator.tables import opened

Rows = pd.DataFrame | Mapping[str, Any] | str | Path
_LIKELY_TO_FAIL = 1 / 3  # trees fall short of 1 in a corner where only a few runs were tried


class Simulator(ABC):
    """Named inputs in, named outputs out. Its `study` says how the inputs vary, and `under` swaps that for another."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    study: Study | None
    may_lack_fmid: ClassVar[bool] = True  # where a spectrum is flat

    @abstractmethod
    def __call__(self, table: Rows) -> pd.DataFrame:
        """Return the outputs for each row of a table, or for one point as a mapping."""

    def means(self, x: FloatArray) -> FloatArray:
        """Return the outputs for an array in the order of `inputs`."""
        return self(pd.DataFrame(x, columns=list(self.inputs))).to_numpy(float)

    def select(self, *outputs: Names) -> Self:
        """Return a simulator of some outputs only."""
        by_folded = {name.casefold(): name for name in self.outputs}
        asked = (name for each in outputs for name in as_list(each))
        chosen = dict.fromkeys(name if name in self.outputs else by_folded.get(name.casefold(), name) for name in asked)
        if unknown := [name for name in chosen if name not in self.outputs]:
            raise InputError(f"'{self.name}' has no output '{unknown[0]}'. {suggest(unknown[0], self.outputs)}")
        return self._with(outputs=tuple(chosen))

    def under(self, study: Change | None = None, *, assume_independent: bool = False) -> Self:
        """Return it with other distributions. A mapping, or a file with nothing but `[inputs]`, changes only those."""
        return self._with(study=changed(self.population, study)) if study else self

    def _with(self, **fields: Any) -> Self:
        return replace(self, **fields)  # type: ignore[type-var]

    @property
    def population(self) -> Study:
        """The study to sample from, which it is sure to have after `under`."""
        assert self.study
        return self.study

    @property
    def instrument(self) -> Instrument | None:
        return self.study.instrument if self.study else None

    @property
    def declared(self) -> list[Output]:
        known = self.instrument.outputs if self.instrument else {}
        return [known.get(name) or Output(name) for name in self.outputs]

    @property
    def indices(self) -> list[str]:
        """The outputs that sum up a run: all but the rest of the spectrum and the lower scales, if there are such."""
        indices = [output.name for output in self.declared if output.is_index and output.scale == "tissue"]
        ends = self.instrument.indices[:2] if self.instrument else []
        return indices if set(ends) <= set(indices) else list(self.outputs)

    def spectrum(self, quantity: str) -> list[str]:
        """Name the "real" or "imaginary" parts from the lowest frequency up, if it has them all, and else none."""
        columns = self.instrument.columns(quantity) if self.instrument and self.instrument.frequencies_hz else []
        return columns if set(columns) <= set(self.outputs) else []

    @property
    def frequency_hz(self) -> FloatArray:
        return np.array((self.instrument.frequencies_hz if self.instrument else None) or ())

    @property
    def has_spectrum(self) -> bool:
        return bool(self.spectrum("real") and self.spectrum("imaginary"))

    # What follows describes an error, which only an emulator has.

    def summaries(self, x: FloatArray) -> FloatArray:
        """As `means`, but return rows × outputs × (median, sd, low, high)."""
        return np.asarray(self.means(x)[:, :, None] * [1, 0, 1, 1])

    @property
    def leave_one_out(self) -> pd.DataFrame:
        return pd.DataFrame(columns=["output", "observed", "predicted"])

    @property
    def validation(self) -> pd.DataFrame:
        return pd.DataFrame({"output": self.outputs, "rmse": 0.0, "relative_rmse": 0.0, "q2": 1.0, "note": ""})

    def draws(self, count: int, seed: int = 0) -> Callable[[Rows], FloatArray] | None:
        return None

    def thinned(self, tolerance: float = 0.0) -> Self:
        """Return one that may be quicker, and adds little to its own error over its study.

        With a `tolerance` it may err by that many sds of each output, and is for means alone.
        """
        return self

    def thinned_spectrum(self, others: Names = (), tolerance: float = 0.0) -> Self:
        """Return it `thinned`, with only its spectrum, if it has one, and some other outputs."""
        return self.select(others, self.spectrum("real"), self.spectrum("imaginary")).thinned(tolerance)

    @property
    def poor(self) -> dict[str, str]:
        """The outputs that are not emulated well, each with a sentence that says so."""
        notes = zip(self.validation["output"].tolist(), self.validation["note"].tolist(), strict=True)
        return {output: f"{output} is {note}" for output, note in notes if note.startswith("poorly")}

    def failure_risk(self, table: pd.DataFrame) -> FloatArray:
        """Return the chance, to judge by the training runs, that a real run would fail at each row."""
        return np.zeros(len(table))

    def warn_of_failures(self, table: pd.DataFrame, what: str) -> None:
        sample = table.iloc[:: 1 + len(table) // 4096]
        if len(sample) and (share := np.mean(self.failure_risk(sample) > _LIKELY_TO_FAIL)) >= 0.01:
            caution(f"{self.name}: {share:.0%} of {what} lie among runs that failed. Results there are extrapolated.")

    def warn_of_poor_outputs(self) -> None:
        for sentence in self.poor.values():
            caution(f"{self.name}: {sentence}. Do not rely on results that rest on it.")


type Solved = tuple[Mapping[str, float], Mapping[str, float]]  # a case, and its outputs


class RunByRun(Simulator):
    """A simulator that takes one run at a time, and so can be the subject of a campaign."""

    settable: tuple[str, ...]  # what a table's columns may set
    files: Sequence[Path] = ()  # that it reads
    wholly_known = False  # by its `identity`, so that no change to it can go unseen

    @abstractmethod
    def cases(self, table: pd.DataFrame) -> list[dict[str, float]]:
        """Return the inputs of each row, having checked them all."""

    @abstractmethod
    def solve(self, case: Mapping[str, float]) -> dict[str, float]: ...

    @property
    @abstractmethod
    def identity(self) -> dict[str, object]:
        """What its results depend on, besides the study and the case."""

    @property
    def study_text(self) -> str:
        """What its results depend on in the study."""
        return self.population.model_dump_json(exclude={"name"})

    def still_gives(self, runs: Sequence[Solved], earlier: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
        """Tell whether runs stand that were kept under another fingerprint. If all failed, nothing is at stake."""
        return not runs

    def campaign_timeout(self, timeout: float | None, here: bool) -> float | None:
        """Return the seconds after which the campaign must end a run, on this machine or on others."""
        return timeout

    def ready(self, here: bool) -> AbstractContextManager[object]:
        """Prepare for a campaign, on this machine or on others, and clear up after it."""
        return nullcontext()

    def __call__(self, table: Rows) -> pd.DataFrame:
        table = as_table(table)
        return pd.DataFrame([self.solve(case) for case in self.cases(table)], table.index, list(self.outputs))

    def _with(self, **fields: Any) -> Self:
        vars(other := copy(self)).update(fields)
        return other


@dataclass(frozen=True, eq=False, kw_only=True)
class Function(Simulator):
    """A user's function, from a table of inputs to a DataFrame, Series or array with a row for each row."""

    function: Callable[[pd.DataFrame], Any]
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    study: Study
    columns: tuple[str, ...]  # all that the function returns

    @classmethod
    def of(cls, function: Callable[[pd.DataFrame], Any], study: Study, named: Sequence[str]) -> Self:
        """Call it once to learn its outputs. Those that it does not name are `named`, or else y1, y2, …"""
        uncertain = study.uncertain
        answer = _answer(function, uncertain.at(np.full((2, len(uncertain.varied)), 0.5)))
        outputs = tuple(map(str, answer.columns))
        if answer.columns.equals(pd.RangeIndex(len(outputs))):
            outputs = tuple(named if len(named) == len(outputs) else (f"y{k + 1}" for k in range(len(outputs))))
        inputs = tuple(study.inputs)
        return cls(function=function, name=study.name, inputs=inputs, outputs=outputs, study=study, columns=outputs)

    def __call__(self, table: Rows) -> pd.DataFrame:
        table = as_table(table)
        answer = _answer(self.function, table.copy(deep=False))
        answer = answer.set_axis(list(self.columns), axis="columns").set_axis(table.index)[list(self.outputs)]
        if any(dtype.kind not in "fiub" for dtype in answer.dtypes):
            raise InputError("The function must return real numbers. Split a complex output into two columns.")
        return answer


def _answer(function: Callable[[pd.DataFrame], Any], table: pd.DataFrame) -> pd.DataFrame:
    answer = function(table)
    if np.ndim(answer) == 0 and not isinstance(answer, dict):
        raise InputError("The function must take a table of inputs, and return outputs for each of its rows.")
    if len(answer := pd.DataFrame(answer)) != len(table):
        raise InputError(f"The function returned {len(answer):,} rows for {len(table):,} rows of inputs.")
    return pd.DataFrame(answer)


def as_table(table: Rows) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, str | Path):
        with opened(table) as rows:
            return rows
    if all(isinstance(value, int | float) for value in table.values()):
        return pd.DataFrame(np.array([list(table.values())], float), columns=list(table))
    return pd.DataFrame(table)


def require_poolable(models: Sequence[Simulator]) -> None:
    """Refuse simulators whose outputs are not the same measurements."""
    require_one_instrument(
        [(f"'{model.name}'", model.instrument) for model in models],
        "A difference between them would be the instrument's, and not the tissue's. Give the studies the same one.",
    )
