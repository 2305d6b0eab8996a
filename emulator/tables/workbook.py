"""Reading and writing xlsx workbooks."""

import math
import re
import warnings
import zipfile
from datetime import date, datetime, time
from itertools import zip_longest
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.utils import range_boundaries

from emulator.core import limits
from emulator.core.errors import InputError, listed
from emulator.tables.formats import require_size
from emulator.tables.layout import HEAD_ROWS, Cells, Row, extent, find_header

_LONGEST_TEXT = 32_767
_ISO_DATE = r"^(19|2\d)\d\d-\d\d-\d\d( \d\d:\d\d:\d\d)?$"
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell [^>]*?ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?c ([^>/]*)>\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?")


def xlsx_cells(path: Path, unheaded: Row) -> Cells:
    try:
        with zipfile.ZipFile(path) as archive, warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            unpacked = sum(member.file_size for member in archive.infolist())
            limits.require_at_most(unpacked, limits.XLSX_BYTES, "bytes, unpacked,", "Save it as CSV or Parquet.")
            sheet, rows = _only_table(openpyxl.load_workbook(file, read_only=True, data_only=True))
            xml = archive.read(sheet._worksheet_path)  # a sheet that is streamed shows neither merges nor formulas
            _require_values(xml, b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"))
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise InputError(f"this is not a readable xlsx workbook ({error}).") from None
    names, start = find_header(rows[:HEAD_ROWS], unheaded)
    require_size(len(rows) - start, width := max(map(len, rows)))
    for merged in _MERGED.findall(xml) if b"mergeCell" in xml else ():
        left, top, right, bottom = range_boundaries(merged.decode())
        if start < top <= len(rows) and left <= len(rows[top - 1]):  # below the header, it stands for all its cells
            value, right = rows[top - 1][left - 1], min(right, width)
            for row in rows[top - 1 : bottom]:
                row += [""] * (right - len(row))
                row[left - 1 : right] = [value] * (right - left + 1)
    columns = [pa.chunked_array([column], pa.string()) for column in zip_longest(*rows[start:], fillvalue="")]
    return Cells(names, columns, pd.RangeIndex(start + 1, len(rows) + 1))


def _only_table(book: Any) -> tuple[Any, list[list[str]]]:
    sheets = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        if sheet.sheet_state == "visible":
            sheets[sheet] = [_text_row(k, row) for k, row in enumerate(sheet.values)]
    tables = [sheet for sheet, rows in sheets.items() if any(rows)]
    if len(tables) > 1:  # a sheet of notes has no second column
        tables = [sheet for sheet in tables if max(map(len, sheets[sheet])) > 1] or tables
    if len(tables) > 1:
        titles = listed(sheet.title for sheet in tables)
        raise InputError(f"several sheets hold data ({titles}). Save the one you mean as a file of its own.")
    return (tables[0], sheets[tables[0]]) if tables else (book.worksheets[0], [])


def _text_row(above: int, values: tuple[object, ...]) -> list[str]:
    row = ["" if v is None else str(v).removesuffix(" 00:00:00" if isinstance(v, datetime) else "") for v in values]
    del row[extent(row) :]  # formatting alone can stretch a row to the sheet's edge
    require_size(above, len(row))
    return row


def _require_values(xml: bytes, never_calculated: bool) -> None:
    """A program that writes formulas stores no value for them, or else 0 for all, until a spreadsheet calculates."""
    formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >]", xml) else []
    placeholders = never_calculated and all(value == b"0" for _, value in formulas)
    for attributes, value in formulas:
        if placeholders or not (value or b't="str"' in attributes):
            cell = b"".join(re.findall(rb'\br="(\w+)"', attributes)).decode()
            raise InputError(
                f"the formula in cell {cell} has no stored value. Open the file in a spreadsheet, and save it."
            )


def write_xlsx(tables: list[pa.Table], path: Path) -> None:
    """Write text as text, whole, and numbers and dates exactly."""
    book = openpyxl.Workbook(write_only=True)
    sheet, table = book.create_sheet(), pa.concat_tables(tables)
    columns = [_storable(name, column) for name, column in zip(table.column_names, table.columns, strict=True)]

    def cell(value: object) -> object:
        if value is None or isinstance(value, bool | time):
            return value
        if isinstance(value, date) and value.year >= 1900 and getattr(value, "tzinfo", None) is None:
            return value.date() if isinstance(value, datetime) and value.time() == time() else value
        written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        # Left to itself, openpyxl rounds floats to 16 digits and takes "=…" for a formula. A sheet keeps 15 digits.
        exact = math.isfinite(value) if isinstance(value, float) else isinstance(value, int) and abs(value) < 10**15
        written.data_type = "n" if exact else "s"
        return written

    sheet.append([cell(name) for name in table.column_names])
    for batch in pa.table(columns, names=table.column_names).to_batches(10_000):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([cell(value) for value in row])
    book.save(path)


def _storable(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Refuse text that a cell would cut, and make dates again of a column of them, which the reader gave as text."""
    if not pa.types.is_dictionary(column.type):
        return column
    text = column.cast(pa.string())
    if (longest := pc.max(pc.utf8_length(text)).as_py() or 0) > _LONGEST_TEXT:
        raise InputError(
            f"column '{name}' has a cell of {longest:,} characters, and a workbook's hold {_LONGEST_TEXT:,}. "
            "Write .csv or .parquet."
        )
    try:
        return text.cast(pa.timestamp("s")) if pc.all(pc.match_substring_regex(text, _ISO_DATE)).as_py() else text
    except pa.ArrowInvalid:  # such as 2024-13-45
        return text
