"""What reading and writing agree on: extensions, sizes, how text is kept from running, and how a file is named."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from emulator.core import limits
from emulator.core.errors import InputError, listed

EXTENSIONS = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".parquet")

# A spreadsheet runs text that starts like this, unless an apostrophe comes first. Counting apostrophes that are
# already there makes the escape reversible.
_FORMULA = r"('*\s*(?:[=@]|[+-].*[^\d.eE+-]|[+-].*[\d.][+-]))"


def escape_formulas(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^{_FORMULA}", r"'\1")


def unescape_formulas(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^'{_FORMULA}", r"\1")


def extension(path: Path) -> str:
    if path.suffix.lower() not in EXTENSIONS:
        raise InputError(f"a table's name must end in one of {listed(EXTENSIONS)}.")
    return path.suffix.lower()


def require_size(rows: int, columns: int) -> None:
    limits.require_at_most(columns, limits.TABLE_COLUMNS, "columns")
    limits.require_at_most(rows, limits.TABLE_ROWS, "rows", "Split the table.")
    limits.require_at_most(rows * columns, limits.TABLE_CELLS, "cells", "Split the table.")


class FileInputError(InputError):
    """An error whose message already starts with a file's name."""


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Start the message of any InputError with the file's name. Where these nest, the innermost names the file."""
    try:
        yield
    except InputError as error:
        if isinstance(error, FileInputError) or str(error).startswith(str(path)):
            raise
        raise FileInputError(f"{path}: {error}") from None
