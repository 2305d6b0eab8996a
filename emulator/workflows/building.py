"""A study's emulator from nothing: design, solve and train, in rounds. The built-in emulators are made this way."""

from pathlib import Path

import pandas as pd

from emulator.core.ownership import results_folder
from emulator.core.progress import Progress, quietly
from emulator.emulation.adaptive import next_runs
from emulator.emulation.emulator import Emulator
from emulator.emulation.loading import save_emulator
from emulator.emulation.training import train
from emulator.simulation.design import hypercube
from emulator.simulation.runs import simulate
from emulator.study.files import load_study
from emulator.study.study import MANY_INPUTS, Study
from emulator.tables import write_table

RUNS, RUNS_FOR_MANY = 400, 2000


def build_emulator(
    study: Study | str | Path,
    folder: str | Path,
    runs: int | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> Emulator:
    """Solve a hypercube, then two batches where they are most needed, and emulate every output.

    The hypercube has half the runs, or 200 if that is more: intervals are calibrated on it. There are 400 by
    default. A study of more than 8 inputs has 2,000, all in the hypercube, as every point is then far from the others.

    The runs and the emulator are saved in `folder` under the study's name. A stopped call resumes from the runs there.
    """
    study, folder = load_study(study), Path(folder)
    many = len(study.uncertain.varied) > MANY_INPUTS
    runs = runs or (RUNS_FOR_MANY if many else RUNS)
    first = runs if many else min(runs, max(200, runs // 2))
    table = pd.DataFrame()
    files = [f"{study.name}.csv", f"{study.name}.json"]
    with results_folder(folder, f"build {study.name}", files, overwrite=overwrite) as hidden:
        for stage, size in enumerate([first, (runs - first) // 2, (runs - first + 1) // 2], 1):
            if stage == 1:
                inputs = hypercube(study, size, seed).assign(design="hypercube")
            elif size:
                inputs = next_runs(train(table, study, seed=seed, progress=progress), size, seed)
            else:
                continue
            out = folder / "stages" / f"{study.name}.{stage}.csv"
            solved = simulate(study, inputs=inputs, out=out, overwrite=overwrite, progress=progress)
            table = pd.concat([table, solved], ignore_index=True)
        write_table(table, hidden / f"{study.name}.csv")
        model = train(table, study, spectrum=True, seed=seed, progress=progress)
        save_emulator(model, hidden / f"{study.name}.json")
    return model
