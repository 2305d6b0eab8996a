"""Finding an emulator, its runs or any other simulator, by name, by path or as itself."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from emulator.core.errors import InputError, suggest
from emulator.core.files import TRAINING_DATA
from emulator.emulation.emulator import Emulator
from emulator.emulation.storage import read_emulator, write_emulator
from emulator.simulation.simulator import Function, Simulator
from emulator.study.files import BUILT_IN, Change, StudySource, load_study
from emulator.study.study import Study, validated
from emulator.tables import read_table
from emulator.tables.formats import EXTENSIONS

EmulatorSource = Emulator | str | Path
Model = Simulator | Callable[[pd.DataFrame], Any] | str | Path
Models = Model | Sequence[Model]
Studies = Change | Sequence[Change] | None
RunsSource = pd.DataFrame | str | Path


def load_emulator(model: EmulatorSource) -> Emulator:
    """Return a built-in emulator by its study's name, or read a saved one."""
    if isinstance(model, Emulator):
        return model
    if not isinstance(model, str | Path):
        remedy = "Give its `.emulator`." if hasattr(model, "emulator") else "`train` makes one from runs."
        raise InputError(f"That needs an emulator, and not a {type(model).__name__}. {remedy}")
    path = TRAINING_DATA / f"{model}.json" if str(model) in BUILT_IN else Path(model)
    if not path.is_file():
        raise InputError(f"'{model}' is neither a file nor a built-in emulator. {suggest(str(model), BUILT_IN)}")
    if path.suffix.lower() == ".toml":
        raise InputError(
            f"{path} is a study, and not an emulator. Name an emulator that covers it and add --study {path}, or make "
            "one with `build`."
        )
    if path.suffix.lower() in EXTENSIONS:
        raise InputError(f"{path} is not an emulator. `train` makes one from runs, and `correlate` needs none.")
    return read_emulator(path)


def save_emulator(model: EmulatorSource, path: str | Path) -> None:
    """Write an emulator, with its study and its validation figures."""
    write_emulator(load_emulator(model), Path(path))


def load_runs(study: StudySource) -> pd.DataFrame:
    """Return the finite-element runs that a built-in emulator was trained on."""
    wanted = load_study(study)
    for name in sorted(BUILT_IN, key=lambda name: name != wanted.name):
        if load_study(name).solves_as(wanted):
            return read_table(TRAINING_DATA / f"{name}.csv")
    raise InputError(f"'{wanted.name}' is not a built-in study. `simulate` makes its runs.")


def named_runs(runs: RunsSource) -> RunsSource:
    """Take a built-in study's name for its runs."""
    return load_runs(runs) if isinstance(runs, str) and runs in BUILT_IN else runs


def simulator(model: Model, study: Change | None = None, *, assume_independent: bool = False) -> Simulator:
    """Return any model with the study to sample it from: its own, or `study`, which a plain function needs."""
    if isinstance(model, Simulator):
        return model.under(study, assume_independent=assume_independent)
    if not callable(model):
        return load_emulator(model).under(study, assume_independent=assume_independent)
    if study is None:
        raise InputError("A function needs a study, or a mapping from its inputs to their distributions.")
    if not isinstance(study, Mapping):
        return Function.of(model, loaded := load_study(study), named=loaded.outputs or ())
    unused = "y" + "_" * max(map(len, study), default=0)  # no input's name, until the function has given its own
    name = getattr(model, "__name__", "function").strip("<>")
    return Function.of(model, validated({"name": name, "inputs": dict(study), "outputs": [unused]}, "study"), ("y",))


def simulators(models: Models, study: Studies = None, *, assume_independent: bool = False) -> list[Simulator]:
    """Load one model or several. `study` is one for them all, or one for each."""
    each: Sequence[Model] = [models] if isinstance(models, str) or not isinstance(models, Sequence) else models
    given: list[Change | None]
    given = [study] if isinstance(study, Study | str | Path | Mapping) else list(study or []) or [None]
    if not each or len(given) not in (1, len(each)):
        raise InputError("Give at least one emulator, and either one study for all or one for each.")
    found = []
    for model, its in zip(each, given * (len(each) // len(given)), strict=True):
        try:
            found.append(simulator(model, its, assume_independent=assume_independent))
        except InputError as error:
            if len(given) == len(each) or its is None:
                raise
            advice = "Give a study for each, or a file with nothing but the [inputs] and [[correlations]] of them all."
            raise InputError(f"For emulator {len(found) + 1} of {len(each)}: {error} {advice}") from None
    return found
