"""An emulator: named inputs in, named outputs out, with their uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution, listed
from emulator.core.threads import by_blocks, one_blas_thread
from emulator.emulation.coverage import covered_study
from emulator.emulation.ranges import first_change
from emulator.emulation.risk import FailureRisk
from emulator.emulation.scores import compared, scores
from emulator.gp.process import Process
from emulator.gp.thinning import thinned
from emulator.simulation.simulator import Rows, Simulator, as_table
from emulator.spectra.dispersion import NO_DISPERSION
from emulator.spectra.instrument import COLUMN, Instrument, instrument_of, recording
from emulator.study.files import Change
from emulator.study.study import Study
from emulator.tables.columns import keep_observed, numeric, refuse_near_misses, respell

SUFFIXES = ("", "_sd", "_low", "_high")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Emulator(Simulator):
    """Gaussian processes that stand in for a simulator. `train` makes one, and `load_emulator` reads one.

    `bounds` holds the lowest and the highest value that each input may take. `fixed` holds the scalars that had one
    value in every run, and which a table therefore cannot change; NaN is a part that its tissue does not have.
    """

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    bounds: FloatArray
    fixed: dict[str, float]
    study: Study | None
    recorded: Instrument | None  # by its runs, for want of a study
    processes: dict[tuple[str, ...], Process]  # by their outputs
    failed: FloatArray  # the inputs of the runs that failed, for any output
    may_lack_fmid = False

    def __repr__(self) -> str:
        return f"<Emulator '{self.name}': {', '.join(self.inputs)} → {', '.join(self.outputs)}>"

    def __call__(self, table: Rows, *, extrapolate: bool = False) -> pd.DataFrame:
        """Return the predicted outputs alone, for a table or for one point as a mapping."""
        table = as_table(table)
        return pd.DataFrame(self.means(self.checked(table, extrapolate)), table.index, self._columns, copy=False)

    def predict(self, table: Rows, *, extrapolate: bool = False) -> pd.DataFrame:
        """Return the rows with `Y, Y_sd, Y_low, Y_high` (95%) for each output Y. A Y they had becomes `Y_observed`."""
        table = respell(as_table(table), [*self.inputs, *self.outputs, *self.fixed])
        x = self.checked(table, extrapolate)
        refuse_near_misses(table, [*self.inputs, *self.fixed] if self.study and self.study.model else [])
        self.warn_of_poor_outputs()
        if len(self.failed):
            self.warn_of_failures(table, "the rows")
        values = self.summaries(x)
        names = [output + suffix for output in self.outputs for suffix in SUFFIXES]
        predicted = pd.DataFrame(values.reshape(len(x), len(names)), table.index, names, copy=False)
        if "fmid" in self.outputs and (flat := np.isnan(values[:, self.outputs.index("fmid"), 0])).any():
            caution(f"{NO_DISPERSION}, and so no fmid, in rows {listed(table.index[flat])}.".capitalize())
        theirs = instrument_of(table) if COLUMN in table else None
        if theirs and self.instrument and not theirs.agrees_with(self.instrument.apart_from(self.inputs)):
            caution(f"The table's instrument is '{theirs}', but the predictions are for '{self.instrument}'.")
            names, predicted = [*names, COLUMN], recording(predicted, self.instrument)
        return pd.concat([keep_observed(table, names), predicted], axis="columns")

    def means(self, x: FloatArray) -> FloatArray:
        """Predict from an array in the order of `inputs`, with no checks. A logged output gets its median."""
        processes = self.processes.values()
        return by_blocks(lambda x: self._gather(x, [p.y_scaling.backward(p.mean(x)) for p in processes]), x)

    def summaries(self, x: FloatArray) -> FloatArray:
        processes = self.processes.values()
        return by_blocks(lambda x: self._gather(x, [p.summary(x) for p in processes], True), x)

    def sizes(self, x: FloatArray, outputs: Sequence[str]) -> FloatArray:
        """Return what its processes' values are multiplied by, rows × outputs."""
        return np.ones((len(x), len(outputs)))

    def failure_risk(self, table: pd.DataFrame) -> FloatArray:
        return self._risk(numeric(table, self.inputs)) if len(self.failed) else super().failure_risk(table)

    def warn_of_poor_outputs(self) -> None:
        super().warn_of_poor_outputs()
        if len(self.failed) > 0.1 * len(self.runs):
            caution(
                f"{self.name}: {len(self.failed):,} training runs failed. Where they did, results are extrapolated."
            )

    def is_logged(self, output: str) -> bool:
        return next((bool(p.y_scaling.sign[n.index(output)]) for n, p in self.processes.items() if output in n), True)

    def draws(self, count: int, seed: int = 0) -> Callable[[Rows], FloatArray]:
        """Return `count` simulators that the runs cannot rule out, as one function to rows × outputs × draws."""
        with one_blas_thread():
            samplers = [
                (p, p.sampler(count, np.random.default_rng([seed, *outputs[0].encode()])))
                for outputs, p in self.processes.items()
            ]

        def block(x: FloatArray) -> FloatArray:
            return self._gather(x, [p.y_scaling.backward(sample(x)).mT for p, sample in samplers])

        return lambda table: by_blocks(block, self.checked(as_table(table)), 256)

    def thinned(self, tolerance: float = 0.0) -> Self:
        @cache
        def draw(count: int) -> FloatArray:
            return self.checked(self.population.uncertain.sample(count, np.random.default_rng(0)))

        whole = "fmid" in self.outputs and ("fmid",) not in self.processes  # it then needs its spectrum to be exact
        with one_blas_thread():
            thin = {
                names: thinned(p, draw, partial(self.sizes, outputs=names), 0 if whole and names[1:] else tolerance)
                for names, p in self.processes.items()
            }
        return replace(self, processes=thin)

    def draw(self, seed: int = 0) -> Draw:
        """Return one posterior draw, which stands wherever the emulator does."""
        return Draw(model=self, seed=seed, name=self.name, inputs=self.inputs, outputs=self.outputs, study=self.study)

    def under(self, study: Change | None = None, *, assume_independent: bool = False) -> Self:
        """Return it with other distributions, which must lie within its trained range."""
        chosen = covered_study(self, study, assume_independent)
        return self if chosen is self.study else replace(self, study=chosen)

    def _with(self, **fields: Any) -> Self:
        """Keep only the processes of the outputs that are left, so that it costs only what they cost."""
        kept = {outputs: p for outputs, p in self.processes.items() if set(outputs) & set(fields["outputs"])}
        return replace(self, processes=kept, **fields)

    @property
    def instrument(self) -> Instrument | None:
        return (self.study.instrument if self.study else None) or self.recorded

    @property
    def runs(self) -> pd.DataFrame:
        """The inputs that it was trained at."""
        return pd.DataFrame(max((p.x for p in self.processes.values()), key=len), columns=list(self.inputs))

    @property
    def leave_one_out(self) -> pd.DataFrame:
        """Each training run, but for adaptive ones, beside its prediction from the others."""
        found = {name: rows for each in self.processes.items() for name, rows in self._held_out(*each).items()}
        return pd.concat([found[output] for output in self.outputs], ignore_index=True)

    @cached_property
    def validation(self) -> pd.DataFrame:
        """Leave-one-out `rmse, relative_rmse, q2, coverage` and `note`, an output a row."""
        return scores(self.leave_one_out)

    def checked(self, table: pd.DataFrame, extrapolate: bool = False) -> FloatArray:
        """Return a table's inputs as an array, refusing values that the runs say nothing about."""
        x = numeric(table, self.inputs)
        low, high = self.bounds
        if extrapolate:
            logged = np.any([m.x_scaling.sign for p in self.processes.values() for m in p.members], axis=0)
            wrong, fault = logged & (x <= 0), "must be above 0, as the emulator takes its logarithm"
        else:
            slack = 1e-9 * (high - low)
            wrong = (x < low - slack) | (x > high + slack)
            fault = "is outside the trained range, {:g} to {:g}. Check its units. `predict` can --extrapolate"
        if wrong.any():
            row, k = np.argwhere(wrong)[0].tolist()
            fault = fault.format(low[k], high[k])
            raise InputError(f"row {table.index[row]}, column '{self.inputs[k]}': {x[row, k]:g} {fault}.")
        if self.fixed and table.shape[1] > len(self.inputs):
            change = first_change(respell(table, [*self.inputs, *self.fixed]), self.fixed)
            if change:
                raise InputError(f"{change} in the emulator '{self.name}'. Use one in which it varies.")
        return x

    @cached_property
    def _risk(self) -> FailureRisk:
        return FailureRisk(self.failed, self.runs.to_numpy())

    @cached_property
    def _columns(self) -> pd.Index:
        return pd.Index(self.outputs)

    @cached_property
    def _modelled(self) -> list[str]:
        return [name for outputs in self.processes for name in outputs]

    @cached_property
    def _order(self) -> list[int]:
        return [self._modelled.index(name) for name in self.outputs]

    def _gather(self, x: FloatArray, by_process: list[FloatArray], sds: bool = False) -> FloatArray:
        """Turn the processes' values at x, or with `sds` their summaries, into those of the outputs."""
        return np.concatenate(by_process, axis=1).take(self._order, axis=1)

    def _held_out(self, outputs: tuple[str, ...], process: Process) -> dict[str, pd.DataFrame]:
        observed, summary = process.y[process.fair], process.held_out_summary
        wanted = ((k, name) for k, name in enumerate(outputs) if name in self.outputs)
        return {name: compared(name, observed[:, k], summary[:, k], self.is_logged(name)) for k, name in wanted}


@dataclass(frozen=True, eq=False, kw_only=True)
class Draw(Simulator):
    """One simulator that an emulator's runs cannot rule out."""

    model: Emulator
    seed: int
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    study: Study | None

    def __call__(self, table: Rows) -> pd.DataFrame:
        table = as_table(table)
        return pd.DataFrame(self._values(table)[:, :, 0], table.index, list(self.outputs))

    def under(self, study: Change | None = None, *, assume_independent: bool = False) -> Self:
        model = self.model.under(study, assume_independent=assume_independent)
        return replace(self, model=model, study=model.study)

    @property
    def instrument(self) -> Instrument | None:
        return self.model.instrument

    @cached_property
    def _values(self) -> Callable[[Rows], FloatArray]:
        return self.model.select(self.outputs).draws(1, self.seed)
