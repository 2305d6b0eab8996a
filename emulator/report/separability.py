"""Figures of separability: ROC curves, a score plot, and the ratios that matter most."""

from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from emulator.report import style

_MARKERS = "o^sDvP*X"
_COMPONENT = {"pls": "PLS component {} (held-out rows)", "pca": "Principal component {}", "tsne": "t-SNE {}"}


@style.drawing
def roc_curves(curves: pd.DataFrame, auc: pd.DataFrame, *, most: int = 6, ax: Axes | None = None) -> Axes:
    """Draw the curves of the `most` features that separate best, from the two tables that `roc` returns.

    It takes the `curves` and `scores` of `classify` too. Of several classes, give it one's rows.
    """
    ax = style.axes(ax)
    if "classifier" in curves:
        curves, auc = (each.rename(columns={"classifier": "feature"}) for each in (curves, auc.query("level == 'row'")))
    areas = auc.set_index("feature")["auc"].dropna()
    areas = areas[areas.index.isin((areas - 0.5).abs().nlargest(most).index)]
    lines = []
    for feature, colour in zip(areas.index, sns.color_palette(style.PALETTE, len(areas)), strict=True):
        points = curves[curves["feature"] == feature]
        sns.lineplot(points, x="fpr", y="tpr", estimator=None, sort=False, color=colour, clip_on=False, ax=ax)
        lines.append(ax.lines[-1])
    ax.plot([0, 1], [0, 1], color=style.GREY, linestyle=":", linewidth=1, zorder=0)
    labels = [f"{style.short(feature)}  {value:.3f}" for feature, value in areas.items()]
    if (areas >= 0.4).all() or (areas <= 0.6).all():
        ax.legend(
            lines, labels, title="AUC", loc="lower right" if areas.min() >= 0.4 else "upper left", handlelength=1.2
        )
    else:  # curves fill both corners
        ax.legend(lines, labels, title="AUC", loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.2)
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    return ax


@style.drawing
def reliability_curves(reliability: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the share of positives against each classifier's probability. A calibrated one follows the diagonal."""
    ax = style.axes(ax)
    style.bands(reliability, "probability", "observed", "classifier", ax, marker=".", clip_on=False)
    ax.plot([0, 1], [0, 1], color=style.GREY, linestyle=":", linewidth=1, zorder=0)
    ax.set(xlabel="Held-out probability", ylabel="Share that are positive", xlim=(0, 1), ylim=(0, 1))
    return ax


@style.drawing
def confusion_matrix(confusion: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw one classifier's counts, shaded by their share of the class."""
    ax, counts = style.axes(ax), confusion.pivot_table("count", "class", "call", "sum", sort=False)
    counts = counts.rename(index=lambda name: style.short(name, 14), columns=lambda name: style.short(name, 14))
    shares, size = counts.div(counts.sum(axis=1).clip(lower=1), axis=0), min(8, 60 / len(counts))
    sns.heatmap(
        shares, vmin=0, vmax=1, cmap="Blues", annot=counts, fmt="d", annot_kws={"size": size}, cbar=False, ax=ax
    )
    ax.set_xticks(ax.get_xticks(), [each.get_text() for each in ax.get_xticklabels()], rotation=35, ha="right")
    ax.tick_params(axis="y", rotation=0)
    ax.set(xlabel="Call", ylabel="Class")
    return ax


def save_curves(curves: pd.DataFrame, auc: pd.DataFrame, stem: Path, reliability: pd.DataFrame | None = None) -> None:
    """Save ROC curves and any reliability curves: for the positive class, or for each of the first twelve."""
    names = list(dict.fromkeys(auc["class"]))[:12] if "class" in auc else [""]
    each, columns = 1 + (reliability is not None), 3 if reliability is None else 4
    with style.panels(stem, each * len(names), columns, size=(4.4, 3.6) if len(names) == 1 else (3.9, 3.1)) as axes:
        for k, name in enumerate(names):
            own = [
                table[table["class"] == name] if name and table is not None else table
                for table in (curves, auc, reliability)
            ]
            roc_curves(own[0], own[1], ax=axes[each * k]).set_title(style.short(name, 32))  # type: ignore[arg-type]
            if own[2] is not None:
                reliability_curves(own[2], ax=axes[each * k + 1]).set_title(style.short(name, 32))


def save_confusion(confusion: pd.DataFrame, stem: Path) -> None:
    parts = list(confusion.groupby("classifier", sort=False))
    with style.panels(stem, len(parts), size=(3.6, 3.3)) as axes:
        for ax, (name, rows) in zip(axes, parts, strict=True):
            confusion_matrix(rows, ax=ax).set_title(str(name))


@style.drawing
def score_plot(scores: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Scatter the rows by class, from the table that `ratio_scores` returns."""
    ax = style.axes(ax)
    dots, labels = [], []
    for (name, rows), colour, marker in zip(scores.groupby("class"), style.PALETTE, _MARKERS, strict=False):
        sns.scatterplot(rows, x="x", y="y", color=colour, marker=marker, s=16, alpha=0.7, linewidth=0, ax=ax)
        dots.append(ax.collections[-1])
        labels.append(style.short(name))
    ax.legend(dots, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(len(dots), 3), handletextpad=0.1)
    component = _COMPONENT[scores["method"].iloc[0]]
    ax.set(xlabel=component.format(1), ylabel=component.format(2))
    return ax


@style.drawing
def ratio_bars(ratios: pd.DataFrame, *, most: int = 10, ax: Axes | None = None) -> Axes:
    """Draw the t statistics of the first ratios in the table that `top_ratios` returns."""
    ax = style.axes(ax)
    shown = ratios.head(most).reset_index(drop=True)
    sns.barplot(x=shown["t"], y=shown.index, orient="y", color=style.PALETTE[0], saturation=1, errorbar=None, ax=ax)
    pairs = zip(shown["numerator"], shown["denominator"], strict=True)
    ax.set_yticks(shown.index, [f"{style.short(above)} / {style.short(below)}" for above, below in pairs])
    ax.set(xlabel="t statistic of the log-ratio", ylabel="")
    return ax
