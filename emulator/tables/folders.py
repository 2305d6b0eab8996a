"""The files in some folders, and a table of labels for them."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from emulator.core.errors import InputError, caution, listed
from emulator.core.ownership import commands_by_file
from emulator.tables.columns import find_column, keep_observed
from emulator.tables.labels import is_written_once, key
from emulator.tables.names import hint
from emulator.tables.reading import opened


class Listed(NamedTuple):
    path: Path
    name: str  # from the folder that was given, or its whole path if that would not tell it from another
    in_folder: bool


def list_files(paths: Sequence[Path], but: object = None, written_by: Collection[str] = ()) -> list[Listed]:
    """List each file once, `but` for one. Folders' hidden files are passed over, and results not `written_by` these."""
    several = sum(path.is_dir() for path in paths) > 1  # and then their names tell the files apart
    found = {
        file.resolve(): Listed(file, name, path.is_dir())
        for path in paths
        for file, name in _walk(path, written_by, set(), f"{path.resolve().name}/" * (several and path.is_dir()))
    }
    if isinstance(but, str | Path):
        found.pop(Path(but).resolve(), None)
    distinct = len({each.name for each in found.values()}) == len(found)
    return [each if distinct else each._replace(name=each.path.as_posix()) for each in found.values()]


def _walk(path: Path, written_by: Collection[str], results: set[Path], prefix: str = "") -> Iterator[tuple[Path, str]]:
    if not path.is_dir():
        yield path, prefix + path.name
        return
    results.update(path / name for name, command in commands_by_file(path).items() if command not in written_by)
    for each in sorted(path.iterdir()):
        if each.name.startswith((".", "~$")) or each in results:
            continue
        if not (each.is_dir() and each.is_symlink()):
            yield from _walk(each, written_by, results, prefix + f"{each.name}/" * each.is_dir())


def file_columns(names: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return `file` and, if the files lie in several, `folder`. Of nested ones, `top_folder` is the outermost."""
    folders = [name.rpartition("/")[0] for name in names]
    tops = [folder.partition("/")[0] for folder in folders]
    columns = {"file": names} | ({"folder": folders} if len(set(folders)) > 1 else {})
    return columns | ({"top_folder": tops} if 1 < len(set(tops)) < len(set(folders)) else {})


def with_labels(own: pd.DataFrame, labels: pd.DataFrame | str | Path) -> pd.DataFrame:
    with opened(labels, text="file") as table:  # or the file 1.10 would be 1.1
        return _joined(own, table)


def _joined(own: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Join on `file`, which may leave out the folder or the extension wherever that still tells the files apart."""
    if "file" not in own:
        raise InputError("labels are joined on the files' names, and there is no column 'file'.")
    table = table.dropna(subset=(column := find_column(table, "file")))
    once = [name for name in table if hint(name) == "subject" and len(table) and is_written_once(table[name])]
    table = table.assign(**{str(name): table[name].ffill() for name in once})  # here, as the files have another order
    given = table[column].map(lambda name: key(name).replace("\\", "/").removeprefix("./"))
    for row in given.index[given.duplicated()][:1]:
        raise InputError(f"row {row}: the file '{table[column][row]}' is listed twice.")
    row_of, rows = {name: k for k, name in enumerate(given)}, {}
    for name in own["file"].unique():
        path = Path(key(name))
        ends = (path.as_posix(), path.with_suffix("").as_posix(), path.name, path.stem, path.stem.lstrip("0"))
        longer = (k for each, k in row_of.items() if each.endswith(f"/{path.as_posix()}"))
        rows[name] = next((row_of[each] for each in ends if each in row_of), None)
        rows[name] = next(longer, -1) if rows[name] is None else rows[name]
    if len(unlisted := [name for name, row in rows.items() if row == -1]) == len(rows):
        raise InputError(f"none of these files is listed: {listed(unlisted, 3)}. It lists {listed(table[column], 3)}.")
    for row, names in pd.Series(list(rows), list(rows.values())).drop(-1, errors="ignore").groupby(level=0):
        if len(names) > 1:
            raise InputError(
                f"row {table.index[int(str(row))]} could mean {listed(names)}. Give each file's whole name."
            )
    if unlisted:
        caution(f"These files have no labels: {listed(unlisted)}.")
    if absent := sorted(set(range(len(table))) - set(rows.values())):
        caution(f"These files are labelled, but were not read: {listed(table[column].iloc[absent])}.")
    added = table.drop(columns=column).reset_index(drop=True)
    if unlisted:  # or whole numbers would become floats
        added = added.astype(dict.fromkeys(added.select_dtypes("integer"), "Int64"))
    added = added.reindex(own["file"].map(rows)).set_axis(own.index)
    rest = keep_observed(own.drop(columns="file"), added.columns)
    return pd.concat([own[["file"]], added, rest], axis="columns")
