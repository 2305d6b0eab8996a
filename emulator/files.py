"""Writing files so that nothing is lost."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from emulator.errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which then replaces `path` whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def protect_inputs(inputs: Iterable[str | Path | None], outputs: Iterable[Path]) -> None:
    """Refuse to write over a file that the same command reads."""
    sources = [Path(source) for source in inputs if source is not None and Path(source).exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output} is an input of this command, and would be overwritten. Choose another --out.")


def clear_outdated(folder: Path, stems: str, inputs: Iterable[str | Path | None] = ()) -> None:
    """Remove an earlier run's tables and figures, by a pattern of their stems, where this run may write fewer."""
    for path in folder.glob("*.*"):
        if re.fullmatch(rf"({stems})\.(csv|png|svg)", path.name):
            protect_inputs(inputs, [path])
            path.unlink()
