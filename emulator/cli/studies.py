"""The commands that start from a study: `study`, `init` and `design`."""

from pathlib import Path
from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress
from emulator.core.ownership import result_file


def study(
    out: options.OutDir,
    studies: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[STUDY]...",
            help="Built-in names, TOML files or saved emulators. By default, the paper's and the surgery's.",
        ),
    ] = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Solve and train everything anew.")] = False,
    runs: Annotated[
        int | None, typer.Option(min=10, metavar="N", help="Solve anew with N runs a study, in place of 400 or 2,000.")
    ] = None,
    gain_sd: options.GainSd = 0.03,
    noise_sd: options.NoiseSd = 0.01,
    phase_sd: options.PhaseSd = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Run the whole study, and write its tables, figures and report."""
    import textwrap

    from emulator.spectra.measurement import MeasurementError
    from emulator.study.files import PAPER_STUDIES, SURGERY_STUDIES
    from emulator.workflows.whole_study import run_study

    results = run_study(
        studies or (*PAPER_STUDIES, *SURGERY_STUDIES),
        out=out,
        from_scratch=from_scratch,
        runs=runs,
        error=MeasurementError(gain_sd=gain_sd, noise_sd=noise_sd, phase_sd=phase_sd),
        overwrite=overwrite,
        seed=seed,
        progress=progress,
    )
    for sentence in (*results.warnings, *results.findings):
        print(textwrap.fill(sentence, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False))
    print(f"\nThese hold for this model, under its assumptions. Open {out / 'report.html'}")


def init(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="The built-in study, or TOML file, to start from.")],
    out: options.OutFile,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a commented study file to edit."""
    from emulator.study.template import write_study

    with result_file(out, "init", inputs=[study], overwrite=overwrite) as path:
        write_study(study, path)
    print(f"Wrote {out}. Edit it, then run: eis-emulator study {out} --out results")


def design(
    source: Annotated[
        str,
        typer.Argument(metavar="STUDY|MODEL", help="A study, for a hypercube, or a saved emulator, for its next runs."),
    ],
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs.")],
    out: options.OutFile,
    adaptive: Annotated[
        bool, typer.Option("--adaptive", help="Take a built-in name as its emulator, not as its study.")
    ] = False,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Choose inputs for any simulator: a Latin hypercube, or the runs that an emulator most needs."""
    from emulator.emulation.adaptive import next_runs
    from emulator.simulation.design import hypercube
    from emulator.tables import check_writable, write_table

    check_writable(out, runs)
    adaptive = adaptive or Path(source).suffix.lower() == ".json"
    with result_file(out, "design", inputs=[source], overwrite=overwrite) as path:
        write_table(next_runs(source, runs, seed) if adaptive else hypercube(source, runs, seed), path)
    print(f"Wrote {out}: {runs:,} runs {'where the emulator is least sure' if adaptive else 'in a Latin hypercube'}.")
