"""A user's own simulator, a run at a time: a program, or a Python function."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
import pandas as pd

from emulator.campaign.programs import run_program
from emulator.campaign.runs import Failure
from emulator.core.errors import InputError, listed
from emulator.core.files import digest
from emulator.simulation.definitions import definition
from emulator.simulation.simulator import RunByRun, Simulator, Solved
from emulator.study.files import StudySource, load_study
from emulator.tables import read_table
from emulator.tables.columns import numeric, numeric_columns, respell


class _Own(RunByRun):
    """It must give the study's `outputs`, or else the indices of its instrument. Other numbers are passed on."""

    def __init__(self, study: StudySource) -> None:
        self.study = loaded = load_study(study)
        self.name, self.inputs, self.settable = loaded.name, tuple(loaded.inputs), tuple(loaded.inputs)
        self.outputs = loaded.outputs or tuple(loaded.instrument.indices if loaded.instrument else ())

    def cases(self, table: pd.DataFrame) -> list[dict[str, float]]:
        """Every case has all the study's inputs, the fixed ones too."""
        table, fixed = respell(table, self.inputs), self.population.uncertain.fixed
        table = table.assign(**{name: value for name, value in fixed.items() if name not in table})
        return [dict(zip(self.inputs, row, strict=True)) for row in numeric(table, self.inputs).tolist()]

    def _numbers(self, answer: pd.DataFrame) -> dict[str, float]:
        if len(answer) != 1:
            raise InputError(f"there are {len(answer):,} rows under the header, and a run gives one.")
        answer = respell(answer.rename(columns=str), [*self.outputs, *self.inputs])
        names = [*self.outputs, *(name for name in numeric_columns(answer) if name not in self.outputs + self.inputs)]
        values = numeric(answer, names, allow_blank=True)[0]
        if not np.isfinite(values[: len(self.outputs)]).any():
            raise InputError(f"there is no finite value of {listed(self.outputs)}.")
        return dict(zip(names, values.tolist(), strict=True))


class Command(_Own):
    """A program, run in a new folder with no shell.

    In `command`, `{inputs}` becomes the path of a one-row CSV, and `{outputs}` that of the one-row table which the
    program must write. A word that names a file in the current folder becomes its full path.
    """

    files: list[Path]

    def __init__(self, study: StudySource, command: str | Sequence[str], timeout: float | None = None) -> None:
        super().__init__(study)
        self.timeout, self.files = timeout, list[Path]()
        try:
            typed = command.replace("\\", "\\\\") if isinstance(command, str) and os.name == "nt" else command
            self.typed = shlex.split(typed) if isinstance(typed, str) else list(map(str, typed))
        except ValueError as error:
            raise InputError(f"The command cannot be split into words: {str(error).lower()}.") from None
        if shell := {"|", "<", ">", ">>", "&&", ";"} & set(self.typed):
            raise InputError(f"The command runs with no shell, so '{shell.pop()}' does nothing. Put it in a script.")
        if lacking := [mark for mark in ("{inputs}", "{outputs}") if mark not in "".join(self.typed)]:
            raise InputError(
                f"The command lacks {' and '.join(lacking)}. It looks like: python model.py {{inputs}} {{outputs}}"
            )
        self.words = [self._located(word) for word in self.typed]
        # The program is the executable and its script, which is the first file that follows it before any placeholder.
        script = [
            Path(word) for word in takewhile(lambda word: "{" not in word, self.words[1:]) if Path(word) in self.files
        ]
        executable = [Path(found)] if (found := shutil.which(self.words[0])) else []
        self._program = {path: _stamp(path) for path in executable + script[:1]}
        self._folder: str | None = None

    def _located(self, word: str) -> str:
        option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        if not value or not (os.path.isfile(value) or ("/" in value and os.path.isdir(value))):  # noqa: PTH112, PTH113
            return word
        path = Path(value).absolute()
        self.files += [path] * (path.is_file() and path.stat().st_size > 0 and path.suffix != ".log")
        return f"{option}{equals}{path}"

    @contextmanager
    def ready(self, here: bool) -> Iterator[None]:
        if here and not shutil.which(program := self.words[0]):
            fault = "is not executable. Put its interpreter first" if Path(program).is_file() else "was not found"
            raise InputError(f"The command's program '{self.typed[0]}' {fault}.")
        with TemporaryDirectory(prefix="eis-runs-", ignore_cleanup_errors=True) as folder:  # for those that are killed
            self._folder = folder if here else None
            try:
                yield
            finally:
                self._folder = None

    @cached_property
    def identity(self) -> dict[str, object]:
        paths = dict.fromkeys([*self._program, *self.files])
        files = {_key(path): [path.stat().st_size, digest(path)] for path in paths}
        return {"command": [word.removeprefix("./") for word in self.typed], **files}

    def still_gives(self, runs: Sequence[Solved], earlier: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
        """They also stand if all that differs is that the program has appended to its files, as to a log."""
        further = {_key(path): path for path in self.files if path not in self._program}
        differing = ((key, was) for key, was in earlier.items() if was != now.get(key))
        return not runs or all(key in further and digest(further[key], was[0]) == was[1] for key, was in differing)

    def campaign_timeout(self, timeout: float | None, here: bool) -> float | None:
        """It keeps its own time. Here it must still run from a worker, which ends it if this process is killed."""
        return np.inf if here else None

    def solve(self, case: Mapping[str, float]) -> dict[str, float]:
        with TemporaryDirectory(prefix="eis-run-", dir=self._folder, ignore_cleanup_errors=True) as folder:
            inputs, outputs = Path(folder, "inputs.csv"), Path(folder, "outputs.csv")
            pd.DataFrame([case]).to_csv(inputs, index=False)
            words = [word.replace("{inputs}", str(inputs)).replace("{outputs}", str(outputs)) for word in self.words]
            ending = run_program(words, Path(folder), self.timeout)
            if self._folder and (edited := [path for path, was in self._program.items() if _stamp(path) != was]):
                raise Failure(f"{edited[0].name} was changed during the campaign, so this run is not kept.")
            if not outputs.is_file():
                raise Failure(f"The program wrote nothing at {{outputs}}.{ending}")
            try:
                return self._numbers(read_table(outputs))
            except InputError as error:
                fault = str(error).removeprefix(str(outputs)).lstrip(":, ")
                raise Failure(f"In the program's {{outputs}}: {fault}{ending}") from None


def _key(path: Path) -> str:
    return f"file {path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}"


def _stamp(path: Path) -> object:
    return path.exists() and (path.stat().st_size, path.stat().st_mtime_ns)


class RunFunction(_Own):
    """A function from one run's inputs, as a Series, to its outputs: by name, or in the study's order."""

    def __init__(self, study: StudySource, function: Callable[[Any], Any]) -> None:
        super().__init__(study)
        self.function = function

    @cached_property
    def identity(self) -> dict[str, object]:
        return {"function": joblib.hash(definition(self.function, None, {}))}

    def solve(self, case: Mapping[str, float]) -> dict[str, float]:
        answer = self.function(dict(case) if isinstance(self.function, Simulator) else pd.Series(case))
        if not isinstance(answer, Mapping | pd.Series | pd.DataFrame):
            if answer is None or np.size(answer) != len(self.outputs):
                raise Failure(f"The function returned {answer!r:.60}, and not {listed(self.outputs)}.")
            answer = dict(zip(self.outputs, np.ravel(answer), strict=True))
        try:
            return self._numbers(answer if isinstance(answer, pd.DataFrame) else pd.DataFrame([dict(answer)]))
        except InputError as error:
            raise Failure(f"In the function's result: {error}") from None
