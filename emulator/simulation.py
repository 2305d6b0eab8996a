"""A campaign of the finite-element solver: a study's design, or a table of inputs, in; a table of runs out."""

import hashlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from emulator import limits
from emulator.campaign import Journal, open_journal, run_campaign
from emulator.columns import keep_observed, refuse_near_misses, respell
from emulator.design import hypercube
from emulator.errors import InputError, caution
from emulator.files import protect_inputs
from emulator.progress import Progress, quietly
from emulator.solver import Solver
from emulator.studies import Study, load_study
from emulator.tables import check_writable, opened, write_table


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
    progress: Progress = quietly,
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
            for run in progress(campaign, len(waiting), f"Solving {study.name}"):
                if journal:
                    journal.keep(run)
                causes[run.id] = run.cause
                if run.cause is None:
                    outputs[run.id] = [run.outputs[name] for name in solver.outputs]
        result = pd.concat([table, pd.DataFrame(outputs, table.index, list(solver.outputs))], axis="columns")
        if flat := int((result["fmid"].isna() & result["Z1"].notna()).sum()):
            caution(f"{flat:,} of the {len(result):,} spectra have no dispersion in this band, and so no fmid.")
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
    with opened(inputs) as table:
        limits.require_at_most(len(table), limits.RUNS, "runs")
        table = keep_observed(respell(table, solver.scalars), [*solver.outputs, "error"])
        refuse_near_misses(table, solver.scalars)
        return table, solver.cases(table)


def _solver_digest() -> str:
    """Identify the solver by its source, since a version number does not change when a user edits the physics."""
    package = Path(__file__).parent
    sources = [package / "solver.py", package / "dispersion.py", *sorted((package / "tissue").glob("*.py"))]
    return _digest("".join(source.read_text(encoding="utf-8") for source in sources))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
