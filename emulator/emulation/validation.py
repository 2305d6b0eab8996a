"""Validating an emulator on fresh runs, or by leaving out each of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution, listed
from emulator.core.threads import by_blocks
from emulator.emulation.emulator import Emulator
from emulator.emulation.failures import without_failures
from emulator.emulation.loading import RunsSource, load_emulator, named_runs
from emulator.emulation.run_columns import require_own_runs
from emulator.emulation.scores import compared, scores
from emulator.gp.scaling import Scaling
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
        require_own_runs(table, instrument_of(table), model.instrument, f"'{model.name}'")
        if not (present := [output for output in model.outputs if output in table]):
            raise InputError(f"there is no column for any output of the emulator: {listed(model.outputs)}.")
        table, parts = without_failures(table, present, failed), {}
        for output, (mean, sd, scaling) in _predictions(model.select(present), table, extrapolate):
            observed = numeric(table, [output], allow_blank=True)[:, 0]
            if not (good := np.isfinite(observed)).all():
                caution(f"{output} is missing, and so left out, in rows {listed(table.index[~good])}.")
            parts[output] = compared(output, observed[good], mean[good], sd[good], scaling)
        predictions = pd.concat([parts[output] for output in present], ignore_index=True)
        if predictions.empty:
            raise InputError("no run has a value for any output.")
    return Validation(scores(predictions), predictions)


def _predictions(
    model: Simulator, runs: pd.DataFrame, extrapolate: bool
) -> Iterator[tuple[str, tuple[FloatArray, FloatArray, Scaling]]]:
    """Yield each output's standardised mean and sd. Only an emulator has an sd."""
    if not isinstance(model, Emulator):
        plain = Scaling(np.zeros(1), np.zeros(1), np.ones(1))
        yield from ((str(name), (y.to_numpy(), np.zeros(len(y)), plain)) for name, y in model(runs).items())
        return
    x, known = model.checked(runs, extrapolate), set(map(tuple, model.runs.to_numpy()))
    if seen := sum(tuple(row) in known for row in x):
        caution(f"{seen:,} of these {len(x):,} runs are at inputs that the emulator was trained on, which flatters it.")
    for outputs, process in model.processes.items():
        mean, sd = by_blocks(process.mean, x), by_blocks(process.sd, x)
        for k in (k for k, name in enumerate(outputs) if name in model.outputs):
            yield outputs[k], (mean[:, k], sd[:, k], process.y_scaling.column(k))
