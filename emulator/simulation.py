"""A campaign of the finite-element solver: a study's design, or a table of inputs, in; a table of runs out."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from emulator import limits
from emulator.campaign import Journal, Run, open_journal, run_campaign
from emulator.columns import keep_observed, respell
from emulator.design import hypercube
from emulator.errors import InputError
from emulator.files import protect_inputs
from emulator.solver import Solver
from emulator.studies import Study, load_study
from emulator.tables import check_writable, naming, read_table, write_table

Progress = Callable[[Iterable[Run], int, str], Iterator[Run]]


def simulate(
    study: Study | str | Path,
    runs: int | None = None,
    *,
    inputs: pd.DataFrame | str | Path | None = None,
    seed: int = 0,
    resolution: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Solve a study at `runs` points of a Latin hypercube, or at each row of `inputs`, and return a run a row.

    The columns are the inputs, the outputs and, only if some run failed, `error`, which gives the cause.

    The work is shared among `jobs` processes (by default one a core), or on the Dask cluster at `scheduler`; the
    result is the same. With `out`, each run is kept as it finishes and the table is written there, and the same call
    takes up where an earlier one stopped. Any other file there is replaced only with `overwrite`.
    """
    if (runs is None) == (inputs is None):
        raise InputError("Give either a number of runs (--runs) or a table of inputs (--inputs).")
    if out is not None:
        protect_inputs([path for path in (study, inputs) if isinstance(path, str | Path)], [Path(out)])
    study = load_study(study)
    solver = Solver(study, resolution)
    if runs is not None:
        limits.require_at_most(runs, limits.RUNS, "runs")
        inputs = hypercube(study, runs, seed)
    assert inputs is not None
    table, cases = _checked(solver, inputs)

    def complete(journal: Journal | None) -> pd.DataFrame:
        outputs = np.full((len(cases), len(solver.outputs)), np.nan)
        causes: list[str | None] = [None] * len(cases)
        waiting = dict(enumerate(cases))
        for run in journal.runs() if journal else ():
            outputs[run.id] = [run.outputs[name] for name in solver.outputs]
            waiting.pop(run.id, None)
        with closing(run_campaign(solver.solve, waiting, jobs=jobs, scheduler=scheduler)) as campaign:
            for run in progress(campaign, len(waiting), f"Solving {study.name}") if progress else campaign:
                if journal:
                    journal.keep(run)
                causes[run.id] = run.cause
                if run.cause is None:
                    outputs[run.id] = [run.outputs[name] for name in solver.outputs]
        result = pd.concat([table, pd.DataFrame(outputs, table.index, list(solver.outputs))], axis="columns")
        return result.assign(error=pd.array(causes, dtype="str")) if any(causes) else result

    if out is None:
        return complete(None)
    check_writable(out, len(table))
    fingerprint = {
        "study": _digest(study.model_dump_json()),
        "resolution": resolution,
        "inputs (runs, seed or table)": _digest(table.to_csv(index=False, lineterminator="\n")),
        "version of the solver": _solver_digest(),
    }
    with open_journal(out, fingerprint, overwrite=overwrite) as journal:
        result = complete(journal)
        with journal.publish() as path:
            write_table(result, path)
    return result


def _checked(solver: Solver, inputs: pd.DataFrame | str | Path) -> tuple[pd.DataFrame, list[dict[str, float]]]:
    """Return the table as it will start the result, and its rows as the solver's cases."""
    if not isinstance(inputs, pd.DataFrame):
        with naming(inputs):
            return _checked(solver, read_table(inputs))
    limits.require_at_most(len(inputs), limits.RUNS, "runs")
    table = keep_observed(respell(inputs, solver.scalars), [*solver.outputs, "error"])
    _refuse_near_misses(list(table.columns), solver.scalars)
    return table, solver.cases(table)


def _refuse_near_misses(columns: list[str], scalars: list[str]) -> None:
    """A misspelt input would pass through, and the runs would silently take the default in its place."""
    unset = [name for name in scalars if name not in columns]
    without_unit = {re.sub(r"_[mun]m$", "", name): name for name in unset}
    for column in columns:
        word = "_".join(re.findall(r"[^\W_]+", str(column).casefold()))
        meant = without_unit.get(word) or next(iter(get_close_matches(word, unset, cutoff=0.85)), None)
        if meant and column not in scalars:
            raise InputError(
                f"column '{column}' is not an input. Did you mean '{meant}'? If not, give it a more distinct name."
            )


def _solver_digest() -> str:
    """Identify the solver by its source, since a version number does not change when a user edits the physics."""
    package = Path(__file__).parent
    sources = [package / "solver.py", package / "dispersion.py", *sorted((package / "tissue").glob("*.py"))]
    return _digest("".join(source.read_text(encoding="utf-8") for source in sources))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
