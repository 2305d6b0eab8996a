"""The commands that say how sure an answer is: `robustness` and `sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core.ownership import results_folder

Models = Annotated[list[str], typer.Argument(metavar="MODEL...", help="Emulators of two or more tissues.")]
Patients = Annotated[int, typer.Option(min=1, metavar="N", help="How many of each model to score, and to train on.")]


def robustness(
    models: Models,
    out: options.OutDir,
    worlds: Annotated[int, typer.Option(min=2, metavar="N", help="How many ways that nature might be.")] = 200,
    patients: Patients = 1000,
    among: Annotated[
        Path | None, typer.Option("--from", metavar="TABLE", help="Only these worlds, such as `calibrate` finds.")
    ] = None,
    positive: options.Positive = None,
    study: options.Swapped = None,
    gain_sd: options.GainSd = 0.03,
    noise_sd: options.NoiseSd = 0.01,
    phase_sd: options.PhaseSd = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Find the range of separability over all that is unknown, and which unknown matters most."""
    from emulator.experiments import robustness as library
    from emulator.report.uncertainty import save_robustness
    from emulator.spectra.measurement import MeasurementError

    error = MeasurementError(gain_sd=gain_sd, noise_sd=noise_sd, phase_sd=phase_sd)
    files = result_names("worlds robustness drivers unknowns", figures="robustness")
    with results_folder(
        out, "robustness", files, inputs=[*models, *(study or ()), among], overwrite=overwrite
    ) as folder:
        found = library.robustness(
            models,
            worlds=worlds,
            among=among,
            patients=patients,
            study=study,
            positive=positive,
            error=error,
            seed=seed,
            progress=progress,
        )
        write_tables(
            folder, worlds=found.worlds, robustness=found.summary, drivers=found.drivers, unknowns=found.unknowns
        )
        save_robustness(found.summary, found.drivers, found.positive, folder / "robustness")
    keys = ["against", "feature", "training"]
    first = found.drivers.query("share >= 0.01").drop_duplicates(keys).rename(columns={"input": "main unknown"})
    print(f"The AUC of {found.positive}: its median and central 90% over {len(found.unknowns):,} worlds.\n")
    show(found.summary[[*keys, "median", "low", "high"]].merge(first, how="left").round(3))
    if found.drivers["share"].isna().all():
        print(f"Ranking the unknowns needs at least {library.worlds_to_rank(found.unknowns.shape[1] - 1)} worlds.")
    print(f"\nWrote {out}")


def sweep(
    models: Models,
    vary: Annotated[str, typer.Option(metavar="INPUT", help="An input, or any scalar of the tissue model.")],
    out: options.OutDir,
    values: Annotated[
        list[float] | None, typer.Option("--value", metavar="V", help="A value to try. Repeats. By default, nine.")
    ] = None,
    patients: Patients = 2000,
    positive: options.Positive = None,
    study: options.Swapped = None,
    runs: Annotated[int, typer.Option(min=10, metavar="N", help="The runs of any emulator that must be built.")] = 400,
    gain_sd: options.GainSd = 0.03,
    noise_sd: options.NoiseSd = 0.01,
    phase_sd: options.PhaseSd = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Find how separability changes with one input, such as the probe's size, on the same patients."""
    from emulator.report.uncertainty import save_sweep
    from emulator.spectra.measurement import MeasurementError
    from emulator.workflows import sweeping

    error = MeasurementError(gain_sd=gain_sd, noise_sd=noise_sd, phase_sd=phase_sd)
    files = result_names("sweep", figures="sweep")
    with results_folder(out, "sweep", files, inputs=[*models, *(study or ())], overwrite=overwrite) as folder:
        table = sweeping.sweep(
            models,
            vary,
            values or (),
            patients=patients,
            study=study,
            positive=positive,
            error=error,
            folder=out / "emulators",
            runs=runs,
            overwrite=overwrite,
            seed=seed,
            progress=progress,
        )
        write_tables(folder, sweep=table)
        save_sweep(table, vary, folder / "sweep")
    print(f"The AUC at each value of {vary}:\n")
    wide = table.set_index(["against", "feature", "training", "value"])["auc"].unstack(sort=False).round(3)
    show(wide.rename(columns="{:.4g}".format).rename_axis(columns=None).reset_index())
    print(f"\nWrote {out}")
