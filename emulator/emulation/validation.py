"""Validating an emulator on fresh runs, or by leaving out each of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution, listed
from emulator.emulation.emulator import Emulator
from emulator.emulation.failures import without_failures
from emulator.emulation.loading import RunsSource, load_emulator, named_runs
from emulator.emulation.run_columns import require_own_runs
from emulator.emulation.scores import compared, scores
from emulator.simulation.simulator import Simulator
from emulator.spectra.instrument import instrument_of
from emulator.tables import opened
from emulator.tables.columns import numeric, respell


@dataclass(frozen=True)
class Validation:
    """`scores` has an output a row, and `predictions` an output and a run."""

    scores: pd.DataFrame
    predictions: pd.DataFrame


def validate(
    model: Simulator | str | Path,
    runs: RunsSource | None = None,
    *,
    extrapolate: bool = False,
    failed: Sequence[float] | None = None,
) -> Validation:
    """Compare every output that `runs` holds with its prediction. Without runs, leave out each training run."""
    if runs is None:
        emulator = load_emulator(model)  # type: ignore[arg-type]
        return Validation(emulator.validation, emulator.leave_one_out)
    model = model if isinstance(model, Simulator) else load_emulator(model)
    with opened(named_runs(runs)) as table:
        table = respell(table, [*model.inputs, *model.outputs])
        require_own_runs(table, instrument_of(table), model.instrument, model.study, f"'{model.name}'")
        if not (present := [output for output in model.outputs if output in table]):
            raise InputError(f"there is no column for any output of the emulator: {listed(model.outputs)}.")
        table, parts = without_failures(table, present, failed), []
        for output, summary, logged in _predictions(model.select(present), table, extrapolate):
            observed = numeric(table, [output], allow_blank=True)[:, 0]
            for what, values in {"missing": observed, "not predicted": summary[:, 0]}.items():
                if (lacking := ~np.isfinite(values)).any():
                    caution(f"{output} is {what}, and so left out, in rows {listed(table.index[lacking])}.")
            parts.append(compared(output, observed, summary, logged))
        predictions = pd.concat(parts, ignore_index=True)
        if predictions.empty:
            raise InputError("no run has a value for any output.")
    return Validation(scores(predictions), predictions)


def _predictions(model: Simulator, runs: pd.DataFrame, extrapolate: bool) -> Iterator[tuple[str, FloatArray, bool]]:
    """Yield each output's summary, and whether it is taken in logarithms. Only an emulator has an sd."""
    if not isinstance(model, Emulator):
        yield from ((str(name), np.outer(y, [1, 0, 1, 1]), False) for name, y in model(runs).items())
        return
    x, known = model.checked(runs, extrapolate), set(map(tuple, model.runs.to_numpy()))
    if seen := sum(tuple(row) in known for row in x):
        caution(f"{seen:,} of these {len(x):,} runs are at inputs that the emulator was trained on, which flatters it.")
    summaries = model.summaries(x)
    yield from ((name, summaries[:, k], model.is_logged(name)) for k, name in enumerate(model.outputs))
