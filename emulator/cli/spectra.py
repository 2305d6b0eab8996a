"""The commands on measured spectra: `indices`, `compare` and `infer`."""

from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core.ownership import result_file, results_folder

Models = Annotated[
    list[str] | None, typer.Argument(metavar="[MODEL]...", help="Emulators. By default, the paper's four studies.")
]


def indices(
    spectra: options.Spectra,
    out: options.OutFile,
    band: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW_HZ HIGH_HZ", help="Where Z1 and Z14 are taken. By default, the study's ends."),
    ] = None,
    study: Annotated[
        str | None,
        typer.Option("--study", metavar="STUDY", help="The study whose frequencies the columns Z1, Z2, … stand for."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Sum up each measured spectrum as Z1, Z14 and fmid."""
    from emulator.spectra import summary
    from emulator.spectra.reading import read_spectra
    from emulator.tables import check_writable, write_table

    check_writable(out)
    frequencies_hz = None
    if study is not None:
        from emulator.study.files import load_study

        frequencies_hz = load_study(study).frequencies_hz
    with result_file(out, "indices", inputs=[spectra, study], overwrite=overwrite) as path:
        table = summary.indices(read_spectra(spectra, frequencies_hz), band)
        write_table(table, path)
    show(table.iloc[:, [*range(min(table.shape[1] - 5, 4)), -5, -4, -3, -2]], most=10)
    print(f"Wrote {out}. Spectra: {len(table):,}, of which {table['fmid'].notna().sum():,} have all three indices.")
    if table["note"].str.startswith("spans").any():
        print("For spectra that do not span the band, choose another with --band LOW_HZ HIGH_HZ.")


def compare(
    spectra: options.Spectra,
    out: options.OutDir,
    models: Models = None,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of classes. By default tissue, label or class.")
    ] = None,
    positive: Annotated[str | None, typer.Option(metavar="VALUE", help="The class to detect.")] = None,
    band: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW_HZ HIGH_HZ", help="Where indices are taken. By default, the band that all share."),
    ] = None,
    gain_sd: options.GainSd = 0.03,
    noise_sd: options.NoiseSd = 0.01,
    phase_sd: options.PhaseSd = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Draw measured spectra and their indices over those of virtual cohorts."""
    from emulator.experiments import agreement
    from emulator.report.spectra import save_agreement
    from emulator.spectra.measurement import MeasurementError
    from emulator.study.files import PAPER_STUDIES

    error = MeasurementError(gain_sd=gain_sd, noise_sd=noise_sd, phase_sd=phase_sd)
    files = result_names("inside indices auc", figures="spectra indices")
    with results_folder(out, "compare", files, inputs=[spectra], overwrite=overwrite) as folder:
        found = agreement.compare(
            spectra, models or PAPER_STUDIES, label=label, positive=positive, band=band, error=error, seed=seed
        )
        write_tables(folder, inside=found.inside, indices=found.indices, auc=found.auc)
        save_agreement(found.inside, found.spectra, found.indices, found.cohorts, folder)
    print("The share of measured values inside each cohort's central 95%, averaged over frequencies:")
    show(found.inside.pivot_table("inside", "class", "study", sort=False).reset_index())
    if len(found.auc):
        print("\nAUCs, with indices taken from {:g} to {:g} Hz:".format(*found.band_hz))
        show(found.auc)
    print(f"\nWrote {out}")


def infer(
    spectra: options.Spectra,
    out: options.OutDir,
    models: Models = None,
    study: options.Swapped = None,
    gain_sd: options.GainSd = 0.03,
    noise_sd: options.NoiseSd = 0.01,
    phase_sd: options.PhaseSd = None,
    discrepancy_sd: Annotated[
        float, typer.Option(metavar="S", help="Allow the model a smooth error of this sd, in the logarithm.")
    ] = 0.0,
    common_gain_sd: Annotated[
        float, typer.Option(metavar="S", help="Allow one unknown log gain, of this sd, common to all spectra.")
    ] = 0.0,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Find the probability of each tissue, and intervals for fascia and morphology, for each spectrum."""
    from emulator.inference import batch
    from emulator.report.spectra import residuals_by_frequency
    from emulator.report.style import panels
    from emulator.spectra.measurement import MeasurementError
    from emulator.study.files import PAPER_STUDIES

    files = result_names("inference residuals", figures="residuals")
    with results_folder(out, "infer", files, inputs=[spectra], overwrite=overwrite) as folder:
        found = batch.infer(
            spectra,
            models or PAPER_STUDIES,
            study=study,
            error=MeasurementError(gain_sd=gain_sd, noise_sd=noise_sd, phase_sd=phase_sd),
            discrepancy_sd=discrepancy_sd,
            common_gain_sd=common_gain_sd,
            seed=seed,
            progress=progress,
        )
        table = found.table
        write_tables(folder, inference=table, residuals=found.residuals)
        if len(found.residuals):
            with panels(folder / "residuals", size=(5.2, 3.4)) as (ax,):
                residuals_by_frequency(found.residuals, ax=ax)
    results = table.filter(regex=r"^(p_.*|fits_model|d_fascia_mm(_low|_high)?|note)$").columns
    show(table[[*table.columns[:2].difference(results, sort=False), *results]], most=10)
    print(f"\n{table['fits_model'].sum():,} of {len(table):,} spectra fit the model. Wrote {out}")
    if found.common_gain:
        print("The common gain is {:.3f}, with a 90% interval of {:.3f} to {:.3f}.".format(*found.common_gain))
    elif not found.residuals["fits_model"].all():
        print("See residuals.png. If they share a shape or a scale, try --discrepancy-sd or --common-gain-sd.")
