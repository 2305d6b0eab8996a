"""Columns of labels: their distinct values, and which class is the positive one."""

import re

import numpy as np
import pandas as pd

from emulator.arrays import IntArray
from emulator.errors import InputError, listed, suggest

_POSITIVE = re.compile(r"parathyroid|malignant|cancer|carcinoma|tumou?r|diseased?|abnormal|poor|case|positive|yes|true")
_NEGATIVE = re.compile(r"benign|normal|healthy|control|good|negative|no|false|0|-1")


def spelling(value: object) -> str:
    """Write a label as its owner would: 1 for the 1.0 of a column that has blanks, and no spaces around it."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def key(value: object) -> str:
    """Return what two spellings of one label share."""
    return spelling(value).casefold()


def levels(column: pd.Series) -> tuple[IntArray, list[str]]:
    """Return each row's level (−1 for a blank) and the levels' names. Case and outer spaces make no difference."""
    codes, values = pd.factorize(column)
    merged, _ = pd.factorize(pd.Series([key(value) or None for value in values], dtype=object))
    found, first = np.unique(merged, return_index=True)
    return np.append(merged, -1)[codes], [spelling(values[k]) for k in first[found >= 0]]


def identities(column: pd.Series) -> IntArray:
    """Number the distinct values of a column of identifiers from 0, with −1 for a blank. Quick on millions of them."""
    if column.dtype.kind not in "fiub":
        column = column.astype("str").str.strip().str.lower().replace("", None)
    return pd.factorize(column)[0]


def choose_positive(label: str, classes: list[str], counts: IntArray, wanted: object | None) -> int:
    """Return the position of the positive class.

    Unless one is `wanted`, there must be two classes. A telling name decides between them, or else the rarer is taken.
    """
    if len(classes) < 2:
        held = f"only the class '{classes[0]}'" if classes else "no labels"
        raise InputError(f"column '{label}' holds {held}, and two classes are needed.")
    keys = [key(name) for name in classes]
    if wanted is not None:
        for candidate in (wanted, _number(wanted)):
            if key(candidate) in keys:
                return keys.index(key(candidate))
        raise InputError(f"column '{label}' has no class '{wanted}'. {suggest(spelling(wanted), classes)}")
    if len(classes) > 2:
        raise InputError(
            f"column '{label}' has {len(classes):,} classes: {listed(classes, most=30)}. "
            "Name one with --positive, to set it against the rest."
        )
    telling = [bool(_POSITIVE.fullmatch(name)) - bool(_NEGATIVE.fullmatch(name)) for name in keys]
    return max((0, 1), key=lambda k: (telling[k], -counts[k], keys[k]))


def _number(value: object) -> object:
    try:
        return float(str(value))
    except ValueError:
        return value
