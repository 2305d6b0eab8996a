"""A campaign of the finite-element solver: a study's design, or a table of inputs, in; a table of runs out."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.campaign import Journal, Run, open_journal, run_campaign
from emulator.core import limits
from emulator.core.errors import InputError, caution
from emulator.core.files import protect_inputs
from emulator.core.progress import Progress, quietly
from emulator.simulation.design import hypercube
from emulator.simulation.solver import Solver
from emulator.spectra.dispersion import NO_DISPERSION
from emulator.spectra.instrument import COLUMN, PROBE_SCALARS, Instrument, recording
from emulator.study.distributions import Uniform
from emulator.study.files import load_study
from emulator.study.study import Study
from emulator.tables import check_writable, opened, write_table
from emulator.tables.columns import keep_observed, numeric, refuse_near_misses, respell
from emulator.tissue.parameters import SCALARS

_INPUTS = "inputs (runs, seed or table)"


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

    The columns are the inputs, the outputs, `instrument` and, only if some run failed, `error`, which gives the cause.

    The work is shared among `jobs` processes (by default one a core), or on the Dask cluster at `scheduler`; the
    result is the same. With `out`, each run is kept as it finishes and the table is written there, and the same call
    takes up where an earlier one stopped. Any other file there is replaced only with `overwrite`.
    """
    if (runs is None) == (inputs is None):
        raise InputError("Give either a number of runs (--runs) or a table of inputs (--inputs).")
    if out is not None:
        protect_inputs([study, inputs], [Path(out)])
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
        result = recording(result, _instrument(study, table))
        result = result.assign(materials=study.material_text) if study.material_text else result
        if (flat := result["fmid"].isna() & result["Z1"].notna()).any():
            caution(f"{flat.sum():,} of the {len(result):,} spectra have no dispersion in this band, and so no fmid.")
            result = keep_observed(result, ["note"]).assign(note=np.where(flat, NO_DISPERSION, ""))
        return result.assign(error=pd.array(causes, dtype="str")) if any(causes) else result

    if out is None:
        return complete(None)
    check_writable(out, len(table))
    fingerprint = {
        "study": _digest(study.model_dump_json()),
        "resolution": resolution,
        _INPUTS: _digest(table.to_csv(index=False, lineterminator="\n")),
        "version of the solver": _solver_digest(),
        "release": version("eis-emulator"),
    }

    def still_holds(earlier: Mapping[str, object], kept: Iterator[Run]) -> bool:
        """Any other release has other source code, so solve a few of its runs again to see whether they stand."""
        if earlier.get("release") == fingerprint["release"] or any(
            earlier.get(key) != fingerprint[key] for key in (_INPUTS, "resolution")
        ):
            return False
        runs = list(islice(kept, 1000))
        return all(_agree(run.outputs, solver.solve(cases[run.id])) for run in runs[:: 1 + len(runs) // 5])

    with open_journal(out, fingerprint, overwrite=overwrite, still_holds=still_holds) as journal:
        result = complete(journal)
        with journal.publish() as path:
            write_table(result, path)
    return result


def _checked(solver: Solver, inputs: pd.DataFrame | str | Path) -> tuple[pd.DataFrame, list[dict[str, float]]]:
    """Return the table as it will start the result, and its rows as the solver's cases."""
    with opened(inputs) as table:
        limits.require_at_most(len(table), limits.RUNS, "runs")
        table = keep_observed(respell(table, SCALARS), [*solver.outputs, COLUMN, "materials", "error"])
        refuse_near_misses(table, list(SCALARS))
        return table, solver.cases(table)


def _instrument(study: Study, table: pd.DataFrame) -> Instrument | None:
    """Return the study's instrument, with the sizes that the rows give it where the study fixes others."""
    for name in (name for name in PROBE_SCALARS.values() if name in table and name in study.uncertain.fixed):
        sizes = np.nan_to_num(numeric(table, [name], allow_blank=True), nan=study.uncertain.fixed[name])
        low, high = float(sizes.min()), float(sizes.max())
        if not low == high == study.uncertain.fixed[name]:
            study = study.with_inputs(**{name: Uniform(low=low, high=high) if low < high else low})
    return study.instrument


def _agree(stored: Mapping[str, float], solved: Mapping[str, float]) -> bool:
    """Compare to far within the solver's own error, but beyond what another machine's rounding does."""
    return stored.keys() == solved.keys() and all(
        np.isnan(value) or abs(stored[name] - value) <= 1e-5 * abs(value) + 1e-7 for name, value in solved.items()
    )


def _solver_digest() -> str:
    """Identify the solver by its source, since a version number does not change when a user edits the physics."""
    package = Path(__file__).parents[1]
    sources = [package / "simulation/solver.py", package / "spectra/dispersion.py", *(package / "tissue").rglob("*.py")]
    return _digest("".join(source.read_text(encoding="utf-8") for source in sorted(sources)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
