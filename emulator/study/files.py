"""Finding a study by its name, or reading its TOML file."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from emulator.core import limits
from emulator.core.errors import InputError, suggest
from emulator.core.schema import Record
from emulator.study.distributions import Distribution
from emulator.study.materials import read_material
from emulator.study.study import Study, validated
from emulator.tables.formats import EXTENSIONS

PAPER_STUDIES = ("thyroid", "parathyroid", "thyroid-fascia", "parathyroid-fascia")
SURGERY_STUDIES = ("thyroid-surgery", "parathyroid-surgery", "lymph-node-surgery", "fat-surgery")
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
    """Return another study or, for a mapping or a file of only inputs and correlations, `own` with those changed."""
    if isinstance(change, Mapping):
        return own.with_inputs(**change)
    if not isinstance(change, Study):
        keys = _read(_locate(str(change), Path()), ())
        if keys.keys() <= {"inputs", "correlations"}:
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
    for part, value in own["materials"].items() if isinstance(own.get("materials"), dict) else ():
        if isinstance(value, str) and Path(value).suffix.lower() in EXTENSIONS:
            own["materials"][part] = read_material(path.parent / value)
    return _without_replaced(_overlay(merged, own), own) if "materials" in own else _overlay(merged, own)


def _without_replaced(keys: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Drop the inputs that came from a base, and that describe only a material which this file replaces."""
    with suppress(InputError):  # a file that is itself a base may be incomplete, and any fault is reported later
        if model := validated(keys, "").model:
            kept = [name for name in keys["inputs"] if name in model.scalars or name in own.get("inputs", ())]
            return keys | {"inputs": {name: keys["inputs"][name] for name in kept}}
    return keys


def _overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    tables = [key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)]
    merged = below | above | {key: below[key] | above[key] for key in tables}
    for name, own in above["inputs"].items() if "inputs" in tables else ():
        was = below["inputs"].get(name)
        if isinstance(own, dict) and own.keys() == {"shared"} and isinstance(was, dict | Record):
            merged["inputs"][name] = dict(was) | own
    with suppress(KeyError, TypeError):  # a correlation replaces an earlier one of its pair. Faults are reported later.
        restated = [set(dict(each)["inputs"]) for each in above["correlations"]]
        kept = [each for each in below["correlations"] if set(dict(each)["inputs"]) not in restated]
        merged["correlations"] = [*kept, *above["correlations"]]
    return merged
