"""Reading spectra from a table, an instrument's file, or a folder of them. docs/spectra.md lists the forms."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.errors import Caution, InputError, caution, listed
from emulator.core.progress import Progress, quietly
from emulator.spectra.blocks import find_blocks
from emulator.spectra.impedance import UNHEADED
from emulator.spectra.reading import from_table
from emulator.spectra.spectra import Spectra, joined
from emulator.tables import naming, read_table
from emulator.tables.columns import keep_observed
from emulator.tables.delimited import utf8
from emulator.tables.folders import file_columns, list_files, with_labels
from emulator.tables.formats import EXTENSIONS, FileInputError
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
    return spectra if labels is None else replace(spectra, labels=with_labels(spectra.labels, labels))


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
        parts = [
            from_table(from_rows(block.names, block.rows, block.lines), frequencies_hz, bare=True) for block in blocks
        ]
        if len(parts) == 1:
            return parts[0]
        whole = joined(parts, [f"row {block.lines[0]}" for block in blocks])
        titles = [block.title for block, part in zip(blocks, parts, strict=True) for _ in range(len(part))]
        added = {"sweep": np.arange(1, len(whole) + 1)} | ({"measurement": titles} if all(titles) else {})
        return replace(whole, labels=whole.labels.assign(**added))


def _from_files(
    paths: list[Path], frequencies_hz: Sequence[float] | None, labels: object, progress: Progress
) -> Spectra:
    files = list_files(paths, but=labels, written_by=_WRITE_SPECTRA)
    limits.require_at_most(len(files), limits.SPECTRUM_FILES, "files")
    parts, skipped, notes = {}, [], dict[str, list[str]]()
    for file, name, in_folder in progress(files, len(files), "Reading"):
        with warnings.catch_warnings(record=True, action="always", category=Caution) as said:
            try:
                parts[name] = _from_file(file, frequencies_hz)
            except _NoSpectra:
                if not in_folder:
                    raise
                skipped.append(name)
        for each in said:
            notes.setdefault(str(each.message), []).append(name)
    for note, names in notes.items():
        caution(f"{listed(dict.fromkeys(names), 3)}: {note}")
    if not parts:
        raise InputError(f"No spectra were found in {listed(paths)}. Name one file, to see why.")
    if skipped:
        caution(f"Passed over, as no spectrum could be read from them: {listed(skipped)}. Name one alone to see why.")
    whole = joined(list(parts.values()), list(parts))
    own = file_columns([name for name, part in parts.items() for _ in range(len(part))])
    rest = keep_observed(whole.labels, own).set_axis(pd.RangeIndex(1, len(whole) + 1))
    return replace(whole, labels=pd.concat([pd.DataFrame(own, rest.index), rest], axis="columns"))
