"""Rows at the foot of a table that sum up the others, and would otherwise count as data."""

import re
import warnings

import numpy as np
import pandas as pd

from emulator.core.arrays import BoolArray, FloatArray
from emulator.core.errors import InputError

_MOST_ROWS = 12
_TYPED_ROWS = 100_000  # nobody adds a bare footer under more
_PLAINLY = re.compile(
    r"(grand )?(totals?|sum|mean|average|avg|median|st(andar)?d?[. _]*dev(iation|[._]?[sp])?)\.?:?", re.I
)
_PERHAPS = re.compile(r"(s\.?[de]\.?|std|sem|min(imum)?|max(imum)?|n|count|var(iance)?|cv|range|iqr)\W*", re.I)
_OF_NAMES = ("statistic", "output", "input", "feature")  # where `median` or `Total` says what a row is about


def summary_rows(table: pd.DataFrame) -> int:
    """Count the last rows that hold statistics of those above, such as `Mean` and `SD`.

    Their numbers must bear that out, since `Max` may be a name and the last run may be a design's centre. A row that
    is plainly named as a summary, but is no statistic of the rest, is refused.
    """
    if len(table) < 3:
        return 0
    of_names = [
        k for k, name in enumerate(table) if str(name).strip().casefold() in _OF_NAMES and _is_word(table.iloc[0, k])
    ]
    table = table.set_axis(range(table.shape[1]), axis="columns")
    numbers = table.select_dtypes("number")
    tail = table.iloc[-min(_MOST_ROWS, len(table) - 1) :]
    words = tail.select_dtypes(exclude=["number", "bool"])
    plainly, perhaps = (_named(table, words.drop(columns=of_names), pattern) for pattern in (_PLAINLY, _PERHAPS))
    unnamed = words.isna().all(axis=1).to_numpy()
    set_apart = np.diff(table.index[-len(tail) - 1 :]) > 1
    named = plainly | perhaps
    for first in range(len(tail)) if numbers.shape[1] else ():
        count = len(tail) - first
        if len(table) - count < 2 or not (plainly[first:].any() or (named | unnamed)[first:].all()):
            continue
        if named[first]:
            values = numbers.to_numpy(float, na_value=np.nan)
            if _matches(values[-count], _moments(values[:-count]) + _others(values[:-count])):
                return count
        elif (
            len(table) <= _TYPED_ROWS and count <= 2 and unnamed[first:].all()
        ):  # with no name: a mean above an sd, or one after an empty row
            values = numbers.to_numpy(float, na_value=np.nan)
            mean, total, *sds = _moments(values[:-count])
            if _matches(values[-count], [mean, total]) and (_matches(values[-1], sds) or set_apart[first]):
                return count
    for first in np.flatnonzero(plainly).tolist():
        if (named | unnamed)[first:].all() or plainly[first:].sum() > 1:
            raise InputError(f"row {tail.index[first]} is named as if it sums up the other rows. Delete it.")
    return 0


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and not re.fullmatch(r"[-−+.,\d\seE]+", cell)


def _named(table: pd.DataFrame, words: pd.DataFrame, pattern: re.Pattern[str]) -> BoolArray:
    """Mark the rows with a cell that matches, and that is the only one like it in its column."""
    found = np.zeros(len(words), bool)
    for name, column in words.items():
        for k, cell in enumerate(column.tolist()):
            found[k] |= isinstance(cell, str) and bool(pattern.fullmatch(cell)) and table[name].eq(cell).sum() == 1
    return found


def _moments(values: FloatArray) -> list[FloatArray]:
    """Return each column's mean, sum, and sd as of a sample and of a population."""
    with warnings.catch_warnings(action="ignore"):  # of empty columns
        sds = [np.nanstd(values, axis=0, ddof=ddof) for ddof in (1, 0)]
        return [np.nanmean(values, axis=0), np.nansum(values, axis=0), *sds]


def _others(values: FloatArray) -> list[FloatArray]:
    with warnings.catch_warnings(action="ignore"):
        ordinal = [each(values, axis=0) for each in (np.nanmedian, np.nanmin, np.nanmax)]
        return [*ordinal, np.isfinite(values).sum(axis=0, dtype=float)]


def _matches(row: FloatArray, statistics: list[FloatArray]) -> bool:
    """Tell whether a row is one of the statistics in every column that it fills, as far as it has been rounded."""
    given = np.isfinite(row)
    decimals = np.array([len(np.format_float_positional(value, trim="-").partition(".")[2]) for value in row[given]])
    rounding = np.minimum(0.51 * 10.0**-decimals, 0.02 * np.abs(row[given])) + 1e-9 * np.abs(row[given])
    return bool(given.any()) and any((np.abs(each - row)[given] <= rounding).all() for each in statistics)
