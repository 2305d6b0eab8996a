"""What commands print and write."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def result_names(tables: str, figures: str = "") -> list[str]:
    """Name the files of some tables and figures, from their stems."""
    pictures = [f"{stem}.{kind}" for stem in figures.split() for kind in ("png", "svg")]
    return [f"{stem}.csv" for stem in tables.split()] + pictures


def write_tables(folder: Path, **tables: pd.DataFrame) -> None:
    """Write tables as CSV. No columns means no file."""
    from emulator.tables import write_table

    for name, table in tables.items():
        if len(table.columns):
            write_table(table, folder / f"{name}.csv")


def show(table: pd.DataFrame, most: int = 40) -> None:
    """Print the head of a result table."""
    print(table.head(most).to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    if len(table) > most:
        print(f"… and {len(table) - most:,} more rows")


def progress[T](items: Iterable[T], total: int | None, description: str) -> Iterator[T]:
    """Pass items through, with a progress bar where there is a terminal to draw it on."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(items, description, total, console=console, transient=True, disable=not console.is_terminal)
