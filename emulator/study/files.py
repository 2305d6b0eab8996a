"""Finding a study by its name, or reading its TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emulator.core import limits
from emulator.core.errors import InputError, suggest
from emulator.study.distributions import Distribution
from emulator.study.study import Study, validated

PAPER_STUDIES = ("thyroid", "parathyroid", "thyroid-fascia", "parathyroid-fascia")
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}

StudySource = Study | str | Path
Change = StudySource | Mapping[str, Distribution | float]


def load_study(study: StudySource) -> Study:
    """Return a built-in study by name, or read a TOML file."""
    if isinstance(study, Study):
        return study
    path = _locate(str(study), Path())
    return validated({"name": path.stem} | _read(path, ()), str(study))


def changed(own: Study, change: Change) -> Study:
    """Return another study or, for a mapping or a file that holds nothing but `[inputs]`, `own` with those changed."""
    if isinstance(change, Mapping):
        return own.with_inputs(**change)
    if not isinstance(change, Study) and (keys := _read(_locate(str(change), Path()), ())).keys() == {"inputs"}:
        return validated(_overlay(dict(own), keys), str(change))
    return load_study(change)


def _locate(name: str, folder: Path) -> Path:
    path = BUILT_IN.get(name, folder / name)
    if not path.is_file():
        raise InputError(f"'{name}' is neither a file nor a built-in study. {suggest(name, BUILT_IN)}")
    return path


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """Return a file's keys, laid over those of its bases. Tables merge one level deep."""
    if path.resolve() in children:
        raise InputError(f"{path} is its own base.")
    limits.require_at_most(path.stat().st_size, limits.STUDY_BYTES, f"bytes in the study file {path}")
    try:
        own = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None
    if misspelt := [key for key in own if key != "base" and key not in Study.model_fields]:
        raise InputError(f"{path}: unknown key '{misspelt[0]}'. {suggest(misspelt[0], ['base', *Study.model_fields])}")
    inputs = own.get("inputs")
    for key in ("base", "tissue", "comparison", "outputs", "frequencies_hz") if isinstance(inputs, dict) else ():
        if isinstance(own["inputs"].get(key), str | list):
            raise InputError(f"{path}: '{key}' stands under [inputs]. Move it to the top of the file.")
    bases = own.pop("base", [])
    merged: dict[str, Any] = {}
    for base in bases if isinstance(bases, list) else [bases]:
        merged = _overlay(merged, _read(_locate(str(base), path.parent), (*children, path.resolve())))
    merged.pop("name", None)
    return _overlay(merged, own)


def _overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    tables = [key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)]
    return below | above | {key: below[key] | above[key] for key in tables}
