"""The `simulate` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress


def simulate(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="A built-in study's name, or a TOML file.")],
    out: options.OutFile,
    runs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Solve a Latin hypercube of N points.")] = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Solve each row. Columns may set any scalar of the model.")
    ] = None,
    seed: options.Seed = 0,
    resolution: Annotated[int, typer.Option(min=1, metavar="N", help="Higher refines every mesh.")] = 1,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes. By default, one a core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Solve on this Dask cluster.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the finite-element solver. If it is stopped, the same command resumes."""
    from emulator.simulation import runs as simulation

    try:
        table = simulation.simulate(
            study,
            runs,
            inputs=inputs,
            seed=seed,
            resolution=resolution,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            overwrite=overwrite,
            progress=progress,
        )
    except KeyboardInterrupt:
        print("Stopped. Finished runs are kept: repeat the command to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(f"Wrote {out}. Runs: {len(table):,}.")
    if "error" in table.columns:
        causes = table["error"].dropna()
        sys.exit(f"Error: {len(causes):,} of them failed; see the column 'error'. The first: {causes.iloc[0]}")
