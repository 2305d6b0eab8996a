"""The commands that run a simulator: `simulate` and `build`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress, show

Study = Annotated[str, typer.Argument(metavar="STUDY", help="A built-in study's name, or a TOML file.")]
Command = Annotated[
    str | None, typer.Option(metavar="CMD", help="Your own program, such as 'python model.py {inputs} {outputs}'.")
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="End a run that takes longer, as failed.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Solve on this Dask cluster.")]


def simulate(
    study: Study,
    out: options.OutFile,
    runs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Solve a Latin hypercube of N points.")] = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Solve each row. Columns may set any scalar of the model.")
    ] = None,
    command: Command = None,
    timeout: Timeout = None,
    seed: options.Seed = 0,
    resolution: Annotated[int, typer.Option(min=1, metavar="N", help="Higher refines every mesh.")] = 1,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the finite-element solver, or your own program. If it is stopped, the same command resumes."""
    from emulator.simulation import runs as simulation

    with _resumable():
        table = simulation.simulate(
            study,
            runs,
            inputs=inputs,
            seed=seed,
            resolution=resolution,
            command=command,
            timeout=timeout,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            overwrite=overwrite,
            progress=progress,
        )
    print(f"Wrote {out}. Runs: {len(table):,}.")
    if "error" in table.columns:
        causes = table["error"].dropna()
        sys.exit(f"Error: {len(causes):,} of them failed; see the column 'error'. The first: {causes.iloc[0]}")


def build(
    study: Study,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The JSON file to write.", dir_okay=False)],
    runs: Annotated[int | None, typer.Option(min=1, metavar="N", help="The budget of runs. By default, 400.")] = None,
    accuracy: Annotated[
        float | None, typer.Option(metavar="E", help="Stop at this RMS relative error, such as 0.01 for 1%.")
    ] = None,
    command: Command = None,
    timeout: Timeout = None,
    failed: options.Failed = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Design, run and train in rounds, to an accuracy or a budget. If it is stopped, the same command resumes."""
    from emulator.workflows import building

    with _resumable():
        built = building.build(
            study,
            out,
            runs,
            accuracy=accuracy,
            command=command,
            timeout=timeout,
            failed=options.failure_codes(failed),
            jobs=jobs,
            scheduler=scheduler,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    print("The expected RMS relative error, after each round:")
    show(built.rounds)
    if built.stopped == "accuracy":
        print(f"\nReached the accuracy of {accuracy:g} with {len(built.runs):,} runs.")
    else:
        advice = (
            "The error has levelled off, as it does at a simulator's noise"
            if built.has_levelled_off
            else "Raise --runs to go on"
        )
        short = f", short of the accuracy of {accuracy:g}. {advice}" if accuracy else ""
        print(f"\nStopped at the budget of {len(built.runs):,} runs{short}.")
    built.emulator.select(*built.emulator.indices).warn_of_poor_outputs()
    print(f"Wrote {out} and {out.with_suffix('.csv')}")


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. Finished runs are kept: repeat the command to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
