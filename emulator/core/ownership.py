"""Results replace or remove only files that this package wrote, and that nobody has changed since.

Each folder's manifest holds the name and hash of those files, and the run that each belongs to. A run's files are
written out of sight, and then take the place of its earlier ones together.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from emulator.core.errors import InputError, caution
from emulator.core.files import atomic_write, digest, protect_inputs, require_writable, workspace

MANIFEST = ".eis-emulator.json"


class _Entry(NamedTuple):
    run: str
    name: str  # relative to the folder
    sha256: str


@contextmanager
def results_folder(
    folder: Path, run: str, names: Sequence[str], *, inputs: Iterable[object] = (), overwrite: bool = False
) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files then replace those that the same `run` left in `folder`.

    `names` are the files that the run expects to write. Anyone else's file under one of them is refused at once. Any
    other that turns out to be in the way is set aside, so that neither it nor the work is lost. `overwrite` replaces
    both kinds, but never one of `inputs`.
    """
    from filelock import FileLock

    inputs, entries = list(inputs), _read(folder)
    runs = _runs(entries)
    for name in names:
        require_writable(folder / name)
    protect_inputs(inputs, [folder / name for name in (*names, *(e.name for e in entries if e.run == run))])
    for name in () if overwrite else (name for name in names if (folder / name).exists()):
        if (owner := _owner(folder, name, runs)) != run:
            whose = f"is a result of `{owner}`" if owner else "was changed, or was not written by this command"
            raise InputError(
                f"{folder / name} exists already, and {whose}. Write elsewhere, or add --overwrite to replace it."
            )
    with workspace(folder) as hidden:
        try:
            yield hidden
        except InputError as error:
            raise InputError(str(error).replace(str(hidden), str(folder))) from None
        with FileLock(folder / ".eis-emulator.lock"):
            _publish(hidden, folder, run, inputs, overwrite)


@contextmanager
def result_file(path: Path, command: str, *, inputs: Iterable[object] = (), overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write, for a result that is one file."""
    with results_folder(
        path.parent, f"{command} --out {path.name}", [path.name], inputs=inputs, overwrite=overwrite
    ) as hidden:
        yield hidden / path.name


def commands_by_file(folder: Path) -> dict[str, str]:
    """Name the command that wrote each result in a folder."""
    return {entry.name: entry.run.split()[0] for entry in _read(folder)}


def _publish(hidden: Path, folder: Path, run: str, inputs: list[object], overwrite: bool) -> None:
    written = sorted(path for path in hidden.rglob("*") if path.is_file())
    new = [_Entry(run, path.relative_to(hidden).as_posix(), digest(path)) for path in written]
    names, entries = {entry.name for entry in new}, _read(folder)
    runs = _runs(entries)
    # What is left of another run, once one of its files is replaced, would pass for a part of this one.
    outdated = {run} | {e.run for e in entries if overwrite and e.name in names and _owner(folder, e.name, _runs([e]))}
    touched = sorted(names | {entry.name for entry in entries if entry.run in outdated})
    protect_inputs(inputs, [folder / name for name in touched])

    _write(folder, entries + new)  # first, so that the files are known however far the rest gets
    for name in (name for name in touched if (folder / name).exists()):
        path = folder / name
        if _owner(folder, name, runs) not in outdated and not (overwrite and name in names and path.is_file()):
            spares = (path.with_stem(f"{path.stem}.kept-{k}") for k in count(1))
            kept = path.rename(next(spare for spare in spares if not spare.exists()))
            caution(f"{path} was changed, or is not from this command, so it is kept as {kept}.")
        elif touched != [name] or name not in names:  # a lone file is replaced in one step
            path.unlink()
    for entry, path in zip(new, written, strict=True):
        (folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
        path.replace(folder / entry.name)
    gone = set(touched)
    _write(folder, [entry for entry in entries if entry.name not in gone] + new)


def _runs(entries: list[_Entry]) -> dict[tuple[str, str], str]:
    return {(entry.name, entry.sha256): entry.run for entry in entries}


def _owner(folder: Path, name: str, runs: dict[tuple[str, str], str]) -> str | None:
    """Return the run that wrote this very file, if any did."""
    return runs.get((name, digest(folder / name))) if runs and (folder / name).is_file() else None


def _read(folder: Path) -> list[_Entry]:
    """Without a sound manifest no file is ours, which is the safe side."""
    try:
        entries = [_Entry(**entry) for entry in json.loads((folder / MANIFEST).read_bytes())]
        return [entry for entry in entries if not (Path(entry.name).anchor or ".." in Path(entry.name).parts)]
    except OSError, ValueError, TypeError:
        return []


def _write(folder: Path, entries: list[_Entry]) -> None:
    with atomic_write(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps([entry._asdict() for entry in entries], indent=1) + "\n", encoding="utf-8")
