"""From a table of runs, with the flaws that real ones have, to an emulator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.arrays import BoolArray, FloatArray, Names
from emulator.core.errors import InputError, caution, listed
from emulator.core.progress import Progress, quietly
from emulator.core.threads import in_processes
from emulator.emulation.emulator import SUFFIXES, Emulator
from emulator.emulation.loading import RunsSource, named_runs
from emulator.emulation.ranges import around_runs, from_study
from emulator.emulation.run_columns import choose_columns
from emulator.emulation.spectral import SpectralEmulator, closed_form
from emulator.gp.process import Process
from emulator.gp.scaling import Scaling
from emulator.simulation.design import is_fair
from emulator.spectra.instrument import instrument_of, meaning
from emulator.study.files import StudySource, load_study
from emulator.study.study import MANY_INPUTS, UNSTATED, Study
from emulator.tables import opened
from emulator.tables.columns import numeric

_LEAST_FALL = 0.03  # of the real part, below which fmid is too steep a function of the inputs to emulate


def train(
    runs: RunsSource,
    study: StudySource | None = None,
    *,
    inputs: Names = (),
    outputs: Names = (),
    exclude: Names = (),
    spectrum: bool = False,
    failed: Sequence[float] | None = None,
    quick: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> Emulator:
    """Fit an emulator to a table of runs, choosing transforms and a kernel for each output.

    A study names the inputs and their ranges, and the outputs. Without one, the outputs are `outputs` or else Z1, Z14
    and fmid, and the inputs are `inputs` or else the other numeric columns. `spectrum` adds the whole complex spectrum
    and the cell and follicle indices. `failed` lists the values that mark a failed run; by default they are looked for.
    `quick` tries two models in place of about twenty, in a fifth to a tenth of the time.
    """
    loaded = None if study is None else load_study(study)
    name = loaded.name if loaded else "emulator" if isinstance(runs, pd.DataFrame) else Path(runs).stem
    with opened(named_runs(runs)) as table:
        table, inputs, groups = choose_columns(table, loaded, inputs, outputs, exclude, spectrum, failed)
        fit = partial(fit_emulator, inputs=inputs, name=name, study=loaded, quick=quick, seed=seed, progress=progress)
        if loaded and _needs_closed_form(table, loaded, groups):
            model = _spectral(fit, table, loaded, [output for group in groups for output in group])
        else:
            model = fit(table, outputs=groups)
        recorded = None if loaded else instrument_of(table)
    # Runs of the tissue model were solved with every other scalar at its default.
    of_tissue = loaded.model if loaded else (recorded and recorded.layout) or {"x_cell_um", "d_ecs_um"} <= set(table)
    unstated = {name: value for name, value in UNSTATED.items() if of_tissue and name not in model.inputs}
    if not loaded:
        unstated = {name: value for name, value in unstated.items() if name not in table or table[name].isna().all()}
    return replace(model, fixed=unstated | model.fixed, recorded=recorded)


def _needs_closed_form(runs: pd.DataFrame, study: Study, groups: list[list[str]]) -> bool:
    real = study.instrument.columns("real") if study.instrument else []
    if not real or not set(real) <= set(runs):
        return False
    ends = numeric(runs, [real[0], real[-1]], allow_blank=True)
    nearly_flat = ["fmid"] in groups and bool((ends[:, 1] > (1 - _LEAST_FALL) * ends[:, 0]).any())
    return nearly_flat or len(study.uncertain.varied) > MANY_INPUTS


def _spectral(fit: Callable[..., Emulator], runs: pd.DataFrame, study: Study, outputs: list[str]) -> Emulator:
    assert study.instrument
    real, imaginary = (study.instrument.columns(quantity) for quantity in ("real", "imaginary"))
    groups = [real * bool({"fmid", *real} & set(outputs)), [name for name in imaginary if name in outputs]]
    groups = [*filter(None, groups), *([name] for name in outputs if name not in ("fmid", *real, *imaginary))]
    names, varied = [name for group in groups for name in group], list(study.uncertain.varied)
    x = numeric(runs, varied)
    for k, name in enumerate(varied):  # before the closed form meets a slip of units
        from_study(name, study.uncertain.varied[name], x[:, k], list(runs.index))
    sizes = closed_form(study, study.uncertain.fixed | dict(zip(varied, x.T[:, :, None], strict=True)), len(x), names)
    ratios = numeric(runs, names, allow_blank=True) / sizes
    model = fit(runs.assign(**dict(zip(names, ratios.T, strict=True))), outputs=groups)
    return replace(SpectralEmulator(**vars(model)), outputs=tuple(outputs))


def fit_emulator(
    runs: pd.DataFrame,
    inputs: Sequence[str],
    outputs: Sequence[Sequence[str]],
    *,
    name: str,
    study: Study | None = None,
    near_zero: bool = False,
    quick: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> Emulator:
    """Fit one process to each group of `outputs`. A failed run is left out of that group only."""
    names = [output for group in outputs for output in group]
    limits.require_at_most(len(inputs), limits.EMULATOR_INPUTS, "inputs", "Name those that matter with --input.")
    limits.require_at_most(len(names), limits.EMULATOR_OUTPUTS, "outputs")
    limits.require_at_most(len(runs), limits.TRAINING_RUNS, "training runs", "Train on a sample of them.")
    if clash := {name + suffix for name in names for suffix in SUFFIXES[1:]} & set(names):
        raise InputError(f"the output '{clash.pop()}' has the name of another output's interval. Rename it.")
    x, y = numeric(runs, inputs), numeric(runs, names, allow_blank=True)
    _require_enough(len(x), 0, "The table has")
    if (repeated := pd.DataFrame(np.hstack([x, y])).duplicated().to_numpy()).any():
        caution(f"Rows that repeat an earlier run exactly are counted once: {listed(runs.index[repeated])}.")
        runs, x, y = runs[~repeated], x[~repeated], y[~repeated]

    varies = np.ptp(x, axis=0) > 0
    fixed = {name: float(x[0, k]) for k, name in enumerate(inputs) if not varies[k]}
    if study:
        bounds = [
            from_study(name, study.uncertain.varied[name], x[:, k], list(runs.index)) for k, name in enumerate(inputs)
        ]
    else:
        bounds = [around_runs(values, near_zero) for values in x.T[varies]]
    for column, value in fixed.items():
        caution(f"{column} is {value:g} in every run, so the emulator holds for that value only.")
    inputs, x = [name for name in inputs if name not in fixed], x[:, varies]
    if not inputs:
        raise InputError("no input varies from run to run.")

    tasks = {}
    for group in outputs:
        values = y[:, [names.index(output) for output in group]]
        good = np.asarray(np.isfinite(values).all(axis=1))
        _require_enough(len(np.unique(x[good], axis=0)), len(inputs), f"{listed(group)} has")
        if not good.all():
            rows = listed(runs.index[~good])
            caution(f"{listed(group, 3)}: failed runs (blank, NaN or inf) are left out, in rows {rows}.")
        tasks[tuple(group)] = Task(x[good], values[good], is_fair(runs)[good])
    _note_collinear(inputs, x)
    return Emulator(
        name=name,
        inputs=tuple(inputs),
        outputs=tuple(names),
        bounds=np.transpose(bounds),
        fixed=study.uncertain.fixed if study else fixed,
        study=study,
        recorded=None,
        failed=x[lacking_outputs(y, names)],
        processes=fit_processes(tasks, np.transpose(bounds), name, study, seed, progress, quick),
    )


class Task(NamedTuple):
    """The runs of one process."""

    x: FloatArray
    y: FloatArray
    fair: BoolArray


def fit_processes(
    tasks: dict[tuple[str, ...], Task],
    bounds: FloatArray,
    name: str,
    study: Study | None,
    seed: int,
    progress: Progress,
    quick: bool = False,
) -> dict[tuple[str, ...], Process]:
    worth_processes = len(tasks) > 1 and sum(len(task.x) for task in tasks.values()) > (10_000 if quick else 500)
    jobs = [
        partial(_fit, group, task, bounds, bool(study and study.model), seed, quick) for group, task in tasks.items()
    ]
    fitted = in_processes(jobs) if worth_processes else (job() for job in jobs)
    return dict(zip(tasks, progress(fitted, len(tasks), f"Training {name}"), strict=True))


def _fit(group: Sequence[str], task: Task, bounds: FloatArray, of_tissue: bool, seed: int, quick: bool) -> Process:
    from emulator.gp.selection import fit_process  # GPy takes a second to import

    loggable = (bounds[0] > 0) & (task.x > 0).all(axis=0)
    signed = of_tissue and all(meaning(output) for output in group)  # and so must keep their sign
    try:
        return fit_process(task.x, task.y, loggable, task.fair, seed, signed=signed, quick=quick)
    except ValueError:
        raise InputError(f"No Gaussian process fits {listed(group)}. Check its runs for wild values.") from None


def lacking_outputs(y: FloatArray, names: Sequence[str]) -> BoolArray:
    """Mark the runs that failed for some output. A flat spectrum has no fmid, and that is no failure."""
    return np.asarray((~np.isfinite(y) & [not name.endswith("fmid") for name in names]).any(axis=1))


def fewest_runs(inputs: int) -> int:
    return max(5, inputs + 3)


def _require_enough(runs: int, inputs: int, subject: str) -> None:
    if runs < (needed := fewest_runs(inputs)):
        raise InputError(f"{subject} {runs} usable runs, and needs at least {needed}. Ten for each input is usual.")


def _note_collinear(inputs: list[str], x: FloatArray) -> None:
    """Name inputs that others determine, as a sum or as a product of powers. Predictions hold; attributions do not."""
    for logged in (False, True):
        _, sizes, directions = np.linalg.svd(Scaling.of(x, logged).forward(x), full_matrices=False)
        if tied := [
            inputs[k] for k in np.flatnonzero((np.abs(directions[sizes < 1e-4 * sizes[0]]) > 0.01).any(axis=0))
        ]:
            caution(
                f"The inputs {listed(tied)} are collinear, so their effects cannot be told apart, and predictions hold "
                "only where they keep that relation. Leave one out with --exclude."
            )
            return
