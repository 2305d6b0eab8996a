"""Reading spectra from a table, an instrument's file, or a folder of them. docs/spectra.md lists the forms."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.errors import Caution, InputError, caution, listed
from emulator.core.ownership import commands_by_file
from emulator.core.progress import Progress, quietly
from emulator.spectra.blocks import find_blocks
from emulator.spectra.impedance import UNHEADED
from emulator.spectra.reading import from_table
from emulator.spectra.spectra import Spectra, joined
from emulator.tables import naming, opened, read_table
from emulator.tables.columns import find_column, keep_observed
from emulator.tables.delimited import utf8
from emulator.tables.formats import EXTENSIONS, FileInputError
from emulator.tables.labels import key
from emulator.tables.reading import from_rows

SpectraSource = Spectra | pd.DataFrame | str | Path | Sequence[str | Path]
_WRITE_SPECTRA = ("cohort", "simulate", "predict")


class _NoSpectra(FileInputError):
    """The file is of something else, as against a spectrum's file that is damaged."""


def read_spectra(
    source: SpectraSource,
    frequencies_hz: Sequence[float] | None = None,
    *,
    labels: pd.DataFrame | str | Path | None = None,
    progress: Progress = quietly,
) -> Spectra:
    """Read spectra from a DataFrame, a file, a folder, or a list of files and folders.

    Spectra from a folder or a list are labelled with their `file`, and a table of `labels` is joined on that column.
    `frequencies_hz` are the study's, ascending, and their ends are the default band. The columns Z1, Z2, … and X1, X2,
    … are at those frequencies too, unless the table records its instrument.
    """
    if isinstance(source, Spectra | pd.DataFrame):
        spectra = source if isinstance(source, Spectra) else from_table(source, frequencies_hz)
    else:
        paths = [Path(each) for each in ([source] if isinstance(source, str | Path) else source)]
        if len(paths) == 1 and not paths[0].is_dir() and labels is None:
            return _from_file(paths[0], frequencies_hz)
        spectra = _from_files(paths, frequencies_hz, labels, progress)
    if labels is None:
        return spectra
    with opened(labels) as table:
        return replace(spectra, labels=_labelled(spectra.labels, table))


def _from_file(path: Path, frequencies_hz: Sequence[float] | None) -> Spectra:
    """A file is a table if it can be read as one. Otherwise its spectra are in blocks, among other things."""
    kind, fault = path.suffix.lower(), None
    with naming(path):
        if kind in EXTENSIONS or not path.is_file():
            with warnings.catch_warnings(record=True, action="always") as said:
                try:
                    spectra = from_table(read_table(path, unheaded=UNHEADED), frequencies_hz)
                except InputError as error:
                    fault = error
            if not fault:
                for each in said:
                    warnings.warn(each.message, stacklevel=3)
                return spectra
            if kind in (".xlsx", ".parquet") or not path.is_file():
                raise fault
        try:
            limits.require_at_most(path.stat().st_size, limits.INSTRUMENT_BYTES, "bytes in an instrument's file")
            text = utf8(path).decode()
        except InputError as error:
            raise _NoSpectra(str(fault or f"{path}: {error}")) from None
        if not (blocks := find_blocks(text)):
            reason = "no line names a frequency and an impedance above rows of numbers. Export the spectrum as text."
            raise _NoSpectra(f"{path}: {str(fault).removeprefix(f'{path}: ') if fault else reason}")
        parts = [from_table(from_rows(*block), frequencies_hz, bare=True) for block in blocks]
        if len(parts) == 1:
            return parts[0]
        whole = joined(parts, [f"row {block.lines[0]}" for block in blocks])
        return replace(whole, labels=whole.labels.assign(sweep=np.arange(1, len(whole) + 1)))


def _from_files(
    paths: list[Path], frequencies_hz: Sequence[float] | None, labels: object, progress: Progress
) -> Spectra:
    named = {file.resolve(): (file, name, path.is_dir()) for path in paths for file, name in _files(path)}
    if isinstance(labels, str | Path):
        named.pop(Path(labels).resolve(), None)
    limits.require_at_most(len(named), limits.SPECTRUM_FILES, "files")
    names = [name for _, name, _ in named.values()]
    distinct, parts, skipped, notes = len(set(names)) == len(names), {}, [], dict[str, list[str]]()
    for file, name, in_folder in progress(named.values(), len(named), "Reading"):
        name = name if distinct else file.as_posix()
        with warnings.catch_warnings(record=True, action="always", category=Caution) as said:
            try:
                parts[name] = _from_file(file, frequencies_hz)
            except _NoSpectra:
                if not in_folder:
                    raise
                skipped.append(name)
        for each in said:
            notes.setdefault(str(each.message), []).append(name)
    for note, files in notes.items():
        caution(f"{listed(files, 3)}: {note}")
    if not parts:
        raise InputError(f"No spectra were found in {listed(paths)}. Name one file, to see why.")
    if skipped:
        caution(f"Passed over, as no spectrum could be read from them: {listed(skipped)}. Name one alone to see why.")
    whole = joined(list(parts.values()), list(parts))
    files = [name for name, part in parts.items() for _ in range(len(part))]
    own = {"file": files}
    if len(set(folders := [name.rpartition("/")[0] for name in files])) > 1:
        own["folder"] = folders
    rest = keep_observed(whole.labels, own).set_axis(pd.RangeIndex(1, len(whole) + 1))
    return replace(whole, labels=pd.concat([pd.DataFrame(own, rest.index), rest], axis="columns"))


def _files(path: Path, prefix: str = "") -> Iterator[tuple[Path, str]]:
    """Yield each file with its name. In a folder, hidden files and this package's own analyses are passed over."""
    if not path.is_dir():
        yield path, prefix + path.name
        return
    writers = commands_by_file(path)
    for each in sorted(path.iterdir()):
        if each.name.startswith((".", "~$")) or writers.get(each.name, "cohort") not in _WRITE_SPECTRA:
            continue
        if not (each.is_dir() and each.is_symlink()):
            yield from _files(each, prefix + f"{each.name}/" * each.is_dir())


def _labelled(own: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Join on `file`, which may leave out the folder or the extension wherever that still tells the files apart."""
    if "file" not in own:
        raise InputError("labels are joined on the files' names, and these spectra have no column 'file'.")
    column = find_column(table, "file")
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
        raise InputError(f"none of these files is listed: {listed(unlisted, 3)}.")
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
