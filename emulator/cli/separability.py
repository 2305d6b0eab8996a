"""The commands on labelled tables: `roc` and `classify`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core.errors import InputError
from emulator.core.ownership import results_folder

if TYPE_CHECKING:
    import pandas as pd

Table = Annotated[Path, typer.Argument(metavar="TABLE", help="A cohort, or any table with a column of labels.")]
Label = Annotated[str, typer.Option(metavar="COL", help="The column of classes.")]
Positive = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The class to detect. Needed if there are more than two.")
]
Group = Annotated[
    str | None, typer.Option(metavar="COL", help="Rows that share this are one patient. By default it is looked for.")
]
NoGroup = Annotated[bool, typer.Option("--no-group", help="Treat all rows as independent.")]
Features = Annotated[list[str] | None, typer.Option("--feature", metavar="COL", help="Use this column. Repeats.")]

_SUMMARY = ["classifier", "level", "rule", "auc", "auc_low", "auc_high", "accuracy", "sensitivity", "specificity"]


def roc(
    table: Table,
    label: Label,
    out: options.OutDir,
    positive: Positive = None,
    group: Group = None,
    no_group: NoGroup = False,
    features: Features = None,
    exclude: options.Exclude = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find how well each feature separates the classes: AUC, best threshold, and paired comparisons."""
    from emulator import separability
    from emulator.report import separability as figures
    from emulator.report.style import panels

    grouping, files = _grouping(group, no_group), result_names("auc curves comparisons", figures="roc")
    with results_folder(out, "roc", files, inputs=[table], overwrite=overwrite) as folder:
        result = separability.roc(
            table, label=label, positive=positive, features=features, exclude=exclude, group=grouping
        )
        write_tables(folder, auc=result.auc, curves=result.curves, comparisons=result.comparisons)
        with panels(folder / "roc", size=(4.4, 3.6)) as (ax,):
            figures.roc_curves(result.curves, result.auc, ax=ax)
    print(*result.samples.describe(), sep="\n", end="\n\n")
    show(result.auc.sort_values("auc", key=lambda auc: -(auc - 0.5).abs(), kind="stable"), most=20)
    method = "leaving out one group at a time" if result.samples.grouped else "DeLong's method"
    print(f"\nauc is P(positive > negative), with a 95% interval by {method}. Wrote {out}")


def classify(
    table: Table,
    label: Label,
    out: options.OutDir,
    positive: Positive = None,
    group: Group = None,
    no_group: NoGroup = False,
    unit: Annotated[
        str | None, typer.Option(metavar="COL", help="What one vote is for within a group, such as a gland.")
    ] = None,
    features: Features = None,
    exclude: options.Exclude = None,
    classifiers: Annotated[
        list[str] | None,
        typer.Option(
            "--classifier",
            metavar="NAME",
            help="svm, knn, rf, mlp, rbf, logistic or qda; vote or blend fuses the others. Repeats. "
            "By default svm, knn and rf, or with --ratios mlp, svm and rf.",
        ),
    ] = None,
    ratios: Annotated[
        bool, typer.Option("--ratios", help="Classify on pairwise ratios of up to 1,000 features.")
    ] = False,
    reduction: Annotated[
        Literal["pls", "pca"] | None, typer.Option(help="How --ratios are reduced. By default pls.")
    ] = None,
    plot: Annotated[
        Literal["pls", "pca", "tsne"] | None, typer.Option(help="The score plot of --ratios. By default the reduction.")
    ] = None,
    blind: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A second table to call, labelled or not.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, max=100, metavar="N", help="Folds of cross-validation.")] = 5,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Cross-validate classifiers on a labelled table, by row and by patient."""
    from emulator import separability

    if (reduction or plot) and not ratios:
        raise InputError("--reduction and --plot apply to ratios. Add --ratios.")
    files = result_names("scores predictions" + " blind_predictions" * bool(blind))
    files += result_names("ratios ratio_scores", figures="ratios") * ratios
    with results_folder(out, "classify", files, inputs=[table, blind], overwrite=overwrite) as folder:
        result = separability.classify(
            table,
            label=label,
            positive=positive,
            features=features,
            exclude=exclude,
            group=_grouping(group, no_group),
            unit=unit,
            classifiers=classifiers,
            ratios=ratios,
            reduction=reduction or "pls",
            folds=folds,
            seed=seed,
            progress=progress,
        )
        called = None if blind is None else separability.call_blind(result, blind)
        write_tables(folder, scores=result.scores, predictions=result.predictions, votes=result.votes)
        print(*result.samples.describe(), *result.notes, sep="\n", end="\n\n")
        show(result.scores[_SUMMARY], most=50)
        if ratios:
            top = separability.top_ratios(result.samples)
            scores = separability.ratio_scores(result.samples, plot or reduction or "pls", seed=seed)
            write_tables(folder, ratios=top, ratio_scores=scores)
            _draw_ratios(folder, top, scores)
            print("\nThe ratios that differ most, chosen and scored on all rows:")
            show(top[["ratio", "t", "fold_change", "auc"]].head(5))
        if called:
            write_tables(
                folder, blind_predictions=called.predictions, blind_votes=called.votes, blind_scores=called.scores
            )
            print(f"\nCalled the {len(called.predictions):,} rows of {blind}.", *called.notes, sep="\n")
            if not called.scores.empty:
                show(called.scores[_SUMMARY], most=50)
    print(f"\nWrote {out}")


def _grouping(group: str | None, no_group: bool) -> str | Literal[False] | None:
    if group and no_group:
        raise InputError("give --group or --no-group, not both.")
    return False if no_group else group


def _draw_ratios(out: Path, top: pd.DataFrame, scores: pd.DataFrame) -> None:
    from emulator.report import separability as figures
    from emulator.report.style import panels

    with panels(out / "ratios", 2, size=(4.2, 3.4)) as (left, right):
        figures.score_plot(scores, ax=left)
        figures.ratio_bars(top, ax=right)
