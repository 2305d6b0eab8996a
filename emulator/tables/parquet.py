"""Reading and writing Parquet files."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from emulator.core.errors import InputError
from emulator.tables.formats import require_size


def parquet_table(path: Path, categorical: bool) -> pd.DataFrame:
    """Return the table, with every level of a pandas index as a column. One that had no name comes first, with none."""
    try:
        metadata = pq.read_metadata(path)
        require_size(metadata.num_rows, metadata.num_columns)
        with pq.ParquetFile(path, read_dictionary=metadata.schema.names if categorical else None) as file:
            stored = file.read()
        levels = (stored.schema.pandas_metadata or {}).get("index_columns", [])
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"this is not a readable Parquet file ({error}).") from None
    if nested := [field.name for field in stored.schema if pa.types.is_nested(field.type)]:
        raise InputError(f"column '{nested[0]}' holds lists or records, where a table has one value a cell.")
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in stored.column_names]
    order = sorted(range(len(names)), key=lambda k: bool(names[k]))
    table: pd.DataFrame = stored.select(order).to_pandas(ignore_metadata=True)
    table.columns = pd.Index([names[k] for k in order])
    for level in (level for level in levels if isinstance(level, dict) and level["name"] is not None):
        values = range(level["start"], level["stop"], level["step"])  # pandas stores only the ends of a range
        if len(values) == len(table) and str(level["name"]) not in names:
            table[str(level["name"])] = values
    return table.set_axis(pd.RangeIndex(2, len(table) + 2))


def write_parquet(chunks: Iterator[pa.Table], schema: pa.Schema, path: Path) -> None:
    labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    # Without Arrow's own schema in the file, labels read back as plain text.
    with pq.ParquetWriter(path, schema, use_dictionary=labels, store_schema=False) as writer:
        for chunk in chunks:
            writer.write_table(chunk)
