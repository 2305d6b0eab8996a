"""Validating an emulator on fresh runs, or by leaving out each of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emulator.columns import numeric, respell
from emulator.errors import InputError, caution, listed
from emulator.failures import without_failures
from emulator.gp.emulator import Emulator
from emulator.gp.scores import compared, scores
from emulator.threads import by_blocks


@dataclass(frozen=True)
class Validation:
    """`scores` has an output a row, and `predictions` an output and a run."""

    scores: pd.DataFrame
    predictions: pd.DataFrame


def validate(
    model: Emulator,
    runs: pd.DataFrame | None = None,
    *,
    extrapolate: bool = False,
    failed: Sequence[float] | None = None,
) -> Validation:
    """Compare every output that `runs` holds with its prediction. Without runs, leave out each training run."""
    if runs is None:
        return Validation(model.validation, model.leave_one_out)
    runs = respell(runs, [*model.inputs, *model.outputs])
    if model.study:
        model.study.require_frequencies(runs)
    if not (present := [output for output in model.outputs if output in runs]):
        raise InputError(f"there is no column for any output of the emulator: {listed(model.outputs)}.")
    runs = without_failures(runs, present, failed)
    x, parts = model.checked(runs, extrapolate), {}
    known = set(map(tuple, model.runs.to_numpy()))
    if seen := sum(tuple(row) in known for row in x):
        caution(f"{seen:,} of these {len(x):,} runs are at inputs that the emulator was trained on, which flatters it.")
    for process in model.select(*present).processes:
        mean, sd = by_blocks(process.mean, x), by_blocks(process.sd, x)
        for k, output in enumerate(process.outputs):
            if output in present:
                observed = numeric(runs, [output], allow_blank=True)[:, 0]
                if not (good := np.isfinite(observed)).all():
                    caution(f"{output} is missing, and so left out, in rows {listed(runs.index[~good])}.")
                parts[output] = compared(
                    output, observed[good], mean[good, k], sd[good, k], process.y_scaling.column(k)
                )
    predictions = pd.concat([parts[output] for output in present], ignore_index=True)
    if predictions.empty:
        raise InputError("no run has a value for any output.")
    return Validation(scores(predictions), predictions)
