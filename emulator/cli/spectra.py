"""The commands on measured spectra: `indices`, `compare` and `infer`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core.errors import caution
from emulator.core.ownership import results_folder

if TYPE_CHECKING:
    from emulator.simulation.simulator import Simulator
    from emulator.spectra.spectra import Spectra

_FILES = "Tables, instruments' files or folders of them"
Sources = Annotated[
    list[str],
    typer.Argument(metavar="SPECTRA... [MODEL]...", help=f"{_FILES}, then emulators. By default, the four of surgery."),
]
CellConstant = Annotated[
    float | None, typer.Option(metavar="METRES", help="Turn ohms into ohm-metres: the resistivity is this times Z.")
]
Saline = Annotated[
    Path | None, typer.Option(metavar="SPECTRA", help="Likewise, by the same probe's spectra of saline.")
]
Conductivity = Annotated[float | None, typer.Option(metavar="S/M", help="That saline's conductivity.")]


def _read(
    paths: Sequence[str | Path],
    frequencies_hz: Sequence[float] | None,
    labels: Path | None,
    cell_constant: float | None,
    saline: Path | None,
    conductivity: float | None,
) -> Spectra:
    from emulator.spectra.files import read_spectra
    from emulator.spectra.resistivity import resistivity

    spectra = read_spectra(paths, frequencies_hz, labels=labels, progress=progress)
    if (cell_constant, saline, conductivity) != (None, None, None):
        spectra = resistivity(spectra, cell_constant_m=cell_constant, saline=saline, conductivity=conductivity)
    print(*(f"Took {words}." for words in spectra.columns[:8]), sep="\n", end="\n\n")
    return spectra


def _split(sources: list[str], study: list[str] | None = None) -> tuple[list[str], list[Simulator]]:
    """Tell spectra from models. After the first, what is not a file or a folder, or holds JSON, is a model."""
    from emulator.emulation.loading import simulators
    from emulator.study.files import BUILT_IN, SURGERY_STUDIES

    def is_model(name: str) -> bool:
        if name in BUILT_IN or not (path := Path(name)).is_file():
            return name in BUILT_IN or not (Path(name).is_dir() or Path(name).suffix.lower() not in ("", ".json"))
        with path.open("rb") as file:
            return path.suffix.lower() in (".json", ".toml") or file.read(1) == b"{"

    models = [name for name in sources[1:] if is_model(name)]
    if ambiguous := [name for name in models if name in BUILT_IN and Path(name).is_dir()]:
        caution(f"'{ambiguous[0]}' is taken as the built-in model. For the folder, write ./{ambiguous[0]}")
    return [sources[0], *(n for n in sources[1:] if n not in models)], simulators(models or SURGERY_STUDIES, study)


def indices(
    spectra: Annotated[list[Path], typer.Argument(metavar="SPECTRA...", help=f"{_FILES}.")],
    out: options.OutFile,
    cole: options.Cole = False,
    phase: options.Phase = False,
    plot: Annotated[bool, typer.Option("--plot", help="Draw Nyquist and Bode plots, beside the table.")] = False,
    band: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW_HZ HIGH_HZ", help="Where Z1 and Z14 are taken. By default, the study's ends."),
    ] = None,
    study: Annotated[
        str | None,
        typer.Option("--study", metavar="STUDY", help="The study whose frequencies the columns Z1, Z2, … stand for."),
    ] = None,
    labels: options.Labels = None,
    cell_constant: CellConstant = None,
    saline: Saline = None,
    saline_conductivity: Conductivity = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Sum up each measured spectrum as Z1, Z14 and fmid, and by Cole's parameters and its phase."""
    from emulator.spectra import summary
    from emulator.tables import check_writable, write_table

    check_writable(out)
    frequencies_hz = None
    if study is not None:
        from emulator.study.files import load_study

        frequencies_hz = load_study(study).frequencies_hz
    files = [out.name, *(f"{out.stem}.{kind}" for kind in ("png", "svg") if plot)]
    inputs = [*spectra, study, labels, saline]
    with results_folder(out.parent, f"indices --out {out.name}", files, inputs=inputs, overwrite=overwrite) as folder:
        found = _read(spectra, frequencies_hz, labels, cell_constant, saline, saline_conductivity)
        table = summary.indices(found, band, cole=cole, phase=phase)
        write_table(table, folder / out.name)
        if plot:
            from emulator.report.spectra import save_sweeps

            save_sweeps(found.table(), table, list(found.labels.columns), folder / out.stem)
    results = [name for name in table.columns[found.labels.shape[1] : -1] if not name.endswith("_sd")]
    show(table[[*table.columns[: min(found.labels.shape[1], 2 if cole or phase else 4)], *results]], most=10)
    wrote = f"{out} and {out.stem}.png" if plot else out
    print(f"Wrote {wrote}. Spectra: {len(table):,}, of which {table['fmid'].notna().sum():,} have all three indices.")
    if table["note"].str.startswith("spans").any():
        print("For spectra that do not span the band, choose another with --band LOW_HZ HIGH_HZ.")


