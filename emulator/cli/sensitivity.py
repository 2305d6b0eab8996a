"""The commands for sensitivity: `sensitivity` on an emulator, and `correlate` on runs alone."""

from typing import Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core.ownership import results_folder


def sensitivity(
    model: options.Model,
    out: options.OutDir,
    study: Annotated[
        str | None, typer.Option("--study", metavar="STUDY", help="Other distributions, within the trained range.")
    ] = None,
    outputs: options.Outputs = None,
    tolerance: Annotated[float, typer.Option(metavar="T", help="Sample until every index is known to ±T.")] = 0.005,
    assume_independent: options.Independent = False,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Find converged PRCC, Spearman and Sobol indices, with the emulator's own error."""
    import pandas as pd

    from emulator.emulation.loading import load_emulator
    from emulator.report import sensitivity as figures
    from emulator.report.style import panels
    from emulator.sensitivity.analysis import sensitivity_analysis

    emulator = load_emulator(model)
    files = result_names("sensitivity interactions convergence main_effects", figures="sensitivity curves totals")
    with results_folder(out, "sensitivity", files, inputs=[model, study], overwrite=overwrite) as folder:
        found = sensitivity_analysis(
            emulator,
            study,
            outputs=outputs,
            tolerance=tolerance,
            assume_independent=assume_independent,
            seed=seed,
            progress=progress,
        )
        frequencies = pd.DataFrame() if outputs else found.frequencies
        tables = {name: getattr(found, name) for name in ("interactions", "convergence", "main_effects")}
        published = found.published if len(found.published) else pd.DataFrame()
        write_tables(folder, sensitivity=found.indices, frequencies=frequencies, published=published, **tables)
        shown = found.problem.outputs if outputs else emulator.indices
        figures.save_indices(found.indices, shown[:4], folder / "sensitivity")
        figures.save_curves(found.convergence, found.main_effects, shown[:4], folder / "curves")
        with panels(folder / "totals", 1 + bool(len(frequencies)), size=(4.8, 3.4)) as axes:
            figures.total_heatmap(found.indices, ax=axes[0])
            for ax in axes[1:]:
                figures.frequency_curves(frequencies, ax=ax)

    totals = found.indices[found.indices["method"] == found.method]
    table = totals.set_index(["output", "input"])["value"].round(3).unstack(sort=False)
    print("Shapley effects, as the inputs are correlated:" if found.method == "shapley" else "Total Sobol indices:")
    show(table.rename_axis(columns=None).reset_index(allow_duplicates=True))
    if constant := list(totals.loc[totals["value"].isna(), "output"].unique()):
        print(f"Constant, and so without indices: {', '.join(constant)}.")
    verdict = "Converged" if found.converged else "Did not converge"
    print(f"\n{verdict}: {found.samples:,} samples left errors within ±{found.sampling_error:.4f}. Wrote {out}")


def correlate(
    runs: options.Runs,
    out: options.OutDir,
    study: options.OwnStudy = None,
    inputs: options.Inputs = None,
    outputs: options.Outputs = None,
    exclude: options.Exclude = None,
    failed: options.Failed = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find PRCC and Spearman correlations, with p-values, from a table of runs alone."""
    from emulator.report.sensitivity import save_indices
    from emulator.sensitivity import analysis

    files = result_names("sensitivity", figures="sensitivity")
    with results_folder(out, "correlate", files, inputs=[runs, study], overwrite=overwrite) as folder:
        table = analysis.correlate(
            runs, study, inputs=inputs, outputs=outputs, exclude=exclude, failed=options.failure_codes(failed)
        )
        write_tables(folder, sensitivity=table)
        save_indices(table, list(table["output"].unique()[:4]), folder / "sensitivity")
    show(table[table["method"] == "prcc"].drop(columns="samples"))
    print(f"\nWrote {out}")
