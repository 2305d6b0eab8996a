"""A study's emulator from nothing: design, run and train, in rounds. The built-in emulators are made this way."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from emulator.core import limits
from emulator.core.cores import using_cores
from emulator.core.errors import Caution, InputError, caution
from emulator.core.ownership import results_folder
from emulator.core.progress import Progress, quietly
from emulator.emulation.adaptive import expected_errors, next_runs
from emulator.emulation.emulator import Emulator
from emulator.emulation.loading import save_emulator
from emulator.emulation.training import fewest_runs, train
from emulator.simulation.design import hypercube
from emulator.simulation.runs import campaign_simulator, run_rows
from emulator.study.files import StudySource, load_study
from emulator.study.study import MANY_INPUTS, Study
from emulator.tables import read_table, write_table

RUNS, RUNS_FOR_MANY = 400, 2000
_FEWEST, _FEWEST_SOLVED = 40, 200  # in the hypercube, on which intervals are calibrated. The solver's runs are cheap.
_FAILED_ROUND = 5  # runs. If so many all fail, the fault is not in their inputs


@dataclass(frozen=True)
class Build:
    """`rounds` has `runs`, `failed` and each index's expected error, after each round. `stopped` is "accuracy" or
    "budget"."""

    emulator: Emulator
    runs: pd.DataFrame
    rounds: pd.DataFrame
    stopped: str

    @property
    def has_levelled_off(self) -> bool:
        """Whether the last doubling of the runs did little for the worst output, as when the simulator is noisy."""
        worst, runs = self.rounds.iloc[:, 2:].max(axis=1), self.rounds["runs"]
        return bool(len(before := worst[2 * runs <= runs.iloc[-1]]) and worst.iloc[-1] > 0.8 * before.iloc[-1])


def build(
    study: StudySource,
    out: str | Path,
    runs: int | None = None,
    *,
    accuracy: float | None = None,
    command: str | Sequence[str] | None = None,
    function: Callable[[Any], Any] | None = None,
    timeout: float | None = None,
    failed: Sequence[float] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> Build:
    """Run a hypercube, and then batches where they are most needed, until `accuracy` or the budget of `runs`.

    `accuracy` is the RMS relative error that every index must be under. The simulator is as in `simulate`. The emulator
    is saved at `out`, and its runs beside it as CSV. A stopped call resumes, and one with a larger budget goes on.
    """
    source, study, out = study, load_study(study), Path(out)
    solver = command is None and function is None
    many = solver and len(study.uncertain.varied) > MANY_INPUTS
    budget = (RUNS_FOR_MANY if many else RUNS) if runs is None else runs
    _require_possible(study, out, budget, accuracy)
    simulator = campaign_simulator(study, 1, command, function, timeout)
    run = partial(run_rows, simulator, timeout=timeout, jobs=jobs, scheduler=scheduler)
    fit = partial(train, study=study, failed=failed, seed=seed, progress=progress)
    if accuracy:
        first = min(budget, max(_FEWEST, 10 * len(study.uncertain.varied)))
    else:  # with many inputs every point is far from the others, and choosing among them gains nothing
        first = budget if many else min(budget, max(_FEWEST_SOLVED if solver else _FEWEST, budget // 2))

    table, rounds, key = pd.DataFrame(), [], zlib.crc32(f"{study.model_dump_json(exclude={'name'})} {seed}".encode())
    choose = partial(_first_design, study, first, seed)
    files = [f"{out.stem}.csv", out.name]
    folder = results_folder(out.parent, f"build {out.stem}", files, inputs=[source], overwrite=overwrite)
    with using_cores(jobs), folder as hidden:
        for stage in count(1):
            solved = out.parent / "stages" / f"{out.stem}.{stage}.csv"
            design = _kept(choose, solved.with_name(f".{solved.stem}.{key:08x}.csv"))
            design = design if solved.exists() else design.head(budget - len(table))  # runs that are made are used
            new = run(inputs=design, out=solved, overwrite=overwrite, progress=progress)
            if len(new) >= _FAILED_ROUND and "error" in new and new["error"].notna().all():
                raise InputError(f"{_failures(new, solved)} Mend that, and repeat the command to go on.")
            table = pd.concat([table, new], ignore_index=True)
            whole = solver and len(table) >= budget
            model = _trained(partial(fit, spectrum=whole), table, solved)
            errors = expected_errors(model.select(*model.indices), seed)
            rounds.append({"runs": len(table), "failed": len(model.failed), **errors})
            if (accurate := bool(accuracy and max(errors.values()) <= accuracy)) or len(table) >= budget:
                break
            size = len(table) // 2 if accuracy else max((budget - rounds[0]["runs"] + 1) // 2, 1)
            choose = partial(next_runs, model, min(int(size), budget - len(table), limits.ADAPTIVE_RUNS), seed)
        model = _trained(partial(fit, spectrum=True), table, solved) if solver and not whole else model
        write_table(table, hidden / files[0])
        save_emulator(model, hidden / out.name)
    if "error" in table:
        caution(_failures(table, out.with_name(files[0])))
    return Build(model, table, pd.DataFrame(rounds), "accuracy" if accurate else "budget")


def _first_design(study: Study, runs: int, seed: int) -> pd.DataFrame:
    return hypercube(study, runs, seed).assign(design="hypercube")


def _kept(choose: Callable[[], pd.DataFrame], path: Path) -> pd.DataFrame:
    """Choose a round's design only once. It would come out otherwise after a failed run has succeeded."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_table(choose(), path)
    return read_table(path).reset_index(drop=True)


def _require_possible(study: Study, out: Path, budget: int, accuracy: float | None) -> None:
    if out.suffix.lower() != ".json":
        raise InputError(f"An emulator is saved as JSON, so name it {out.with_suffix('.json')}.")
    if accuracy is not None and not 0 < accuracy < 1:
        raise InputError(f"The accuracy is a relative error between 0 and 1, such as 0.01 for 1%, and not {accuracy}.")
    limits.require_at_most(budget, limits.TRAINING_RUNS, "training runs")
    if budget < (needed := fewest_runs(len(study.uncertain.varied))):
        raise InputError(f"'{study.name}' needs at least {needed} runs, and not {budget}. Ten for each input is usual.")


def _trained(fit: Callable[[pd.DataFrame], Emulator], table: pd.DataFrame, solved: Path) -> Emulator:
    try:
        with warnings.catch_warnings():
            if "error" in table:  # those are reported once, with their cause
                warnings.filterwarnings("ignore", ".*failed runs", Caution)
            return fit(table.set_axis(table.index + 2))  # as its rows will be numbered in the file
    except InputError as error:
        raise InputError(f"{error} {_failures(table, solved)}" if "error" in table else error) from None


def _failures(table: pd.DataFrame, path: Path) -> str:
    causes = table["error"].dropna()
    return f"{len(causes):,} of the {len(table):,} runs failed; see 'error' in {path}. The first: {causes.iloc[0]}"


def build_emulator(
    study: StudySource,
    folder: str | Path,
    runs: int | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> Emulator:
    """Return what `build` makes with the solver, in `folder` under the study's name."""
    study = load_study(study)
    out = Path(folder, f"{study.name}.json")
    return build(study, out, runs, seed=seed, overwrite=overwrite, progress=progress).emulator
