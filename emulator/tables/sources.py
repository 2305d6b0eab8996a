"""Getting the cells out of each kind of file."""

import csv
import warnings
import zipfile
from collections import Counter
from datetime import datetime
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from emulator import limits
from emulator.errors import InputError, listed
from emulator.tables.formats import require_size
from emulator.tables.layout import HEAD_ROWS, Row, extent, find_delimiter, find_header

_PANDAS_INDEX = "__index_level_0__"
_NOT_UTF8 = "this is not UTF-8 text. Save it again as 'CSV UTF-8', or as xlsx."


class Cells(NamedTuple):
    names: list[str]
    columns: list[pa.ChunkedArray]  # of text
    rows: pd.Index  # as a spreadsheet numbers them


def delimited_cells(path: Path, unheaded: Row) -> Cells:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(iter(partial(file.readline, 2**20), ""), HEAD_ROWS)) or [""]
        if "\0" in lines[0]:
            raise InputError(_NOT_UTF8)
        delimiter = find_delimiter(lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        head, lines_read = zip(*((row, reader.line_num) for row in reader), strict=True)
    except UnicodeDecodeError:
        raise InputError(_NOT_UTF8) from None
    except csv.Error as error:
        raise InputError(f"this is not a table: {error}. Look for a quotation mark that is never closed.") from None
    names, start = find_header(head, unheaded)
    body = [row for row in head[start:] if extent(row)]
    if not body:
        return Cells(names, [], pd.RangeIndex(0))
    # The header and the rows may differ in how many empty cells trail them.
    fitting = Counter(len(row) for row in body if extent(row) <= len(names) and len(row) >= extent(names))
    width = fitting.most_common(1)[0][0] if fitting else len(names)
    with path.open("rb") as raw:
        require_size(sum(block.count(b"\n") for block in iter(partial(raw.read, 2**20), b"")) - start, width)

    misfits: list[pa.csv.InvalidRow] = []

    def on_misfit(row: pa.csv.InvalidRow) -> str:
        misfits.append(row)
        return "error" if row.text.replace(delimiter, "").strip() else "skip"

    keys, skipped = [str(k) for k in range(width)], (0, *lines_read)[start]
    try:
        with pa.OSFile(str(path)) as source:
            table = pa.csv.read_csv(
                source,
                pa.csv.ReadOptions(column_names=keys, skip_rows=skipped, use_threads=False, block_size=2**22),
                pa.csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_misfit,
                ),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
            )
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise InputError(_NOT_UTF8) from None
        if not misfits:
            raise InputError("this is not a table. Look for a quotation mark that is never closed.") from None
        last = misfits[-1]
        hint = "a decimal comma, or text that needs quotes" if last.actual_columns > width else "a note or a cut line"
        raise InputError(
            f"row {last.number - skipped + start} should have {width} cells, but has {last.actual_columns}: "
            f"{last.text[:60]!r}. Look for {hint}."
        ) from None
    rows = pd.RangeIndex(start + 1, start + 1 + len(table) + len(misfits))
    cells = Cells(names, table.columns, rows.delete([row.number - skipped - 1 for row in misfits]))
    _refuse_swallowed_rows(cells, delimiter)
    return cells


def _refuse_swallowed_rows(cells: Cells, delimiter: str) -> None:
    """A stray quotation mark in the last column turns the rows after it into one cell, and leaves no ragged row."""
    last, commas = cells.columns[-1], len(cells.columns) - 1
    for at in np.flatnonzero(pc.match_substring(last, "\n")).tolist():
        lines = last[at].as_py().splitlines()[1:]
        if commas and lines and all(line.count(delimiter) == commas and ", " not in line for line in lines):
            raise InputError(f"row {cells.rows[at]} opens a quotation mark that it does not close.")


def xlsx_cells(path: Path, unheaded: Row) -> Cells:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.require_at_most(unpacked, limits.XLSX_BYTES, "bytes, unpacked,", "Save it as CSV or Parquet.")
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # of styles, which we do not read
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                if sheet.sheet_state == "visible":
                    sheets[sheet.title] = [_text_row(k, row) for k, row in enumerate(sheet.values)]
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise InputError(f"this is not a readable xlsx workbook ({error}).") from None
    tables = {title: rows for title, rows in sheets.items() if any(map(extent, rows))}
    if len(tables) > 1:  # a sheet of notes has no second column
        tables = {title: rows for title, rows in tables.items() if max(map(extent, rows)) > 1} or tables
    if len(tables) > 1:
        raise InputError(f"several sheets hold data ({listed(tables)}). Save the one you mean as a file of its own.")
    rows = next(iter(tables.values()), [])
    names, start = find_header(rows[:HEAD_ROWS], unheaded)
    require_size(len(rows) - start, max(map(len, rows)))
    columns = [pa.chunked_array([column], pa.string()) for column in zip_longest(*rows[start:], fillvalue="")]
    return Cells(names, columns, pd.RangeIndex(start + 1, len(rows) + 1))


def _text_row(above: int, values: tuple[object, ...]) -> Row:
    row = ["" if v is None else str(v).removesuffix(" 00:00:00" if isinstance(v, datetime) else "") for v in values]
    del row[extent(row) :]  # formatting alone can stretch a row to the sheet's edge
    require_size(above, len(row))
    return row


def parquet_table(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            require_size(file.metadata.num_rows, file.metadata.num_columns)
            stored = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this is not a readable Parquet file ({error}).") from None
    if nested := [field.name for field in stored.schema if pa.types.is_nested(field.type)]:
        raise InputError(f"column '{nested[0]}' holds lists or records, where a table has one value a cell.")
    first = sorted(range(stored.num_columns), key=lambda k: stored.field(k).name != _PANDAS_INDEX)
    table: pd.DataFrame = stored.select(first).to_pandas(ignore_metadata=True)
    return table.rename(columns={_PANDAS_INDEX: ""}).set_axis(pd.RangeIndex(2, len(table) + 2))
