"""Reading a table as people save it: the clean file's result, or a message that names the cause."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from emulator import limits
from emulator.errors import InputError
from emulator.tables.formats import extension, naming, unescape_formulas
from emulator.tables.sources import Cells, delimited_cells, parquet_table, xlsx_cells
from emulator.tables.values import typed

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_table(path: str | Path, *, unheaded: Sequence[str] = ()) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet file, indexed by the rows' numbers as a spreadsheet shows them.

    Titles, empty rows, empty unnamed columns and a saved pandas index are dropped. A column is numeric if all its
    cells are numbers or missing, and otherwise keeps its text. A file with no header is refused, unless it has as many
    columns as `unheaded` has names.
    """
    path = Path(path)
    with naming(path):
        if not path.is_file():
            raise InputError("this is a folder, not a table." if path.is_dir() else "there is no such file.")
        kind = extension(path)
        limits.require_at_most(path.stat().st_size, limits.TABLE_BYTES, "bytes", "Split the table.")
        if kind == ".parquet":
            table = parquet_table(path)
        else:
            table = _parsed((xlsx_cells if kind == ".xlsx" else delimited_cells)(path, unheaded))
        if not len(table):
            raise InputError("the table has a header but no rows.")
        table = _named(table)
        for cell in table.iloc[-1, :2]:
            if isinstance(cell, str) and _SUMMARY.fullmatch(cell) and table.iloc[:, :2].eq(cell).sum().sum() == 1:
                raise InputError(f"row {table.index[-1]} ('{cell}') sums up the other rows. Delete it.")
        return table


def _parsed(cells: Cells) -> pd.DataFrame:
    """Drop the empty rows, and give each column its type."""
    columns, rows = cells.columns, cells.rows
    if not columns:
        return pd.DataFrame()
    for k, column in enumerate(columns):  # in place, so that a large file is held once
        column = pc.utf8_trim_whitespace(column)
        empty = pc.equal(column, "")
        columns[k] = pc.if_else(empty, None, column) if pc.any(empty).as_py() else column
    columns += [pa.chunked_array([pa.nulls(len(rows), pa.string())])] * (len(cells.names) - len(columns))
    names = [name or "" for name, _ in zip_longest(unescape_formulas(pa.array(cells.names)).to_pylist(), columns)]
    if all(column.null_count or column[0].as_py() == "-" for column in columns):  # dashes: a row of no units
        filled = reduce(pc.or_, (pc.not_equal(column, "-").fill_null(False) for column in columns))
        columns, rows = [column.filter(filled) for column in columns], rows[np.asarray(filled)]
    table: pd.DataFrame = pa.table(typed(names, columns, rows), names=names).to_pandas()
    return table.set_axis(rows)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """Leave every column with a name of its own."""
    names: dict[int, str] = {}
    for k, name in enumerate(table.columns):
        if not _UNNAMED.fullmatch(name):
            names[k] = name
        elif (column := table.iloc[:, k]).notna().any():
            if names or column.dtype.kind == "f":
                row, cell = next(iter(column.dropna().astype("str").to_dict().items()))
                raise InputError(f"column {k + 1} has no name, but holds {cell!r} in row {row}. Name it.")
            if column.dtype.kind != "i":  # a saved index: its row numbers say nothing, but its labels do
                names[k] = "index"
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{count} columns are named '{name}'. Give each a name of its own.")
    kept = table if len(names) == table.shape[1] else table.iloc[:, list(names)]
    return kept.set_axis(list(names.values()), axis="columns")


@contextmanager
def opened(table: pd.DataFrame | str | Path) -> Iterator[pd.DataFrame]:
    """Yield a table that is given either as itself or as a file, whose name then starts any message about it."""
    if isinstance(table, pd.DataFrame):
        yield table
    else:
        with naming(table):
            yield read_table(table)
