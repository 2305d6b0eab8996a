"""Turning columns of text into numbers, where they are numbers, whichever decimal mark the file uses."""

import unicodedata

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from emulator.core.errors import InputError
from emulator.tables.columns import MISSING
from emulator.tables.formats import unescape_formulas
from emulator.tables.names import hint

_SPACE = "[ \u00a0\u2009\u202f'’]"  # these can only group thousands
_WRITTEN_WITH = {
    mark: rf"^[+-]?(\d*|[1-9]\d{{0,2}}((\{other}|{_SPACE})\d{{3}})+)(\{mark}\d*)?([eE][+-]?\d+)?$|^[+-]?(?i:inf)$"
    for mark, other in (".,", ",.")
}
_IDENTIFIER = r"^(0\d+|\d{16,})$"  # as a number, it would lose its leading zeros or its last digits


def typed(names: list[str], columns: list[pa.ChunkedArray], rows: pd.Index) -> list[pa.ChunkedArray]:
    """Return each column as integers, floats, booleans or text.

    "1,234" alone could be either of two numbers, so the rest of the file must show which mark is the decimal one.
    """
    columns = [_booleans(text) for text in columns]
    readings = [_readings(text) if text.type == pa.string() else {} for text in columns]
    marks = {next(iter(found)) for found in readings if len(found) == 1} - {""}
    result = []
    for name, text, found in zip(names, columns, readings, strict=True):
        if len(found) == 2:
            separator = "," if _any(text, ",") else "."
            if (separator == "," and len(marks) != 1) or (separator == "." and marks == {","}):
                at = pc.index(pc.match_substring(text, separator), True).as_py()
                raise InputError(
                    f"row {rows[at]}, column '{name}': in '{text[at]}', the '{separator}' could mark decimals or "
                    "thousands. Save the numbers without thousands separators and with a decimal point, or as xlsx."
                )
        mark = "" if "" in found else "," if marks == {","} else "."
        result.append(_narrowed(name, found[mark], text) if mark in found else _labels(text))
    return result


def _booleans(text: pa.ChunkedArray) -> pa.ChunkedArray:
    first = text[0].as_py() or "true"
    return pc.equal(pc.utf8_lower(text), "true") if first.lower() in ("true", "false") and _is_boolean(text) else text


def _is_boolean(text: pa.ChunkedArray) -> bool:
    return text.null_count < len(text) and _all(text, "^(?i:true|false)$")


def _readings(text: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """Return the column's numbers under each decimal mark that fits them all; under "" if the mark is of no matter."""
    if (plain := _floats(text)) is not None:  # by far the commonest case, so it is settled on few cells
        dotted = pc.match_substring(text, ".")
        if not pc.any(dotted).as_py():
            return {"": plain}
        if not _all(text[pc.index(dotted, True).as_py() :][:100], _WRITTEN_WITH[","]):
            return {".": plain}
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING))), None, text)
    if text.null_count == len(text):
        return {}
    text = pc.replace_substring(text, "−", "-")
    found = {}
    for mark, pattern in _WRITTEN_WITH.items():
        if _all(text, pattern):
            bare = pc.replace_substring_regex(text, f"{_SPACE}|[{'.,'.replace(mark, '')}]", "")
            if (numbers := _floats(pc.replace_substring(bare, mark, "."))) is not None:
                found[mark] = numbers
    return {"": found["."]} if "." in found and not _any(text, "[.,]") else found


def _narrowed(name: str, numbers: pa.ChunkedArray, text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keep whole numbers as integers, and identifiers such as 007 as text."""
    if hint(name) in ("subject", "thing") and _any(
        text, "[.,eE]"
    ):  # sites 1.1 and 1.10 differ, and well 1E5 is no number
        return text
    if not pc.all(pc.equal(pc.floor(numbers), numbers)).as_py():
        return numbers
    if _any(text, _IDENTIFIER):
        return text
    return text.cast(pa.int64()) if not text.null_count and _all(text, r"^(0|-?[1-9]\d{0,14})$") else numbers


def _labels(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo our writer's escape, and store accents one way, so that labels that look alike are equal."""
    if text.type != pa.string():
        return text
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        distinct = text.unique().drop_null()
        composed = pa.array([unicodedata.normalize("NFC", label) for label in distinct.to_pylist()])
        text = composed.take(pc.index_in(text, distinct))
    return unescape_formulas(text)


def _floats(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        text[:100].cast(pa.float64())  # a failing cast is slow, so fail early
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _any(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (text[:100], text))
