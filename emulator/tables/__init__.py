"""The one reader and writer of tables: CSV, TSV, xlsx and Parquet, by extension."""

from emulator.tables.formats import naming
from emulator.tables.reading import opened, read_table, turned
from emulator.tables.writing import check_writable, write_chunks, write_table

__all__ = ["check_writable", "naming", "opened", "read_table", "turned", "write_chunks", "write_table"]
