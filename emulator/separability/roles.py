"""What a table's columns are for when nobody says: features, groups, or neither."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from emulator.arrays import IntArray
from emulator.columns import is_row_number, numeric_columns
from emulator.separability.labels import identities

_SUBJECT = r"patient|subject|participant|donor|animal"
_NUMBER = r"(id|idx|index|no|nr|num|number|code|#)"
_SUBJECT_NAME = re.compile(rf"({_SUBJECT}) ?{_NUMBER}?")
_IDENTIFIER_NAME = re.compile(
    rf"({_SUBJECT}|case|sample|specimen|record|row|run|group|site|slide|batch|placement|sweep|replicate|fold)"
    rf" ?{_NUMBER}?"
    r"|(.* )?(id|idx)|id .*|index|no|nr|#|[ps]id|mrn|barcode|accession|unnamed: \d+"
)
_SPECTRAL_NAME = re.compile(r"[zx]\d+|fmid")
_OWN_NAME = re.compile(r"patient|study|tissue|note|.+ [um]m")
_MANY = 10  # distinct values, from which a column is more likely to name individuals than kinds


def default_features(table: pd.DataFrame, taken: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Return the columns to use as features, and the reason for leaving out each of the others.

    `taken` gives the reasons that are known already.
    """
    measurable = _measurable(table)
    left_out = dict(taken)
    if measurable is not None:
        left_out = {name: "not measured by a probe" for name in table.columns if name not in measurable} | left_out
    rest = table.drop(columns=list(left_out))
    numbers = set(numeric_columns(rest))
    for name in rest.columns:
        column = rest[name]
        if not column.notna().any():
            left_out[name] = "blank"
        elif name not in numbers and column.dtype.kind != "b":
            left_out[name] = "not numbers"
        elif measurable is None and _is_identifier(column):
            left_out[name] = "row number or identifier"
    return [name for name in rest.columns if name not in left_out], left_out


def default_group(table: pd.DataFrame, label: str, classes: IntArray) -> str | None:
    """Name the column that tells which rows belong together, if there is one.

    That is a column named like `patient`. Failing that, it is a column of many names or identifiers that repeat and
    each keep to one class: such rows would give each other away across folds.
    """
    others = [name for name in table.columns if name != label and table[name].notna().any()]
    for name in others:
        if _SUBJECT_NAME.fullmatch(_words(name)):
            return name
    numbers = set(numeric_columns(table[others]))
    nested = {}
    for name in others:
        if name not in numbers or _is_identifier(table[name]):
            codes = identities(table[name])
            count = codes.max() + 1
            if _MANY <= count < len(table) and codes.min() == 0 and _pairs(codes, classes) == count:
                nested[name] = count
    return min(nested, key=nested.__getitem__, default=None)  # the coarsest keeps the finer ones whole too


def _pairs(codes: IntArray, classes: IntArray) -> int:
    return len(pd.unique(codes * (classes.max() + 1) + classes))


def _measurable(table: pd.DataFrame) -> set[str] | None:
    """Return what a probe can measure, if this is a table of cohorts, runs or indices: the rest is hidden truth."""
    words = {name: _words(name) for name in table.columns}
    for listing in (name for name in table.columns if words[name] == "measured"):
        lists = [{_words(name) for name in str(cell).split(";")} for cell in table[listing].dropna().unique()]
        if lists and all(names.intersection(words.values()) for names in lists):
            shared = set.intersection(*lists)
            return {name for name in table.columns if words[name] in shared}
    present = set(words.values())
    if ("fmid" in present or {"z1", "z14"} <= present) and any(map(_OWN_NAME.fullmatch, present)):
        return {name for name in table.columns if _SPECTRAL_NAME.fullmatch(words[name])}
    return None


def _is_identifier(column: pd.Series) -> bool:
    if _IDENTIFIER_NAME.fullmatch(_words(column.name)):
        return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())
    if column.dtype.kind not in "fiu" or not (column % 1 == 0).all():
        return False
    steps = np.diff(column.to_numpy(dtype=float))
    counts_up = (steps > 0).all() or (column.iloc[0] in (0, 1) and np.isin(steps, (0, 1)).all())
    return is_row_number(column) or bool(counts_up and np.count_nonzero(steps) >= 2 * _MANY)


def _words(name: object) -> str:
    """Split `PatientID`, `patient_id` and `Patient.Id` alike into `patient id`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=I[Dd]$)|[_.-]", " ", str(name)).casefold().split())
