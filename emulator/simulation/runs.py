"""A campaign of the solver or of a user's simulator: a design or a table of inputs in, and a table of runs out."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from emulator.campaign import Journal, Run, open_journal, run_campaign
from emulator.core import limits
from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution, listed
from emulator.core.files import protect_inputs
from emulator.core.progress import Progress, quietly
from emulator.simulation.design import hypercube
from emulator.simulation.own import Command, RunFunction
from emulator.simulation.simulator import RunByRun
from emulator.simulation.solver import Solver
from emulator.spectra.dispersion import NO_DISPERSION
from emulator.spectra.instrument import COLUMN, PROBE_SCALARS, Instrument, recording
from emulator.study.distributions import Uniform
from emulator.study.files import load_study
from emulator.study.study import Study
from emulator.tables import check_writable, opened, write_table
from emulator.tables.columns import keep_observed, numeric, refuse_near_misses, respell

_INPUTS = "inputs (runs, seed or table)"


def simulate(
    study: Study | str | Path,
    runs: int | None = None,
    *,
    inputs: pd.DataFrame | str | Path | None = None,
    seed: int = 0,
    resolution: int = 1,
    command: str | Sequence[str] | None = None,
    function: Callable[[Any], Any] | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> pd.DataFrame:
    """Solve a study at `runs` points of a Latin hypercube, or at each row of `inputs`, and return a run a row.

    The columns are the inputs, the outputs, `instrument` and, only if some run failed, `error`, which gives the cause.
    In place of the solver, each run can go to a `command` (see `Command`), or to a `function` from its inputs, as a
    Series, to its outputs. A run fails after `timeout` seconds.

    The work is shared among `jobs` processes (by default one a core), or on the Dask cluster at `scheduler`; the
    result is the same. With `out`, each run is kept as it finishes and the table is written there, and the same call
    takes up where an earlier one stopped. Any other file there is replaced only with `overwrite`.
    """
    if (runs is None) == (inputs is None):
        raise InputError("Give either a number of runs (--runs) or a table of inputs (--inputs).")
    if isinstance(runs, pd.DataFrame | str | Path):
        raise InputError("`runs` is a number. Give a table as `inputs=`.")
    if out is not None:
        protect_inputs([study, inputs], [Path(out)])
    simulator = campaign_simulator(study := load_study(study), resolution, command, function, timeout)
    if runs is not None:
        limits.require_at_most(runs, limits.RUNS, "runs")
        inputs = hypercube(study, runs, seed)
    assert inputs is not None
    return run_rows(
        simulator,
        inputs,
        timeout=timeout,
        jobs=jobs,
        scheduler=scheduler,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )


def run_rows(
    simulator: RunByRun,
    inputs: pd.DataFrame | str | Path,
    *,
    timeout: float | None,
    jobs: int | None,
    scheduler: str | None,
    out: str | Path | None,
    overwrite: bool,
    progress: Progress,
) -> pd.DataFrame:
    study, (table, cases) = simulator.population, _checked(simulator, inputs)
    protect_inputs(simulator.files, [Path(out)] if out else [])
    timeout = simulator.campaign_timeout(timeout, here=scheduler is None)
    run_all = partial(run_campaign, simulator.solve, jobs=jobs, scheduler=scheduler, timeout=timeout)

    def complete(journal: Journal | None) -> pd.DataFrame:
        results, waiting = _Results(simulator.outputs, len(cases)), dict(enumerate(cases))
        for run in journal.runs() if journal else ():
            results.add(run)
            waiting.pop(run.id, None)
        if len(waiting) < len(cases) and not simulator.wholly_known:
            caution(f"Runs taken from the journal of {out}, and not made again: {len(cases) - len(waiting):,}.")
        with simulator.ready(here=scheduler is None), closing(run_all(waiting)) as campaign:
            for run in progress(campaign, len(waiting), f"Solving {study.name}"):
                if journal:
                    journal.keep(run)
                results.add(run)
        result = results.beside(table)
        blank = result.loc[[not cause for cause in results.causes], list(simulator.outputs)].isna().sum()
        if counts := [f"{name} ({count:,})" for name, count in blank.items() if count and not study.model]:
            caution(f"Outputs that are blank in runs which did not fail: {listed(counts)}.")
        result = _of_tissue(result, study, table) if study.model else result
        return result.assign(error=pd.array(results.causes, dtype="str")) if any(results.causes) else result

    if out is None:
        return complete(None)
    check_writable(out, len(table))
    fingerprint = {
        "study": _digest(simulator.study_text),
        _INPUTS: _digest(table.to_csv(index=False, lineterminator="\n")),
    } | simulator.identity

    def still_holds(earlier: Mapping[str, object], kept: Iterator[Run]) -> bool:
        if (runs := list(islice(kept, 1000))) and earlier.get(_INPUTS) != fingerprint[_INPUTS]:
            return False
        return simulator.still_gives([(cases[run.id], run.outputs) for run in runs], earlier, fingerprint)

    with open_journal(out, fingerprint, overwrite=overwrite, still_holds=still_holds) as journal:
        result = complete(journal)
        with journal.publish() as path:
            write_table(result, path)
    return result


def campaign_simulator(
    study: Study,
    resolution: int,
    command: str | Sequence[str] | None,
    function: Callable[[Any], Any] | None,
    timeout: float | None,
) -> RunByRun:
    if timeout is not None and not 0 < timeout < np.inf:
        raise InputError(f"The timeout must be a number of seconds above 0, not {timeout}.")
    if (command is not None) + (function is not None) + (resolution != 1) > 1:
        raise InputError("Give only one of a command, a function and the solver's resolution.")
    if command is not None:
        return Command(study, command, timeout)
    return Solver(study, resolution) if function is None else RunFunction(study, function)


class _Results:
    """The outputs of a campaign as columns, filled in as its runs come."""

    def __init__(self, outputs: Sequence[str], runs: int) -> None:
        self.outputs, self.causes = outputs, list[str | None]([None] * runs)
        self.columns = defaultdict[str, FloatArray](lambda: np.full(runs, np.nan))

    def add(self, run: Run) -> None:
        self.causes[run.id] = run.cause
        for name, value in run.outputs.items():
            self.columns[name][run.id] = value

    def beside(self, table: pd.DataFrame) -> pd.DataFrame:
        names = [*self.outputs, *sorted(set(self.columns) - set(self.outputs), key=_by_number)]
        result = pd.DataFrame({name: self.columns[name] for name in names}, table.index)
        return pd.concat([table, keep_observed(result, {*table.columns, "error"})], axis="columns")


def _by_number(name: str) -> tuple[str, int, str]:
    return name.rstrip("0123456789"), len(name), name


def _checked(simulator: RunByRun, inputs: pd.DataFrame | str | Path) -> tuple[pd.DataFrame, list[dict[str, float]]]:
    """Return the table as it will start the result, and its rows as the simulator's cases."""
    with opened(inputs) as table:
        limits.require_at_most(len(table), limits.RUNS, "runs")
        table = keep_observed(respell(table, simulator.settable), [*simulator.outputs, COLUMN, "materials", "error"])
        refuse_near_misses(table, simulator.settable)
        return table, simulator.cases(table)


def _of_tissue(result: pd.DataFrame, study: Study, table: pd.DataFrame) -> pd.DataFrame:
    result = recording(result, _instrument(study, table))
    result = result.assign(materials=study.material_text) if study.material_text else result
    if (flat := result["fmid"].isna() & result["Z1"].notna()).any():
        caution(f"{flat.sum():,} of the {len(result):,} spectra have no dispersion in this band, and so no fmid.")
        result = keep_observed(result, ["note"]).assign(note=np.where(flat, NO_DISPERSION, ""))
    return result


def _instrument(study: Study, table: pd.DataFrame) -> Instrument | None:
    """Return the study's instrument, with the sizes that the rows give it where the study fixes others."""
    for name in (name for name in PROBE_SCALARS.values() if name in table and name in study.uncertain.fixed):
        sizes = np.nan_to_num(numeric(table, [name], allow_blank=True), nan=study.uncertain.fixed[name])
        low, high = float(sizes.min()), float(sizes.max())
        if not low == high == study.uncertain.fixed[name]:
            study = study.with_inputs(**{name: Uniform(low=low, high=high) if low < high else low})
    return study.instrument


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
