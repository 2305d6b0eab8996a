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
from pandas.api.types import infer_dtype

from emulator.core import limits
from emulator.core.errors import InputError, caution, listed
from emulator.tables.delimited import delimited_cells
from emulator.tables.footers import summary_rows
from emulator.tables.formats import extension, naming, require_size, unescape_formulas
from emulator.tables.layout import Cells
from emulator.tables.values import typed

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?")


def read_table(
    path: str | Path, *, unheaded: Sequence[str] = (), categorical: bool = False, text: str = ""
) -> pd.DataFrame:
    """Read a text, xlsx or Parquet file, indexed by the rows' numbers as a spreadsheet shows them.

    Titles, empty rows, empty unnamed columns, saved row numbers and a footer of statistics are dropped. A column is
    numeric if all its cells are numbers or missing, and otherwise keeps its text. A file with no header is refused,
    unless it has as many columns as `unheaded` has names. With `categorical`, a Parquet file's text is held once for
    each distinct value, and not once a row. A column named `text` keeps its cells as they are written.
    """
    path = Path(path)
    with naming(path):
        if not path.is_file():
            raise InputError("this is a folder, not a table." if path.is_dir() else "there is no such file.")
        kind = extension(path)
        limits.require_at_most(path.stat().st_size, limits.TABLE_BYTES, "bytes", "Split the table.")
        if kind == ".parquet":  # each library is loaded only for its own files
            from emulator.tables.parquet import parquet_table

            return _named(parquet_table(path, categorical))
        if kind == ".xlsx":
            from emulator.tables.workbook import xlsx_cells

            return _without_footer(xlsx_cells(path, unheaded), text)
        return _without_footer(delimited_cells(path, unheaded), text)


def turned(table: pd.DataFrame) -> pd.DataFrame:
    """Swap the rows and columns of a table whose first column holds names, and index it by the columns' numbers."""
    cells = np.vstack([table.columns, table.astype("str").fillna("").to_numpy(object)])
    require_size(*cells.shape[::-1])
    columns = [pa.chunked_array([row], pa.string()) for row in cells[:, 1:]]
    return _named(_parsed(Cells(list(cells[:, 0]), columns, pd.RangeIndex(2, cells.shape[1] + 1))))


def from_rows(names: list[str], rows: list[list[str]], numbers: Sequence[int]) -> pd.DataFrame:
    """Return the table of some rows of text, as if they were a file's rows of those `numbers`."""
    columns = [pa.chunked_array([column], pa.string()) for column in zip(*rows, strict=True)]
    return _named(_parsed(Cells(names, columns, pd.Index(numbers))))


def _without_footer(cells: Cells, text: str) -> pd.DataFrame:
    table = _parsed(cells, text)
    if count := summary_rows(table):
        footer = table.index[-count:]
        caution(f"Rows that sum up the others are left out: {listed(footer)}.")
        kept = int(cells.rows.searchsorted(footer[0]))  # without their words, a column may be one of numbers
        table = _parsed(Cells(cells.names, [column[:kept] for column in cells.columns], cells.rows[:kept]), text)
    return _named(table)


def _parsed(cells: Cells, text: str = "") -> pd.DataFrame:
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
    if not len(rows):
        return pd.DataFrame()
    found = zip(names, columns, typed(names, columns, rows), strict=True)
    columns = [written if text and name.casefold() == text else parsed for name, written, parsed in found]
    table: pd.DataFrame = pa.table(columns, names=names).to_pandas()
    return table.set_axis(rows)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """Leave every column with a name of its own."""
    if not len(table):
        raise InputError("the table has a header but no rows.")
    names: dict[int, str] = {}
    for k, name in enumerate(table.columns):
        if not _UNNAMED.fullmatch(name):
            names[k] = name
        elif (column := table.iloc[:, k]).notna().any():
            if not all(map(_UNNAMED.fullmatch, table.columns[:k])) or (
                column.dtype.kind == "f" and (column.dropna() % 1).any()
            ):
                row, cell = next(iter(column.dropna().astype("str").to_dict().items()))
                raise InputError(f"column {k + 1} has no name, but holds {cell!r} in row {row}. Name it.")
            if column.dtype.kind != "i" or not column.is_unique:  # a saved index, which may tell patients apart
                names[k] = f"index_{k + 1}" if names else "index"
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{count} columns are named '{name}'. Give each a name of its own.")
    kept = table if len(names) == table.shape[1] else table.iloc[:, list(names)]
    kept = kept.set_axis(list(names.values()), axis="columns")
    loose = [name for name, kind in kept.dtypes.items() if kind.kind == "O" and infer_dtype(kept[name]) == "boolean"]
    return kept.astype(dict.fromkeys(loose, "boolean")) if loose else kept


@contextmanager
def opened(table: pd.DataFrame | str | Path, categorical: bool = False, text: str = "") -> Iterator[pd.DataFrame]:
    """Yield a table that is given either as itself or as a file, whose name then starts any message about it."""
    if isinstance(table, pd.DataFrame):
        yield table
    elif not isinstance(table, str | Path):
        raise InputError(f"A table is a DataFrame or the path of a file, and not a {type(table).__name__}.")
    else:
        with naming(table):
            yield read_table(table, categorical=categorical, text=text)
