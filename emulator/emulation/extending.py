"""Training an emulator again, with more runs. It holds its own, so the first table is not needed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.errors import InputError, caution, listed
from emulator.core.progress import Progress, quietly
from emulator.emulation.emulator import Emulator
from emulator.emulation.failures import without_failures
from emulator.emulation.loading import EmulatorSource, RunsSource, load_emulator
from emulator.emulation.run_columns import require_own_runs
from emulator.emulation.training import Task, fit_processes, lacking_outputs
from emulator.spectra.instrument import instrument_of
from emulator.tables import opened
from emulator.tables.columns import numeric, respell

_ASTRAY = 30  # sds. A first emulator may be too sure by a factor of a few, but not by this


def add_runs(
    model: EmulatorSource,
    runs: RunsSource | Sequence[RunsSource],
    *,
    failed: Sequence[float] | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> Emulator:
    """Return the emulator, trained on its own runs and those of some tables. An output that they lack stays as it was.

    The new runs count as adaptive, so they do not enter its validation.
    """
    model, tasks = load_emulator(model), dict[tuple[str, ...], Task]()
    failures = [model.failed]
    for source in [runs] if isinstance(runs, RunsSource) else runs:
        with opened(source) as table:
            table = respell(table, [*model.inputs, *model.outputs])
            require_own_runs(table, instrument_of(table), model.instrument, model.study, f"'{model.name}'")
            if not (groups := [group for group in model.processes if set(group) <= set(table)]):
                raise InputError(f"there is no column for the emulator's outputs: {listed(model.outputs)}.")
            table = without_failures(table, names := [name for group in groups for name in group], failed)
            failures.append(model.checked(table)[lacking_outputs(numeric(table, names, allow_blank=True), names)])
            for group in groups:
                process = model.processes[group]
                tasks[group] = _extended(
                    tasks.get(group, Task(process.x, process.y, process.fair)), model, group, table
                )
    if stale := [name for group in model.processes if group not in tasks for name in group if name in model.outputs]:
        caution(f"The new runs lack {listed(stale)}, which stay as they were.")
    fitted = fit_processes(tasks, model.bounds, model.name, model.study, seed, progress)
    return replace(model, processes=model.processes | fitted, failed=np.unique(np.vstack(failures), axis=0))


def _extended(task: Task, model: Emulator, group: tuple[str, ...], table: pd.DataFrame) -> Task:
    x, process = model.checked(table), model.processes[group]
    y = numeric(table, group, allow_blank=True) / model.sizes(x, group)
    if not (good := np.asarray(np.isfinite(y).all(axis=1))).any():
        raise InputError(f"every run failed to give {listed(group, 3)}. Mend the simulator there, and run them again.")
    if not good.all():
        caution(f"{listed(group, 3)}: failed runs are left out, in rows {listed(table.index[~good])}.")
    known = set(map(tuple, task.x))
    if not (good := good & [tuple(row) not in known for row in x]).any():
        raise InputError(f"no run of {listed(group, 3)} is new to the emulator.")
    x, y = x[good], y[good]
    mean, sd = process.mean_and_sd(x)
    misses = np.abs(process.y_scaling.forward(y) - mean)  # in the spread of the earlier runs
    if (np.median(misses / (_ASTRAY * sd + 0.1), axis=0) > 1).any():
        raise InputError(
            f"most runs of {listed(group, 3)} are over {_ASTRAY} sds from the emulator's prediction. Check their "
            "units, and that the simulator is the same."
        )
    limits.require_at_most(len(task.x) + len(x), limits.TRAINING_RUNS, "training runs")
    return Task(np.vstack([task.x, x]), np.vstack([task.y, y]), np.r_[task.fair, np.zeros(len(x), bool)])