def compare(
    sources: Sources,
    out: options.OutDir,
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
    labels: options.Labels = None,
    cell_constant: CellConstant = None,
    saline: Saline = None,
    saline_conductivity: Conductivity = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Draw measured spectra and their indices over those of virtual cohorts."""
    from emulator.experiments import agreement
    from emulator.report.spectra import save_agreement
    from emulator.spectra.measurement import MeasurementError

    error = MeasurementError(gain_sd=gain_sd, noise_sd=noise_sd, phase_sd=phase_sd)
    files = result_names("inside indices auc", figures="spectra indices")
    with results_folder(out, "compare", files, inputs=[*sources, labels, saline], overwrite=overwrite) as folder:
        paths, models = _split(sources)
        hertz = models[0].frequency_hz.tolist() or None
        spectra = _read(paths, hertz, labels, cell_constant, saline, saline_conductivity)
        found = agreement.compare(spectra, models, label=label, positive=positive, band=band, error=error, seed=seed)
        write_tables(folder, inside=found.inside, indices=found.indices, auc=found.auc)
        save_agreement(found.inside, found.spectra, found.indices, found.cohorts, folder)
    print("The share of measured values inside each cohort's central 95%, averaged over frequencies:")
    show(found.inside.pivot_table("inside", "class", "study", sort=False).reset_index())
    if len(found.auc):
        print("\nAUCs, with indices taken from {:g} to {:g} Hz:".format(*found.band_hz))
        show(found.auc)
    print(f"\nWrote {out}")


def infer(
    sources: Sources,
    out: options.OutDir,
    study: options.Swapped = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Spectra that share this are placements on one gland. Repeats."),
    ] = None,
    gain_sd: options.GainSd = 0.03,
    noise_sd: options.NoiseSd = 0.01,
    phase_sd: options.PhaseSd = None,
    discrepancy_sd: Annotated[
        float, typer.Option(metavar="S", help="Allow the model a smooth error of this sd, in the logarithm.")
    ] = 0.0,
    common_gain_sd: Annotated[
        float, typer.Option(metavar="S", help="Allow one unknown log gain, of this sd, common to all spectra.")
    ] = 0.0,
    labels: options.Labels = None,
    cell_constant: CellConstant = None,
    saline: Saline = None,
    saline_conductivity: Conductivity = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Find the probability of each tissue, and intervals for fascia and morphology, for each spectrum."""
    from emulator.experiments import identification
    from emulator.report.spectra import residuals_by_frequency
    from emulator.report.style import panels
    from emulator.spectra.measurement import MeasurementError

    files = result_names("inference residuals", figures="residuals")
    with results_folder(out, "infer", files, inputs=[*sources, labels, saline], overwrite=overwrite) as folder:
        paths, models = _split(sources, study)
        hertz = models[0].frequency_hz.tolist() or None
        spectra = _read(paths, hertz, labels, cell_constant, saline, saline_conductivity)
        found = identification.infer(
            spectra,
            models,
            group=group,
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
    show(table[[*table.columns[:2].difference(results, sort=False), *results]].round(3), most=10)
    print(
        f"\n{table['fits_model'].sum():,} of {len(table):,} {'groups' if group else 'spectra'} fit the model. "
        f"Wrote {out}"
    )
    if found.common_gain:
        print("The common gain is {:.3f}, with a 90% interval of {:.3f} to {:.3f}.".format(*found.common_gain))
    elif not found.residuals["fits_model"].all():
        print("See residuals.png. If they share a shape or a scale, try --discrepancy-sd or --common-gain-sd.")
