"""Training an emulator again, with more runs. It holds its own, so the first table is not needed."""

from dataclasses import replace

import numpy as np

from emulator.core import limits
from emulator.core.errors import InputError, caution, listed
from emulator.core.progress import Progress, quietly
from emulator.emulation.emulator import Emulator
from emulator.emulation.failures import without_failures
from emulator.emulation.loading import EmulatorSource, RunsSource, load_emulator
from emulator.emulation.run_columns import require_own_runs
from emulator.emulation.training import Task, fit_processes
from emulator.spectra.instrument import instrument_of
from emulator.tables import opened
from emulator.tables.columns import numeric, respell


def add_runs(model: EmulatorSource, runs: RunsSource, *, seed: int = 0, progress: Progress = quietly) -> Emulator:
    """Return the emulator, trained on its own runs and these. An output that the table lacks stays as it was.

    The new runs count as adaptive, so they do not enter its validation.
    """
    model = load_emulator(model)
    with opened(runs) as table:
        table = respell(table, [*model.inputs, *model.outputs])
        require_own_runs(table, instrument_of(table), model.instrument, model.study, f"'{model.name}'")
        if not (groups := [group for group in model.processes if set(group) <= set(table)]):
            raise InputError(f"there is no column for the emulator's outputs: {listed(model.outputs)}.")
        table = without_failures(table, [name for group in groups for name in group])
        x, tasks = model.checked(table), {}
        for group in groups:
            process, y = model.processes[group], numeric(table, group, allow_blank=True) / model.sizes(x, group)
            if not (good := np.asarray(np.isfinite(y).all(axis=1))).all():
                caution(f"{listed(group, 3)}: failed runs are left out, in rows {listed(table.index[~good])}.")
            known = set(map(tuple, process.x))
            if not (good := good & [tuple(row) not in known for row in x]).any():
                raise InputError(f"no run of {listed(group, 3)} is new to the emulator.")
            limits.require_at_most(len(process.x) + good.sum(), limits.TRAINING_RUNS, "training runs")
            fair = np.r_[process.fair, np.zeros(good.sum(), bool)]
            tasks[group] = Task(np.vstack([process.x, x[good]]), np.vstack([process.y, y[good]]), fair)
    if stale := [name for group in model.processes if group not in groups for name in group if name in model.outputs]:
        caution(f"The new runs lack {listed(stale)}, which stay as they were.")
    fitted = fit_processes(tasks, model.bounds, model.name, model.study, seed, progress)
    return replace(model, processes=model.processes | fitted)
