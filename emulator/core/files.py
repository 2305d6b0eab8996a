"""Writing files whole or not at all, and never over an input."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from emulator.core.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout beside it.
TRAINING_DATA = (_PACKAGE if (_PACKAGE / "training_data").is_dir() else _PACKAGE.parent) / "training_data"


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """Yield a hidden, empty folder inside `folder`, which is then removed with all that is left in it.

    A killed process cannot remove its own. Its lock dies with it, so the next to write in the folder does.
    """
    from filelock import FileLock  # here, so that `--help` does not wait for it

    created = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for files in list(folder.glob(".eis-emulator-*.partial/files")):
        with suppress(OSError):  # a lock that is held raises one
            FileLock(files.with_name("lock")).acquire(timeout=0).lock.release()
            shutil.rmtree(files.parent)
    root = folder / f".eis-emulator-{secrets.token_hex(4)}.partial"
    try:
        root.mkdir()
        with FileLock(root / "lock"):
            (root / "files").mkdir()
            yield root / "files"
    finally:
        shutil.rmtree(root, ignore_errors=True)
        with suppress(OSError):  # only those that stayed empty
            for each in created:
                each.rmdir()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which then replaces `path` whole or not at all."""
    with workspace(path.parent) as hidden:
        yield (temporary := hidden / path.name)
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)


def protect_inputs(inputs: Iterable[object], outputs: Iterable[Path]) -> None:
    """Refuse to write over a file that the same command reads. Inputs that are not files are passed over."""

    def identity(path: Path) -> tuple[int, int]:
        return (found := path.stat()).st_dev, found.st_ino

    sources = {identity(Path(each)) for each in inputs if isinstance(each, str | Path) and Path(each).exists()}
    for output in outputs:
        if output.exists() and identity(output) in sources:
            raise InputError(f"{output} is an input of this command, and would be overwritten. Choose another --out.")


def require_writable(path: Path) -> None:
    """Refuse, ahead of long work, a file that could not be written at its end."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path}: {folder} is not a folder that you can write in.")


def digest(path: Path, size: int | None = None) -> str:
    """Return the SHA-256 of a file, or of its first `size` bytes."""
    with path.open("rb") as file:
        return (hashlib.file_digest(file, "sha256") if size is None else hashlib.sha256(file.read(size))).hexdigest()
