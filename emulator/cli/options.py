"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.", dir_okay=False)]
OutDir = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write into.", file_okay=False)]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use N cores. By default, all that it may.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A saved emulator, or a built-in study's name.")]
Runs = Annotated[Path, typer.Argument(metavar="RUNS", help="A table with a run a row: its inputs and its outputs.")]
OwnStudy = Annotated[str | None, typer.Option("--study", metavar="STUDY", help="The study that the runs came from.")]
Inputs = Annotated[list[str] | None, typer.Option("--input", metavar="COL", help="An input to use. Repeats.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="COL", help="A column never to use. Repeats.")]
Outputs = Annotated[list[str] | None, typer.Option("--output", metavar="COL", help="An output to use. Repeats.")]
Failed = Annotated[
    list[str] | None,
    typer.Option(
        metavar="VALUE", help="An output that marks a failed run, or none. By default -1, -999… are looked for."
    ),
]
Independent = Annotated[
    bool, typer.Option("--assume-independent", help="Sample inputs independently even if the runs show otherwise.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file even if it is not this command's own result.")
]
Swapped = Annotated[
    list[str] | None,
    typer.Option(
        "--study", metavar="STUDY", help="Other distributions, within the trained range. Once, or once a MODEL."
    ),
]
Positive = Annotated[
    str | None, typer.Option(metavar="TISSUE", help="The one to detect. By default parathyroid, or else the last.")
]
Labels = Annotated[Path | None, typer.Option(metavar="TABLE", help="Labels for the files, in its column `file`.")]
Cole = Annotated[bool, typer.Option("--cole", help="Add Cole's R0, Rinf, fc and alpha.")]
Phase = Annotated[bool, typer.Option("--phase", help="Add the phase at the band's ends, and its peak.")]
GainSd = Annotated[float, typer.Option(metavar="S", help="The sd of each placement's log gain.")]
NoiseSd = Annotated[float, typer.Option(metavar="S", help="The sd of the log noise at each frequency.")]
PhaseSd = Annotated[
    float | None, typer.Option(metavar="S", help="The sd of the phase's noise, in radians. By default, --noise-sd.")
]


def failure_codes(failed: list[str] | None) -> list[float] | None:
    try:
        return [float(code) for code in failed if code.lower() != "none"] if failed else None
    except ValueError:
        raise typer.BadParameter("it takes a number, or none.", param_hint="--failed") from None
