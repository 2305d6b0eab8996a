"""Writing a table whole or not at all, with exact numbers and with text that a spreadsheet will not run."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from emulator.core import limits
from emulator.core.files import atomic_write, require_writable
from emulator.tables.formats import escape_formulas, extension, naming
from emulator.tables.reading import read_table

_TEXT = (pa.string(), pa.large_string())
_LABELS = pa.dictionary(pa.int32(), pa.string())


def check_writable(path: str | Path, rows: int | None = None) -> None:
    """Refuse, ahead of long work, a table that could not be written at its end."""
    path = Path(path)
    with naming(path):
        if extension(path) == ".xlsx" and rows is not None:
            limits.require_at_most(rows, limits.XLSX_ROWS, "rows in a sheet", "Write .parquet or .csv.")
    require_writable(path)


def write_table(table: pd.DataFrame | str | Path, path: str | Path) -> None:
    """Write a table, without its index, as CSV, xlsx or Parquet, or with tabs under any other of its extensions."""
    rows = table if isinstance(table, pd.DataFrame) else read_table(table)
    check_writable(path, len(rows))
    write_chunks([rows], path)


def write_chunks(tables: Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write one or more tables with the same columns, one below the other, holding one at a time."""
    path = Path(path)
    check_writable(path)
    chunks = map(_to_arrow, tables)
    first = next(chunks)
    alike = chain([first], (chunk.select(first.column_names).cast(first.schema) for chunk in chunks))
    with atomic_write(path) as temporary:
        match extension(path):
            case ".parquet":
                from emulator.tables.parquet import write_parquet

                write_parquet(alike, first.schema, temporary)
            case ".xlsx":
                from emulator.tables.workbook import write_xlsx

                whole: list[pa.Table] = []
                for chunk in alike:  # a sheet is small, so it is all checked before the slow work starts
                    whole.append(chunk)
                    check_writable(path, sum(map(len, whole)))
                with naming(path):
                    write_xlsx(whole, temporary)
            case kind:
                _write_delimited(alike, first.column_names, temporary, "," if kind == ".csv" else "\t")


def _to_arrow(table: pd.DataFrame) -> pa.Table:
    """Convert a table, with its text dictionary-encoded so that each distinct label is handled once."""
    columns = []
    for _, series in table.items():
        try:
            column = pa.array(series, from_pandas=True)
        except pa.ArrowInvalid, pa.ArrowTypeError:  # numbers and text in one column
            column = pa.array(series.astype("str"), from_pandas=True)
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if pa.types.is_dictionary(column.type):
            textual = column.type.value_type in _TEXT
            column = column.cast(_LABELS) if textual else column.dictionary_decode()
        elif column.type in _TEXT:
            column = column.cast(pa.string()).dictionary_encode()
        columns.append(column)
    return pa.table(columns, names=[str(name) for name in table.columns])


def _write_delimited(chunks: Iterator[pa.Table], names: list[str], path: Path, delimiter: str) -> None:
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(escape_formulas(pa.array(names)).to_pylist())
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        for batch in (batch for chunk in chunks for batch in chunk.to_batches()):
            quoting, columns = "none", batch.columns
            for k, column in enumerate(columns):
                if pa.types.is_timestamp(column.type):  # as people write them: no time for a date, nor zeros after it
                    text = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+(Z|[+-]|$)", r"\1")
                    columns[k] = pc.replace_substring_regex(text, " 00:00:00$", "")
                elif column.type == _LABELS:
                    columns[k] = pa.DictionaryArray.from_arrays(column.indices, escape_formulas(column.dictionary))
                    if pc.any(pc.match_substring_regex(column.dictionary, r'[,;|"\t\r\n]')).as_py():
                        quoting = "needed"  # which quotes all text
            options = pa.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
            pa.csv.write_csv(pa.record_batch(columns, names=names), file, options)
