"""The commands that make and use an emulator: `train`, `validate`, `predict` and `cohort`."""

from pathlib import Path
from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core.errors import InputError
from emulator.core.files import protect_inputs
from emulator.core.ownership import result_file, results_folder

Extrapolate = Annotated[bool, typer.Option("--extrapolate", help="Accept inputs beyond the trained range.")]


def train(
    runs: options.Runs,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The JSON file to write.", dir_okay=False)],
    study: options.OwnStudy = None,
    inputs: options.Inputs = None,
    outputs: options.Outputs = None,
    exclude: options.Exclude = None,
    failed: options.Failed = None,
    spectrum: Annotated[
        bool, typer.Option("--spectrum", help="Emulate the complex spectrum, and the cell and follicle indices, too.")
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Try two models, and not twenty: 5 to 10 times as fast.")
    ] = False,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Fit an emulator to a table of runs, from this solver or any other."""
    from emulator.emulation import training
    from emulator.emulation.loading import save_emulator

    protect_inputs([runs, study], [out])
    if out.suffix.lower() != ".json":
        raise InputError(f"An emulator is saved as JSON, so name it {out.with_suffix('.json')}.")
    with result_file(out, "train", overwrite=overwrite) as path:
        model = training.train(
            runs,
            study,
            inputs=inputs,
            outputs=outputs,
            exclude=exclude,
            spectrum=spectrum,
            quick=quick,
            failed=options.failure_codes(failed),
            seed=seed,
            progress=progress,
        )
        save_emulator(model, path)
    print(f"Inputs: {', '.join(model.inputs)}\nRuns: {len(model.runs):,}\n\nLeave-one-out validation:")
    show(model.validation, most=20)
    print(f"\nWrote {out}")


def validate(
    model: options.Model,
    out: options.OutDir,
    runs: Annotated[
        Path | None, typer.Argument(metavar="[RUNS]", help="Fresh runs. Without them, each training run is left out.")
    ] = None,
    outputs: options.Outputs = None,
    failed: options.Failed = None,
    extrapolate: Extrapolate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure an emulator's errors, Q² and coverage."""
    from emulator.emulation import validation
    from emulator.emulation.loading import load_emulator
    from emulator.report.validation import save_validation

    emulator = load_emulator(model)
    emulator = emulator.select(*outputs) if outputs else emulator
    files = result_names("validation predictions", figures="validation")
    with results_folder(out, "validate", files, inputs=[model, runs], overwrite=overwrite) as folder:
        found = validation.validate(emulator, runs, extrapolate=extrapolate, failed=options.failure_codes(failed))
        write_tables(folder, validation=found.scores, predictions=found.predictions)
        scored = list(found.scores["output"])
        drawn = [name for name in emulator.indices if name in scored] or scored
        for start in range(0, min(len(drawn), 24), 4):
            stem = f"validation-{start // 4 + 1}" if start else "validation"
            save_validation(found.predictions, drawn[start : start + 4], folder / stem)
    show(found.scores)
    source = f"On {runs}" if runs else "Leave-one-out"
    print(f"\n{source}; relative_rmse and coverage are fractions. Wrote {out}")


def predict(
    model: options.Model,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A column for each input.")],
    out: options.OutFile,
    outputs: options.Outputs = None,
    extrapolate: Extrapolate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Predict each row's outputs, with their sds and 95% intervals."""
    from emulator.emulation.loading import load_emulator
    from emulator.tables import check_writable, opened, write_chunks

    emulator = load_emulator(model)
    emulator = emulator.select(*outputs) if outputs else emulator
    with result_file(out, "predict", inputs=[model, table], overwrite=overwrite) as path, opened(table) as rows:
        check_writable(out, len(rows))
        emulator.checked(rows, extrapolate)
        starts = range(0, len(rows) or 1, 50_000)
        chunks = (emulator.predict(rows.iloc[start : start + 50_000], extrapolate=extrapolate) for start in starts)
        write_chunks(progress(chunks, len(starts), "Predicting"), path)
    print(f"Wrote {out}. Rows: {len(rows):,}. Outputs: {len(emulator.outputs)}.")


def cohort(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Saved emulators, or built-in names.")],
    patients: Annotated[int, typer.Option(min=1, metavar="N", help="How many for each model.")],
    out: options.OutFile,
    study: options.Swapped = None,
    gain_sd: Annotated[
        float | None, typer.Option(metavar="S", help="The sd of each placement's log gain. 0.03 once error is on.")
    ] = None,
    noise_sd: Annotated[
        float | None,
        typer.Option(metavar="S", help="The sd of the log noise at each frequency. 0.01 once error is on."),
    ] = None,
    phase_sd: options.PhaseSd = None,
    placements: Annotated[int, typer.Option(min=1, metavar="N", help="Measure each patient N times.")] = 1,
    spectrum: Annotated[bool, typer.Option("--spectrum", help="Keep the whole complex spectrum.")] = False,
    cole: options.Cole = False,
    phase: options.Phase = False,
    worlds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Draw --patients in each of N ways that nature might be.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="TABLE", help="Take each patient's inputs, or world, from a row.")
    ] = None,
    assume_independent: options.Independent = False,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Draw virtual patients, with their indices. An sd above 0, or several placements, turns measurement error on."""
    from emulator.cohorts.patients import chunk_patients, cohort_chunks, cohort_members
    from emulator.spectra.measurement import MeasurementError
    from emulator.tables import check_writable, write_chunks

    check_writable(out, rows := len(models) * patients * placements * (worlds or 1))
    given = {
        name: sd
        for name, sd in (("gain_sd", gain_sd), ("noise_sd", noise_sd), ("phase_sd", phase_sd))
        if sd is not None
    }
    error = MeasurementError(**given) if any(given.values()) or placements > 1 else None
    members = cohort_members(models, study, source, assume_independent)
    chunks = cohort_chunks(
        members,
        patients,
        error=error,
        placements=placements,
        spectrum=spectrum,
        cole=cole,
        phase=phase,
        worlds=worlds,
        inputs=source,
        seed=seed,
    )
    count = len(models) * -(-patients * (worlds or 1) // chunk_patients(members[0], placements))
    with result_file(out, "cohort", inputs=[*models, *(study or ()), source], overwrite=overwrite) as path:
        write_chunks(progress(chunks, count, "Drawing patients"), path)
    noise = error or "no measurement error"
    print(f"Wrote {out}: {rows:,} rows, from {', '.join(each.population.name for each in members)}, with {noise}.")
