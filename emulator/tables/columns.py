"""Finding a table's columns by name, and getting their numbers out."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, listed, suggest

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "-", "–", "—"})


def find_column(table: pd.DataFrame, name: str) -> str:
    """Return the table's spelling of a name: an exact match, or else the one that ignores case, spaces and `_`."""
    if (found := _match(table, name)) is None:
        raise InputError(f"there is no column '{name}'. {suggest(name, map(str, table.columns))}")
    return found


def respell(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Rename the columns that match these names to exactly these names. A name with no column is passed over."""
    names = list(names)
    if set(table.columns.tolist()) <= set(names):
        return table
    spare = table.iloc[:0].drop(columns=names, errors="ignore")  # so that `k` is never taken for a missing `K`
    found = {_match(spare, name): name for name in names if name not in table.columns}
    return table.rename(columns={old: new for old, new in found.items() if old is not None})


def refuse_near_misses(table: pd.DataFrame, scalars: Sequence[str], what: str = "an input") -> None:
    """A misspelt input would pass through, and the result would silently take the default in its place."""
    columns = table.columns.tolist()
    unset = [name for name in scalars if name not in columns]
    for column in (column for column in columns if column not in scalars):
        without_unit = {re.sub(r"_[mun]m$", "", name): name for name in unset}
        word = "_".join(re.findall(r"[^\W_]+", str(column).casefold()))
        meant = without_unit.get(word) or next(iter(get_close_matches(word, unset, cutoff=0.85)), None)
        if meant:
            raise InputError(
                f"column '{column}' is not {what}. Did you mean '{meant}'? If not, give it a more distinct name."
            )


def keep_observed(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Make room for new columns with these names: an existing Y becomes Y_observed."""
    original = set(table.columns.tolist())
    taken, renamed = set(original), {}
    for name in names:
        if name in original:
            new = f"{name}_observed"
            while new in taken:
                new += "_observed"
            taken.add(new)
            renamed[name] = new
    return table.rename(columns=renamed) if renamed else table


def with_note(table: pd.DataFrame, note: str | pd.Series[str]) -> pd.DataFrame:
    """Add to the column `note`: one sentence for all rows, or one for each."""
    return table.assign(note=(table.get("note", pd.Series("", table.index)) + "; " + note).str.strip("; "))


def numeric(table: pd.DataFrame, names: Sequence[str], *, allow_blank: bool = False) -> FloatArray:
    """Return the named columns as a new array of rows × names, or say which cell is not a finite number.

    With `allow_blank`, a missing value becomes NaN, and infinities pass.
    """
    if table.size <= 10_000 and (whole := table.to_numpy()).dtype == np.float64:  # pandas' indexing would cost more
        position = {name: k for k, name in enumerate(table.columns.tolist())}
        if len(position) == whole.shape[1] and all(name in position for name in names):
            values: FloatArray = whole.take([position[name] for name in names], axis=1)
            if allow_blank or np.isfinite(values).all():
                return values
    values = np.empty((len(table), len(names)))
    found = [find_column(table, name) for name in names]
    for k, (name, spelling) in enumerate(zip(names, found, strict=True)):
        if name != spelling and spelling in names:
            raise InputError(f"there is no column '{name}'.")
        values[:, k] = _floats(table[spelling], allow_blank)
    return values


def numeric_columns(table: pd.DataFrame) -> list[str]:
    """Name the columns that are meant to hold numbers.

    A column counts if most of its cells start like a number, so that `numeric` reports a typing slip in it, where a
    test of its type would silently leave it out.
    """

    def meant(column: pd.Series) -> bool:
        if column.dtype.kind in "fiu":
            return bool(column.notna().any())
        text = column.dropna().head(1000).astype("str").str.strip()
        text = text[~text.str.lower().isin(MISSING)]
        if text.str.fullmatch(r"0\d+|\d{16,}").any() and text.str.isdecimal().all():
            return False  # identifiers
        return bool(text.str.fullmatch(r"[<>+−-]?\d*[.,]?\d+([eE][+-]?\d+|[dD][+-]\d+)?( ?%| \S+)?").mean() > 0.5)

    return [str(name) for name, column in table.items() if meant(column)]


def _folded(name: object) -> str:
    return "".join(str(name).replace("_", " ").split()).casefold()


def _match(table: pd.DataFrame, name: str) -> str | None:
    if name in table.columns and table.columns.is_unique:
        return name
    columns = table.columns.tolist()
    matches = [c for c in columns if c == name] or [c for c in columns if _folded(c) == _folded(name)]
    if len(matches) > 1:
        raise InputError(f"'{name}' could be any of the columns {listed(map(repr, matches))}. Rename all but one.")
    return matches[0] if matches else None


def _floats(column: pd.Series, allow_blank: bool) -> FloatArray:
    if column.dtype.kind in "fiub":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        blank = np.isnan(values)
    else:
        text = column.astype("str").str.strip().fillna("")
        blank = text.str.lower().isin(MISSING).to_numpy()
        readable = text.str.fullmatch(
            r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+|d[+-][0-9]+)?|inf(inity)?)", case=False
        )
        values = text.where(readable).str.replace("[dD]", "e", regex=True).astype(float).to_numpy()  # D is Fortran's
    bad = np.isnan(values) & ~blank if allow_blank else ~np.isfinite(values)
    if bad.any():
        wrong = bad & ~blank
        at = int(np.argmax(wrong if wrong.any() else bad))
        cell = column.iloc[at]
        fault = (
            "the cell is empty or NA"
            if pd.isna(cell)
            else f"{str(cell)!r} is not a {'finite ' * int(np.isinf(values[at]))}number"
        )
        others = f" ({bad.sum() - 1:,} more in this column)" if bad.sum() > 1 else ""
        raise InputError(f"row {column.index[at]}, column '{column.name}': {fault}{others}.")
    return values
