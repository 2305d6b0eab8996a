"""Columns of labels and identifiers, as numbered levels."""

import numpy as np
import pandas as pd

from emulator.core.arrays import IntArray
from emulator.tables.columns import MISSING

# `None` is a class, beside `Mild` and `Severe`.
_NO_LABEL = (MISSING - {"none"}) | {"?", ".", "n.a.", "n.d.", "unknown", "missing"}


def spelling(value: object) -> str:
    """Write a label as its owner would: 1 for the 1.0 of a column that has blanks, and no spaces around it."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def key(value: object) -> str:
    """Return what two spellings of one label share."""
    return spelling(value).casefold().replace("−", "-")


def levels(column: pd.Series) -> tuple[IntArray, list[str]]:
    """Return each row's level (−1 for a blank or `NA`) and the levels' names. Case and outer spaces do not count."""
    codes, values = pd.factorize(column)
    keys = [key(value) for value in values]
    missing = _NO_LABEL - {"-"} if "+" in keys else _NO_LABEL
    merged, _ = pd.factorize(pd.Series([None if each in missing else each for each in keys], dtype=object))
    found, first = np.unique(merged, return_index=True)
    return np.append(merged, -1)[codes], [spelling(value) for value in values[first[found >= 0]]]


def identities(column: pd.Series) -> IntArray:
    """Number the distinct values of a column of identifiers from 0, with −1 for a blank. Quick on millions of them."""
    if column.dtype.kind not in "fiubM":
        column = column.astype("str").str.strip().str.lower()
        column = column.mask(column.isin(MISSING | _NO_LABEL))
    return pd.factorize(column)[0]


def is_written_once(column: pd.Series) -> bool:
    """Tell whether a column may give each value only on the first of its rows, as people type a patient's name."""
    head = column.head(1000)
    return bool(pd.notna(head.iloc[0]) and 1 < head.count() <= 2 * len(head) / 3 and head.dropna().is_unique)


def renumber(codes: IntArray) -> IntArray:
    """Number distinct codes 0, 1, 2, … in order of first appearance."""
    return pd.factorize(codes)[0]


def subdivide(groups: IntArray, parts: IntArray) -> IntArray:
    """Number the distinct pairs of a group and a part, in order of first appearance."""
    return renumber(groups * (parts.max() + 1) + parts)


def first_rows(codes: IntArray) -> IntArray:
    return np.unique(codes, return_index=True)[1]


def repeats(codes: IntArray) -> bool:
    """Tell whether codes numbered 0, 1, 2, … hold any number twice."""
    return bool(codes.max() + 1 < len(codes))
