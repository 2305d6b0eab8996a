"""Figures of an emulator's validation, from the table of its predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from emulator.report import style

_MOST_POINTS = 2000


@style.drawing
def predicted_against_solved(predictions: pd.DataFrame, output: str, *, ax: Axes | None = None) -> Axes:
    ax, rows = style.axes(ax), predictions[predictions["output"] == output].head(_MOST_POINTS)
    ax.axline((rows["observed"].mean(),) * 2, slope=1, color=style.GREY, linewidth=1, zorder=0)
    ax.vlines(rows["observed"], rows["low"], rows["high"], color=style.PALETTE[0], alpha=0.4, linewidth=0.8)
    sns.scatterplot(x=rows["observed"], y=rows["predicted"], color=style.PALETTE[0], s=10, linewidth=0, ax=ax)
    ax.set(xlabel=f"Solved {style.label(output)}", ylabel="Predicted, with 95% interval")
    style.thousands(ax)
    return ax


@style.drawing
def standardised_residuals(predictions: pd.DataFrame, output: str, *, ax: Axes | None = None) -> Axes:
    """Draw each run's error in the emulator's own sds. About 95% belong in the shaded band."""
    ax, rows = style.axes(ax), predictions[predictions["output"] == output].head(_MOST_POINTS)
    ax.axhspan(-1.96, 1.96, color=style.GREY, alpha=0.15, linewidth=0)
    finite = rows[np.isfinite(rows["residual"])]
    sns.scatterplot(x=finite["predicted"], y=finite["residual"], color=style.PALETTE[0], s=10, linewidth=0, ax=ax)
    ax.set(xlabel=f"Predicted {style.label(output)}", ylabel="Standardised residual")
    style.thousands(ax)
    return ax


def save_validation(predictions: pd.DataFrame, outputs: list[str], stem: Path) -> None:
    with style.panels(stem, 2 * len(outputs), len(outputs), size=(3.3, 2.6)) as axes:
        for output, above, below in zip(outputs, axes, axes[len(outputs) :], strict=False):
            predicted_against_solved(predictions, output, ax=above)
            standardised_residuals(predictions, output, ax=below)
