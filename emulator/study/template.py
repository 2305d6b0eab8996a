"""A study written out as a commented TOML file, for a user to edit."""

import json
import re
import textwrap
from pathlib import Path

from emulator.core.errors import InputError
from emulator.core.files import atomic_write
from emulator.study.distributions import Distribution
from emulator.study.files import load_study
from emulator.study.study import Study
from emulator.tissue.parameters import DEFAULTS, SCALARS

_DISTRIBUTIONS = """\
# A number fixes an input, and a distribution varies it. Bounds are in the input's own units, and truncate.
#   { distribution = "uniform", low = 1, high = 9 }
#   { distribution = "log-uniform", low = 1, high = 9 }
#   { distribution = "normal", mean = 5, sd = 1.5, low = 1, high = 9 }
#   { distribution = "log-normal", median = 3, geometric_sd = 1.5, low = 1, high = 9 }
# Add `shared`, from 0 to 1, for how much of the spread is only unknown, and so the same for all patients."""

_CORRELATIONS = """\
# Inputs are independent, unless you give a pair its rank correlation:
# [[correlations]]
# inputs = ["a", "b"]
# rank = 0.6"""

_MATERIALS = """\
# The bed, film, fascia, fat, cytoplasm, membrane, ecs, colloid and ct can each be of another material:
#   bed = "fat"  # or "muscle" or "blood". With a named bed and no cells, there is no gland.
#   fascia = { conductivity = 0.25, permittivity = 4, terms = [{ delta = 6e4, tau_s = 3e-4, alpha = 0.2 }] }
#   film = "saline.csv"  # columns of frequency, conductivity and permittivity
# Put such lines under [materials]."""

_PROBE = """\
# To place the discs yourself, give x and y of each centre in mm from the gland's centre. These are in a line:
# [probe]
# drive_mm = [[-1.5, 0.0], [1.5, 0.0]]
# sense_mm = [[-0.5, 0.0], [0.5, 0.0]]"""


def write_study(study: str | Path | Study, path: str | Path) -> None:
    """Write a study as a file that stands alone, with every default shown. An existing file is never replaced."""
    study, path = load_study(study), Path(path)
    if path.exists():
        raise InputError(f"{path} exists already, and is left as it is. Choose another name.")
    lines = [f"tissue = {_toml(study.label)}  # the label that cohorts carry"]
    if study.comparison:
        lines.append(f"comparison = {_toml(study.comparison)}  # studies that share this are set against each other")
    if study.outputs:
        lines.append(f"outputs = {_toml(study.outputs)}")
    else:
        frequencies = textwrap.indent(textwrap.fill(_toml(study.frequencies_hz)[1:-1], 100), "    ")
        lines.append(f"frequencies_hz = [\n{frequencies}\n]")
    lines += ["", _DISTRIBUTIONS, "[inputs]"]
    for name, value in study.inputs.items():
        lines.append(f"{_key(name)} = {_input(value)}" + ("" if study.outputs else f"  # {SCALARS[name]}"))
    correlations = ["", _CORRELATIONS]
    for each in study.correlations:
        correlations += ["", "[[correlations]]", f"inputs = {_toml(each.inputs)}", f"rank = {each.rank}"]
    if study.model:
        stated = [*study.inputs, *(set(DEFAULTS) - study.model.scalars)]
        lines += ["", "# The model's other scalars, at their defaults:"]
        lines += [f"# {n} = {value:g}  # {SCALARS[n]}" for n, value in DEFAULTS.items() if n not in stated]
        placed = study.probe and [f"{key} = {_toml(pair)}" for key, pair in study.probe]
        lines += ["", *(["[probe]", *placed] if placed else [_PROBE]), "", _MATERIALS]
        if study.materials:
            lines += [
                "[materials]",
                *(f"{part} = {_value(each)}" for part, each in study.model_dump()["materials"].items()),
            ]
    with atomic_write(path) as temporary:
        temporary.write_text("\n".join(lines + correlations) + "\n", encoding="utf-8")


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings, numbers and arrays are TOML's too


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _input(value: float | Distribution) -> str:
    if isinstance(value, float):
        return _toml(value)
    keys = value.model_dump(exclude=set() if value.shared else {"shared"})
    return _value(dict(sorted(keys.items(), key=lambda item: (item[0] == "shared", item[0] in ("low", "high")))))


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    return f"[{', '.join(map(_value, value))}]" if isinstance(value, tuple | list) else _toml(value)
