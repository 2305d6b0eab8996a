"""The options and the printing that commands share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.", dir_okay=False)]
OutDir = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write into.", file_okay=False)]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]


def show(table: pd.DataFrame, most: int = 40) -> None:
    """Print the head of a result table."""
    print(table.head(most).to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    if len(table) > most:
        print(f"… and {len(table) - most:,} more rows")


def progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """Pass items through, with a progress bar where there is a terminal to draw it on."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(items, description, total, console=console, transient=True, disable=not console.is_terminal)
