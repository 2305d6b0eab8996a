"""Figures of separability: ROC curves, a score plot, and the ratios that matter most."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from emulator.report import style

_MARKERS = ("o", "^")
_COMPONENT = {"pls": "PLS component {} (held-out rows)", "pca": "Principal component {}", "tsne": "t-SNE {}"}


@style.drawing
def roc_curves(curves: pd.DataFrame, auc: pd.DataFrame, *, most: int = 6, ax: Axes | None = None) -> Axes:
    """Draw the curves of the `most` features that separate best, from the two tables that `roc` returns."""
    ax = style.axes(ax)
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
def score_plot(scores: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Scatter the rows by class, from the table that `ratio_scores` returns."""
    ax = style.axes(ax)
    dots, labels = [], []
    for (name, rows), colour, marker in zip(scores.groupby("class"), style.PALETTE, _MARKERS, strict=False):
        sns.scatterplot(rows, x="x", y="y", color=colour, marker=marker, s=16, alpha=0.7, linewidth=0, ax=ax)
        dots.append(ax.collections[-1])
        labels.append(style.short(name))
    ax.legend(dots, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, handletextpad=0.1)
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
