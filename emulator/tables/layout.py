"""Finding a table in its first rows: the delimiter, the header below any title, and the columns' names."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from emulator.core.errors import InputError
from emulator.tables.columns import MISSING

HEAD_ROWS = 200
Row = Sequence[str]

_NUMBER = re.compile(r"\s*[+−-]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][+-]?\d+)?\s*")
_COMMENT = re.compile(r"[#%!].")


class Cells(NamedTuple):
    names: list[str]
    columns: list[pa.ChunkedArray]  # of text
    rows: pd.Index  # as a spreadsheet numbers them


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits every row alike; failing that, the one that sets the most numbers apart.

    A space stands for columns that are aligned with any number of them.
    """
    if declared := re.fullmatch(r"sep=([\t;,|])\s*", lines[0]):  # Excel's own hint
        return declared[1]

    def merit(delimiter: str) -> tuple[bool, int, int]:
        filled = []
        with suppress(csv.Error):  # under the wrong delimiter, a wide row is one cell, and too long for one
            filled = [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if extent(row)]
        rows = [row for row in filled if len(row) > 1]
        alike = max(Counter(map(len, rows)).values(), default=0)
        return 0 < alike == len(filled), sum(is_number(cell) for row in rows for cell in row[:50]), alike

    merits = {delimiter: merit(delimiter) for delimiter in "\t;|,"}
    best = max(merits, key=merits.__getitem__)  # a tie goes against the comma, which may be a decimal mark
    last = [line for line in lines if line.strip()][-3:]
    words = [word for line in last for word in line.split()]
    aligned = all(len(line.split()) > 1 for line in last[-2:]) and any(map(is_number, words))
    unexplained = all(best not in word or (word.count(",") == 1 and is_number(word)) for word in words)
    return " " if aligned and unexplained and not merits[best][0] and "\t" not in "".join(last) else best


def find_header(rows: Sequence[Row], unheaded: Row) -> tuple[list[str], int]:
    """Return the columns' names, and how many rows come before the data.

    The header is the first row that is as wide as the table; narrower rows above it are titles. Of the comments above
    a table, only the last can be its header.
    """
    filled = [(k, row) for k, row in enumerate(rows) if extent(row)]
    if not filled:
        raise InputError("the file is empty.")
    comments = next((i for i, (_, row) in enumerate(filled) if not _is_comment(row)), 0)
    if comments:
        filled = filled[comments if _is_words(filled[comments][1]) else comments - 1 :]
    widths = Counter(extent(row) for _, row in reversed(filled))
    numeric_widths = Counter(extent(row) for _, row in reversed(filled) if any(map(is_number, row)))
    width = (numeric_widths or widths).most_common(1)[0][0]
    at = next(i for i, (_, row) in enumerate(filled) if extent(row) >= width)
    while at + 1 < len(filled) and _is_comment(filled[at][1]) and _is_words(filled[at + 1][1]):
        at += 1  # a comment, below a title, that happens to hold delimiters
    k, header = filled[at]
    if any(map(is_number, header)) and not _names_numbers(header, [row for _, row in filled[at + 1 :]]):
        if at and _is_words(filled[at - 1][1]) and not (unheaded and _is_comment(filled[at - 1][1])):
            k, header = filled[at - 1]  # the header is there, but shorter than its rows
        elif at and _is_comment(above := filled[at - 1][1]) and len(above[0][1:].split()) == width and not unheaded:
            return above[0][1:].split(), k  # as NumPy writes a header, whatever the delimiter
        elif 2 * sum(map(is_number, header)) > width:
            if sum(map(is_number, header)) == width == len(unheaded):
                return list(unheaded), k
            raise InputError(f"row {k + 1} holds numbers where the columns' names should be. Add a header row.")
    first = re.sub("^[#%] " if comments > 1 else "^# ", "", header[0])  # with no comment above it, `% fat` is a name
    return [" ".join(name.split()) for name in (first, *header[1:])], k + 1


def extent(row: Row) -> int:
    """Count the cells up to the last that holds something."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1].strip()), 0)


def _is_words(row: Row) -> bool:
    return extent(row) > 1 and not any(map(is_number, row))


def _is_comment(row: Row) -> bool:
    return bool(_COMMENT.match(row[0])) or (extent(row) == 1 and row[0] in ("#", "%", "!"))


def _names_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Tell whether the numbers in a row are names, such as frequencies or m/z values, and not the first values.

    They are if they run one way, or if a word beside them is unlike the column under it: numbers, or a few labels.
    """
    if below and _is_words(below[0]) and not is_number(row[0]):  # samples in columns, above their labels
        return True
    for k, cell in enumerate(row[:50]):
        under = [other[k] for other in below if k < len(other) and other[k].strip()]
        if cell.strip().lower() not in MISSING and not is_number(cell) and len(under) > 3:
            labels = cell not in under and min(Counter(under).values()) > 1
            if labels or all(map(is_number, under)):
                return True
    try:
        numbers = [float(cell.replace(",", ".")) for cell in row if is_number(cell)]
    except ValueError:
        return False
    steps = {(abs(a) < abs(b)) - (abs(a) > abs(b)) for a, b in pairwise(numbers)}
    enough = len(numbers) > 3 or 1 < len(numbers) < sum(bool(cell.strip()) for cell in row)  # or beside a label's name
    return enough and (min(numbers) >= 0 or max(numbers) < 0) and steps in ({1}, {-1})
