"""Getting the cells out of a text file."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from emulator.core.errors import InputError
from emulator.tables.formats import require_size
from emulator.tables.layout import HEAD_ROWS, Cells, Row, extent, find_delimiter, find_header, is_number

_UNCLOSED = "Look for a quotation mark that is never closed."


def delimited_cells(path: Path, unheaded: Row) -> Cells:
    data = utf8(path)
    try:
        delimiter = find_delimiter(list(islice(_lines(data), HEAD_ROWS)) or [""])
        # Arrow's reader is quick, but knows neither aligned columns nor a space before a quotation mark.
        if delimiter == " ":
            data, delimiter = _rewritten(_aligned_rows(data), "\t"), "\t"
        elif b' "' in data and re.search(re.escape(delimiter).encode() + b' +"', data):
            data = _rewritten(csv.reader(_lines(data), delimiter=delimiter, skipinitialspace=True), delimiter)
        reader = csv.reader(_lines(data), delimiter=delimiter)
        head = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    except csv.Error as error:
        raise InputError(f"this is not a table: {error}. {_UNCLOSED}") from None
    names, start = find_header([row for row, _ in head], unheaded)
    body = [row for row, _ in head[start:] if extent(row)]
    if not body:
        return Cells(names, [], pd.RangeIndex(0))
    if delimiter == "\t" and names[-1] and all(extent(row) == len(names) + 1 for row in body):
        names = ["", *names]  # R gives its row names no heading
    # The header and the rows may differ in how many empty cells trail them.
    fitting = Counter(len(row) for row in body if extent(row) <= len(names) and len(row) >= extent(names))
    width = fitting.most_common(1)[0][0] if fitting else len(names)
    require_size(data.count(b"\n") - start, width)
    offset = sum(len(line.encode()) for line in islice(_lines(data), head[start - 1][1] if start else 0))
    cells = Cells(names, *_body(pa.py_buffer(data)[offset:], delimiter, width, start))
    _refuse_swallowed_rows(cells, delimiter)
    return cells


def utf8(path: Path) -> bytes:
    """Take the first encoding that decodes the file. Judging by language, as is the default, garbles a lone Ω or µ."""
    match = charset_normalizer.from_path(
        path, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()  # fmt: skip
    if match is None or b"\0" in (data := match.output())[:4096]:
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252. Save it again as 'CSV UTF-8', or as xlsx.")
    return data


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _rewritten(rows: Iterable[Row], delimiter: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def _aligned_rows(data: bytes) -> Iterator[Row]:
    """Split at runs of spaces. A line of text that holds spaces of its own is split so as to match the rows."""

    def split(line: str) -> Row:
        return (
            next(csv.reader([line.expandtabs(1)], delimiter=" ", skipinitialspace=True))
            if '"' in line
            else line.split()
        )

    widths = Counter(len(row) for row in map(split, islice(_lines(data), HEAD_ROWS)) if any(map(is_number, row)))
    width = widths.most_common(1)[0][0] if widths else 0
    for line in _lines(data):
        line = re.sub(r"^([#%]) *", r"\1", line.strip())
        if len(row := split(line)) > width:
            apart, with_units = re.split(r"\s{2,}", line), re.split(r"\s+(?![(\[\s])", line)
            row = next((each for each in (apart, with_units) if len(each) == width), row)
            if len(row) > width and not is_number(row[-1]):
                row = [line]  # a title
        yield [re.sub("^[#%]", "# ", row[0]), *row[1:]] if row else row


def _body(data: pa.Buffer, delimiter: str, width: int, above: int) -> tuple[list[pa.ChunkedArray], pd.Index]:
    """Return the columns of text and the rows' numbers, given how many rows come before them."""
    misfits: list[pa.csv.InvalidRow] = []

    def on_misfit(row: pa.csv.InvalidRow) -> str:
        misfits.append(row)
        return "error" if row.text.replace(delimiter, "").strip() else "skip"

    keys = [str(k) for k in range(width)]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**22 * (1 + width // 200)),
            pa.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_misfit
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid:
        if not misfits:
            raise InputError(f"this is not a table. {_UNCLOSED}") from None
        last = misfits[-1]
        hint = "a decimal comma, or text that needs quotes" if last.actual_columns > width else "a note or a cut line"
        raise InputError(
            f"row {above + last.number} should have {width} cells, but has {last.actual_columns}: "
            f"{last.text[:60]!r}. Look for {hint}."
        ) from None
    rows = pd.RangeIndex(above + 1, above + 1 + len(table) + len(misfits))
    return table.columns, rows.delete([row.number - 1 for row in misfits])


def _refuse_swallowed_rows(cells: Cells, delimiter: str) -> None:
    """A stray quotation mark in the last column turns the rows after it into one cell, and leaves no ragged row.

    They differ from a remark over several lines by having this row's cells, with numbers in the same places.
    """
    *others, last = cells.columns
    for at in np.flatnonzero(pc.match_substring(last, "\n")).tolist() if others else ():
        text, numbers = last[at].as_py(), [is_number(column[at].as_py()) for column in others]
        lines = [line.split(delimiter)[:-1] for line in text.splitlines()[1:] if line.strip()]
        alike = [len(line) == len(numbers) and list(map(is_number, line)) == numbers for line in lines]
        if 2 * sum(alike) > len(alike) and (any(numbers) or (at == len(last) - 1 and text.endswith("\n"))):
            raise InputError(f"row {cells.rows[at]} opens a quotation mark that it does not close.")
