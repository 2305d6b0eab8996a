"""Training an emulator on the right columns of a table, and finding one by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from emulator.errors import InputError, suggest
from emulator.gp.emulator import Emulator
from emulator.gp.storage import read_emulator
from emulator.progress import Progress, quietly
from emulator.run_columns import choose_columns
from emulator.studies import BUILT_IN, Study, load_study
from emulator.tables import opened, read_table
from emulator.tables.formats import EXTENSIONS
from emulator.tissue.parameters import DEFAULTS

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package, and a checkout beside it.
TRAINING_DATA = (_PACKAGE if (_PACKAGE / "training_data").is_dir() else _PACKAGE.parent) / "training_data"

Model = Emulator | str | Path


def load_emulator(model: Model) -> Emulator:
    """Return a built-in emulator by its study's name, or read a saved one."""
    if isinstance(model, Emulator):
        return model
    path = TRAINING_DATA / f"{model}.json" if str(model) in BUILT_IN else Path(model)
    if not path.is_file():
        raise InputError(f"'{model}' is neither a file nor a built-in emulator. {suggest(str(model), BUILT_IN)}")
    if path.suffix.lower() in (*EXTENSIONS, ".toml"):
        raise InputError(f"{path} is not an emulator. `train` makes one from runs, and `correlate` needs none.")
    return read_emulator(path)


def load_runs(study: str) -> pd.DataFrame:
    """Return the finite-element runs that a built-in emulator was trained on."""
    if study not in BUILT_IN:
        raise InputError(f"'{study}' is not a built-in study. {suggest(study, BUILT_IN)}")
    return read_table(TRAINING_DATA / f"{study}.csv")


def train(
    runs: pd.DataFrame | str | Path,
    study: Study | str | Path | None = None,
    *,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    exclude: Sequence[str] = (),
    spectrum: bool = False,
    failed: Sequence[float] | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> Emulator:
    """Fit an emulator to a table of runs, choosing transforms and a kernel for each output.

    A study names the inputs and their ranges, and the outputs. Without one, the outputs are `outputs` or else Z1, Z14
    and fmid, and the inputs are `inputs` or else the other numeric columns. `spectrum` adds the whole complex spectrum
    and the cell and follicle indices. `failed` lists the values that mark a failed run; by default they are looked for.
    """
    from emulator.gp.training import fit_emulator

    loaded = None if study is None else load_study(study)
    name = loaded.name if loaded else "emulator" if isinstance(runs, pd.DataFrame) else Path(runs).stem
    with opened(runs) as table:
        table, inputs, groups = choose_columns(table, loaded, inputs, outputs, exclude, spectrum, failed)
        model = fit_emulator(table, inputs, groups, name=name, study=loaded, seed=seed, progress=progress)
    if loaded is None and {"x_cell_um", "d_ecs_um"} <= set(table.columns):  # our own runs, so at the model's defaults
        return replace(
            model, fixed={name: value for name, value in DEFAULTS.items() if name not in table} | model.fixed
        )
    return model
