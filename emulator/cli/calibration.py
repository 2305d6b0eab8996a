"""The `calibrate` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core import limits
from emulator.core.errors import InputError
from emulator.core.ownership import result_file, results_folder


def calibrate(
    observed: Annotated[Path, typer.Argument(metavar="OBSERVED", help="A table of output, value and sd.")],
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Saved emulators, or built-in names.")],
    out: options.OutDir,
    study: options.Swapped = None,
    discrepancy_sd: Annotated[
        float, typer.Option(metavar="S", help="Allow the model an error of this fraction of each value.")
    ] = 0.0,
    add: Annotated[
        list[Path] | None, typer.Option(metavar="RUNS", help="A further wave: train on these runs too. Repeats.")
    ] = None,
    failed: options.Failed = None,
    runs: Annotated[
        int | None,
        typer.Option(
            min=1, max=limits.ADAPTIVE_RUNS, metavar="N", help="How many next runs. By default, ten an input."
        ),
    ] = None,
    positive: options.Positive = None,
    gain_sd: options.GainSd = 0.03,
    noise_sd: options.NoiseSd = 0.01,
    phase_sd: options.PhaseSd = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Find the inputs that explain some observations, or the worlds that explain a cohort's statistics."""
    import warnings

    import pandas as pd

    from emulator.emulation.extending import add_runs
    from emulator.emulation.loading import save_emulator
    from emulator.experiments import calibration
    from emulator.report.calibration import save_check, save_corner
    from emulator.spectra.measurement import MeasurementError

    if add and len(models) > 1:
        raise InputError("--add trains one emulator, so name only one.")
    error = MeasurementError(gain_sd=gain_sd, noise_sd=noise_sd, phase_sd=phase_sd)
    files = result_names("posterior summary check calibration not_ruled_out next_runs", figures="corner check")
    inputs, extended = [observed, *models, *(study or ()), *(add or ())], None
    with results_folder(out, "calibrate", files, inputs=inputs, overwrite=overwrite) as folder:
        if add:  # a result of its own, which holds the runs, and so outlasts any other calibration in this folder
            with result_file(out / "emulator.json", "calibrate", inputs=inputs, overwrite=overwrite) as path:
                extended = add_runs(models[0], add, failed=options.failure_codes(failed), seed=seed, progress=progress)
                save_emulator(extended, path)
            print(f"Wrote {out / 'emulator.json'}, which has {len(extended.runs):,} runs.\n")
        warnings.filterwarnings("ignore", "There is no posterior")  # the command says it at more length
        found = calibration.calibrate(
            observed,
            extended or models,
            study=study,
            discrepancy_sd=discrepancy_sd,
            positive=positive,
            error=error,
            seed=seed,
            progress=progress,
        )
        names = ("fits", "p_value", "effective_size", "cutoff", "share_not_ruled_out")
        overview = pd.DataFrame([{name: getattr(found, name) for name in names}])
        write_tables(folder, check=found.check, calibration=overview)
        save_check(found.check, folder / "check")
        if len(next_runs := found.next_runs(runs)):
            write_tables(folder, next_runs=next_runs)
        if len(found.not_ruled_out):
            write_tables(folder, not_ruled_out=found.not_ruled_out)
        if found.fits:
            write_tables(folder, posterior=found.posterior, summary=found.summary)
            save_corner(found.posterior, found.summary, found.prior, found.not_ruled_out, folder / "corner")
    if not found.fits:
        advice = f"Check their units and sds, or allow a discrepancy. See {out / 'check.png'}"
        sys.exit("\n".join([*found.describe(), advice]))
    print("The median and central 90% of each unknown:\n")
    show(found.summary[["input", "median", "low", "high"]], most=50)
    print("", *found.describe(), sep="\n")
    share = f"{100 * found.share_not_ruled_out:.3g}%"
    print(f"Not ruled out: {share} of the prior, where every observation is within {found.cutoff:.2g} sds.")
    if study and "world" in found.posterior:
        print("These worlds are of that --study, so give it to `robustness` and `cohort` too.")
    if len(next_runs) and len(models) == 1:
        model = out / "emulator.json" if add else models[0]
        print(f"For another wave, run the simulator on {out / 'next_runs.csv'}, and calibrate {model} with --add.")
    print(f"\nWrote {out}")
