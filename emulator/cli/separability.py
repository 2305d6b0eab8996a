"""The commands on labelled tables: `roc`, `classify` and `apply`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from emulator.cli import options
from emulator.cli.output import progress, result_names, show, write_tables
from emulator.core.errors import InputError
from emulator.core.ownership import result_file, results_folder

if TYPE_CHECKING:
    import pandas as pd

Table = Annotated[Path, typer.Argument(metavar="TABLE", help="A cohort, or any table with a column of labels.")]
Label = Annotated[str, typer.Option(metavar="COL", help="The column of classes.")]
Positive = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The class to detect. Of more than two, by default each.")
]
Group = Annotated[
    str | None, typer.Option(metavar="COL", help="Rows that share this are one patient. By default it is looked for.")
]
NoGroup = Annotated[bool, typer.Option("--no-group", help="Treat all rows as independent.")]
Unit = Annotated[str | None, typer.Option(metavar="COL", help="What one vote is for within a group, such as a gland.")]
Prevalence = Annotated[
    float | None, typer.Option(metavar="P", help="Restate probabilities for this share of positives.")
]
Features = Annotated[list[str] | None, typer.Option("--feature", metavar="COL", help="Use this column. Repeats.")]

_SUMMARY = [
    "classifier",
    "class",
    "level",
    "rule",
    "auc",
    "auc_low",
    "auc_high",
    "accuracy",
    "sensitivity",
    "specificity",
]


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

    grouping, files = _grouping(group, no_group), result_names("auc curves comparisons", figures="roc")
    with results_folder(out, "roc", files, inputs=[table], overwrite=overwrite) as folder:
        result = separability.roc(
            table, label=label, positive=positive, features=features, exclude=exclude, group=grouping
        )
        write_tables(folder, auc=result.auc, curves=result.curves, comparisons=result.comparisons)
        figures.save_curves(result.curves, result.auc, folder / "roc")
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
    unit: Unit = None,
    features: Features = None,
    exclude: options.Exclude = None,
    classifiers: Annotated[
        list[str] | None,
        typer.Option(
            "--classifier",
            metavar="NAME",
            help="svm, knn, rf, mlp, rbf, logistic, tree, pls or qda; vote or blend fuses the others. Repeats. "
            "By default svm, knn and rf, or with --ratios mlp, svm and rf.",
        ),
    ] = None,
    ratios: Annotated[
        bool, typer.Option("--ratios", help="Classify on pairwise ratios of up to 1,000 features.")
    ] = False,
    reduction: Annotated[
        Literal["pls", "pca"] | None,
        typer.Option(help="Reduce the features to nine components. For --ratios, by default pls."),
    ] = None,
    plot: Annotated[
        Literal["pls", "pca", "tsne"] | None, typer.Option(help="The score plot of --ratios. By default the reduction.")
    ] = None,
    blind: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A second table to call, labelled or not.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the classifiers, as JSON, for `apply`.")
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Use this column too, as categories. Repeats.")
    ] = None,
    prevalence: Prevalence = None,
    sensitivity: Annotated[
        float | None, typer.Option(metavar="S", help="Set thresholds to find this share of the positives.")
    ] = None,
    rule: Annotated[
        str, typer.Option(metavar="NAME", help="How a new patient's rows vote: mean, percentage, count or top.")
    ] = "mean",
    folds: Annotated[int, typer.Option(min=2, max=100, metavar="N", help="Folds of cross-validation.")] = 5,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Cross-validate classifiers on a labelled table, by row and by patient."""
    from emulator import separability
    from emulator.report import separability as figures

    if plot and not ratios:
        raise InputError("--plot applies to ratios. Add --ratios.")
    files = result_names("scores predictions" + " blind_predictions" * bool(blind), figures="classifiers")
    files += result_names("ratios ratio_scores", figures="ratios") * ratios
    inputs = [table, blind]
    with (
        results_folder(out, "classify", files, inputs=inputs, overwrite=overwrite) as folder,
        result_file(save, "classify", inputs=inputs, overwrite=overwrite) if save else nullcontext() as saved,
    ):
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
            reduction=reduction,
            categorical=categorical,
            prevalence=prevalence,
            sensitivity=sensitivity,
            rule=rule,
            folds=folds,
            seed=seed,
            progress=progress,
        )
        called = None if blind is None else separability.call_blind(result, blind)
        write_tables(folder, scores=result.scores, predictions=result.predictions, votes=result.votes)
        write_tables(folder, classifier_curves=result.curves, reliability=result.reliability)
        figures.save_curves(result.curves, result.scores, folder / "classifiers", result.reliability)
        print(*result.samples.describe(), *result.notes, sep="\n", end="\n\n")
        summary = [name for name in _SUMMARY + ["ppv", "npv"] * bool(prevalence) if name in result.scores]
        show(result.scores[summary], most=50)
        if several := len(result.samples.names) > 2:
            write_tables(folder, confusion=result.confusion)
            figures.save_confusion(result.confusion, folder / "confusion")
            right = result.confusion[result.confusion["class"] == result.confusion["call"]].groupby(
                "classifier", sort=False
            )
            shares = (f"{name} {count / len(result.predictions):.1%}" for name, count in right["count"].sum().items())
            print(f"\nRows that got their own class: {', '.join(shares)}.")
        if "tree" in result.models:
            write_tables(folder, rules=(rules := separability.tree_rules(result)))
            print("\nThe tree, fitted to all rows:")
            print(
                *(f"{call} ({p:.2f}, {rows:,} rows) if {words}" for words, call, p, rows in rules.to_numpy()), sep="\n"
            )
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
                write_tables(folder, **({"blind_confusion": called.confusion} if several else {}))
                show(called.scores[summary], most=50)
        if saved:
            separability.save_classifiers(result, saved)
            holding = separability.load_classifiers(result).holding_rows
            rows = f"the features of training rows, in {' and '.join(holding)}" if holding else "no training rows"
            print(f"\nSaved {save}. It holds {rows}.")
    print(f"\nWrote {out}")


def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Classifiers from `classify --save`.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="New rows, with the same features.")],
    out: options.OutFile,
    group: Annotated[str | None, typer.Option(metavar="COL", help="Rows that share this get one vote.")] = None,
    unit: Unit = None,
    prevalence: Prevalence = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Call new rows with saved classifiers. A row that is unlike the training rows gets no call."""
    from emulator import separability
    from emulator.tables import check_writable, write_table

    check_writable(out)
    with result_file(out, "apply", inputs=[file, table], overwrite=overwrite) as path:
        called = separability.apply(file, table, group=group, unit=unit, prevalence=prevalence)
        write_table(called.predictions, path)
    show(called.predictions.filter(regex="_(probability|call|vote)$|^note$"), most=10)
    print(*called.notes, f"Wrote {out}. Rows: {len(called.predictions):,}.", sep="\n")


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
