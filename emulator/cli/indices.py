"""The `indices` command."""

from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.common import OutFile, show
from emulator.files import protect_inputs


def indices(
    spectra: Annotated[Path, typer.Argument(metavar="SPECTRA", help="A table with a spectrum or a frequency a row.")],
    out: OutFile,
    band: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW_HZ HIGH_HZ", help="Where Z1 and Z14 are taken. By default, the study's ends."),
    ] = None,
    study: Annotated[
        str | None,
        typer.Option("--study", metavar="STUDY", help="The study whose frequencies the columns Z1, Z2, … stand for."),
    ] = None,
) -> None:
    """Sum up each measured spectrum as Z1, Z14 and fmid."""
    from emulator import spectra as library
    from emulator.dispersion import FREQUENCIES_HZ
    from emulator.tables import check_writable, write_table

    protect_inputs([spectra, study], [out])
    check_writable(out)
    frequencies_hz = FREQUENCIES_HZ
    if study is not None:
        from emulator.studies import load_study

        frequencies_hz = load_study(study).frequencies_hz
    table = library.indices(library.read_spectra(spectra, frequencies_hz), band)
    write_table(table, out)
    show(table.iloc[:, [*range(min(table.shape[1] - 4, 4)), -4, -3, -2, -1]], most=10)
    print(f"Wrote {out}. Spectra: {len(table):,}, of which {table['fmid'].notna().sum():,} have all three indices.")
    if table["note"].str.startswith("spans").any():
        print("For spectra that do not span the band, choose another with --band LOW_HZ HIGH_HZ.")
