"""Columns as features: numbers as they are, and categories as a column of 0 and 1 for each level."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.arrays import BoolArray, FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.tables.columns import find_column, numeric
from emulator.tables.labels import key, levels
from emulator.tables.names import words

Categories = Mapping[str, Sequence[str]]
# Any other text is used only if it is named, as a subtype, a ward or an operator would give the label away.
_CLINICAL = re.compile(r"sex|gender|(bethesda|tbs|ti ?rads)( (class|category|score))?")
_KEY = re.compile(r"\s*[(\[].*[)\]]$")  # as in `Sex (M/F)`


def is_clinical(name: str) -> bool:
    return bool(_CLINICAL.fullmatch(words(_KEY.sub("", name))))


def levels_of(column: pd.Series) -> list[str]:
    names = sorted(levels(column)[1], key=key)
    limits.require_at_most(len(names), limits.LEVELS, f"levels in the column '{column.name}'", "Is it an identifier?")
    return names


def feature_names(columns: Sequence[str], categories: Categories) -> list[str]:
    return [
        each
        for name in columns
        for each in ([f"{name} = {x}" for x in _shown(categories[name])] if name in categories else [name])
    ]


def feature_values(table: pd.DataFrame, columns: Sequence[str], categories: Categories) -> FloatArray:
    """Return rows × features, in which a cell may be blank but not infinite."""
    values = numeric(table, numbers := [name for name in columns if name not in categories], allow_blank=True)
    if (infinite := np.isinf(values)).any():
        row, column = np.argwhere(infinite)[0].tolist()
        raise InputError(f"row {table.index[row]}, column '{numbers[column]}': the value is infinite.")
    if not categories:
        return values
    parts = dict(zip(numbers, values.T[:, :, None], strict=True))
    for name, known in categories.items():
        codes = _codes(table, name, known)[:, None]
        parts[name] = np.where(codes < 0, np.nan, codes == np.arange(len(known) - len(_shown(known)), len(known)))
    return np.hstack([parts[name] for name in columns])


def blank_shares(values: FloatArray, columns: Sequence[str], categories: Categories) -> FloatArray:
    """Return the share of each row's columns that are blank. A category counts once, however many its levels."""
    widths = np.array([len(_shown(categories[name])) if name in categories else 1 for name in columns])
    return np.asarray(np.isnan(values)[:, widths.cumsum() - 1].mean(axis=1))


def unknown_levels(table: pd.DataFrame, categories: Categories) -> Iterator[tuple[BoolArray, str]]:
    for name, known in categories.items():
        yield _codes(table, name, known) == -2, f"no call: training had no such {name}"


def _shown(known: Sequence[str]) -> Sequence[str]:
    return known[1:] if len(known) == 2 else known


def _codes(table: pd.DataFrame, name: str, known: Sequence[str]) -> IntArray:
    """Number each row's level, with −1 for a blank and −2 for one that is not known."""
    codes, names = levels(table[find_column(table, name)])
    places = {key(each): k for k, each in enumerate(known)}
    return np.array([*(places.get(key(each), -2) for each in names), -1])[codes]
