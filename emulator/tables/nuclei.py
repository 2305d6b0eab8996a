"""The columns of a table of nuclei, which `measure` writes and the classifiers must recognise."""

import re
from collections.abc import Iterable

import pandas as pd

from emulator.core.errors import InputError, listed
from emulator.tables.columns import respell
from emulator.tables.names import words

SHAPE = (
    "area", "major_axis", "minor_axis", "aspect_ratio", "calliper_max", "calliper_min", "calliper_mean", "radius_max",
    "radius_min", "radius_ratio", "perimeter", "roundness", "fractal_dimension",
)  # fmt: skip
DENSITY = (
    "od_integrated",
    "red",
    "green",
    "blue",
    "od_mean",
    "od_max",
    "od_min",
    "od_sd",
    "margination",
    "heterogeneity",
)
FEATURES = (*SHAPE, *DENSITY)
UNIT = "length_unit"
_EMBEDDED = re.compile(r"embed .+ \d+")


def nuclear_features(columns: Iterable[str]) -> set[str] | None:
    """Return the features, if this is such a table. Its other numbers are positions and labels."""
    spelt, known = {name: words(name) for name in columns}, set(map(words, FEATURES))
    found = {name for name, each in spelt.items() if each in known or _EMBEDDED.fullmatch(each)}
    return found if len(found) > 1 and "image" in spelt.values() and {"nucleus", "tile"} & set(spelt.values()) else None


def length_unit(table: pd.DataFrame) -> str | None:
    """Return "um" or "px", if the table says which its lengths are in."""
    units = [str(each) for each in respell(table, [UNIT]).get(UNIT, pd.Series()).dropna().unique()]
    if len(units) > 1:
        raise InputError(f"its lengths are in both {listed(units)}. Measure every image with --um-per-pixel.")
    return units[0] if units else None
