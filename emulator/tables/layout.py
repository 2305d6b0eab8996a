"""Finding a table in its first rows: the delimiter, the header below any title, and the columns' names."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from emulator.errors import InputError

HEAD_ROWS = 200
Row = Sequence[str]

_NUMBER = re.compile(r"\s*[+−-]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][+-]?\d+)?\s*")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits every row alike; failing that, the one that sets the most numbers apart."""
    if declared := re.fullmatch(r"sep=([\t;,|])\s*", lines[0]):  # Excel's own hint
        return declared[1]

    def merit(delimiter: str) -> tuple[bool, int, int]:
        filled = [row for row in csv.reader(lines, delimiter=delimiter) if extent(row)]
        rows = [row for row in filled if len(row) > 1]
        alike = max(Counter(map(len, rows)).values(), default=0)
        return alike == len(filled), sum(is_number(cell) for row in rows for cell in row[:50]), alike

    return max("\t;|,", key=merit)  # a tie goes against the comma, which may be a decimal mark


def find_header(rows: Sequence[Row], unheaded: Row) -> tuple[list[str], int]:
    """Return the columns' names, and how many rows come before the data.

    The header is the first row that is as wide as the table; narrower rows above it are titles.
    """
    filled = [(k, row) for k, row in enumerate(rows) if extent(row)]
    if not filled:
        raise InputError("the file is empty.")
    widths = Counter(extent(row) for _, row in reversed(filled))
    numeric_widths = Counter(extent(row) for _, row in reversed(filled) if any(map(is_number, row)))
    width = (numeric_widths or widths).most_common(1)[0][0]
    at = next(i for i, (_, row) in enumerate(filled) if extent(row) >= width)
    while at + 1 < len(filled) and re.match("#.", filled[at][1][0]) and _is_words(filled[at + 1][1]):
        at += 1  # a comment that happens to hold delimiters
    k, header = filled[at]
    if any(map(is_number, header)) and not _names_a_series(header):
        if at and _is_words(filled[at - 1][1]):  # the header is there, but shorter than its rows
            k, header = filled[at - 1]
        elif 2 * sum(map(is_number, header)) > width:
            if sum(map(is_number, header)) == width == len(unheaded):
                return list(unheaded), k
            raise InputError(f"row {k + 1} holds numbers where the columns' names should be. Add a header row.")
    return [" ".join(name.split()) for name in (header[0].removeprefix("# "), *header[1:])], k + 1


def extent(row: Row) -> int:
    """Count the cells up to the last that holds something."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1].strip()), 0)


def _is_words(row: Row) -> bool:
    return extent(row) > 1 and not any(map(is_number, row))


def _names_a_series(row: Row) -> bool:
    """Tell whether the numbers in a row run one way, as columns named by frequency do."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in row if is_number(cell)]
    except ValueError:
        return False
    steps = {(a < b) - (a > b) for a, b in pairwise(numbers)}
    enough = len(numbers) > 3 or 1 < len(numbers) < sum(bool(cell.strip()) for cell in row)  # or beside a label's name
    return enough and min(numbers) >= 0 and steps in ({1}, {-1})
