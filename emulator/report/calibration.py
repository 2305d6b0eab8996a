"""Figures of a calibration: the posterior's corner plot, and the posterior predictive check."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from emulator.report import style
from emulator.report.words import observation_words

_MOST_INPUTS, _MOST_POINTS, _MOST_ROWS = 8, 1500, 40
_PALE = "#cfcfcf"


@style.drawing
def marginal(posterior: pd.DataFrame, name: str, prior: pd.DataFrame | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one input's posterior, and the outline of a sample of its prior there."""
    ax, whole = style.axes(ax), posterior[name] if prior is None else prior[name]
    least, most = posterior[name].min(), posterior[name].max()
    margin = (most - least) / 2 or abs(least) * 1e-9 or 1
    span = min(least, max(whole.min(), least - margin)), max(most, min(whole.max(), most + margin))
    logged = 0 < 10 * span[0] < span[1] and whole.median() < whole.min() + np.ptp(whole) / 8
    edges = np.geomspace(*span, 37) if logged else np.linspace(*span, 37)
    ax.stairs(np.histogram(posterior[name], edges)[0] / len(posterior), edges, fill=True, color=style.PALETTE[0])
    if prior is not None:
        ax.stairs(np.histogram(whole, edges)[0] / len(whole), edges, baseline=None, color="black", linewidth=0.8)
    ax.set(xscale="log" if logged else "linear", xlim=span, xlabel=style.label(name), yticks=[])
    return ax


@style.drawing
def pair_scatter(
    posterior: pd.DataFrame, x: str, y: str, not_ruled_out: pd.DataFrame | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the posterior of two inputs, over the inputs that are not ruled out."""
    ax = style.axes(ax)
    for rows, colour, size in ((not_ruled_out, _PALE, 2.5), (posterior, style.PALETTE[0], 1.2)):
        if rows is not None:
            points = rows[[x, y]].head(_MOST_POINTS).to_numpy().T
            ax.plot(*points, "o", color=colour, markersize=size, markeredgewidth=0, alpha=0.6, rasterized=True)
    ax.set(xlabel=style.label(x), ylabel=style.label(y))
    return ax


@style.drawing
def predictive_check(check: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw where the calibrated model would put each observation, in sds from where it was."""
    ax = style.axes(ax)
    rows = check.loc[check["residual"].abs().nlargest(_MOST_ROWS).index.sort_values()]
    sd = np.hypot(np.hypot(rows["sd"], rows["emulator_sd"]), rows.get("discrepancy", 0))
    sd = np.where(sd > 0, sd, (rows["high"] - rows["low"]) / 3.29)
    median, low, high, least, most = (
        (rows[name] - rows["value"]) / sd for name in ("median", "low", "high", "prior_low", "prior_high")
    )
    places, colours = np.arange(len(rows)), np.where(rows["at_fault"], style.PALETTE[1], style.PALETTE[0])
    ax.hlines(places, least, most, color=_PALE, linewidth=7, label="all of the prior")
    ax.hlines(places, low, high, color=list(colours), linewidth=2)
    ax.scatter(median, places, 20, list(colours), zorder=3)
    ax.plot([], [], "o-", color=style.PALETTE[0], markersize=4, label="predicted, 90%")
    if rows["at_fault"].any():
        ax.plot([], [], "o-", color=style.PALETTE[1], markersize=4, label="at fault")
    ax.axvline(0, color="black", linewidth=1, label="observed")
    reach = max(5, 1.3 * max(-low.min(), high.max()))
    if logged := reach > 20:
        ax.set_xscale("symlog", linthresh=3)
        step = 1 + int(np.log10(reach) / 3.5)
        ax.set_xticks([tick for size in (0, 3, *10.0 ** np.arange(step, 20, step)) for tick in (-size, size)])
        ax.xaxis.set_major_formatter("{x:g}")
    names = zip(observation_words(rows), rows["value"], strict=True)
    ax.set_yticks(places, [f"{style.short(name, 32)} = {value:.4g}" for name, value in names])
    ax.set_xlabel("Model − observed, in sds" + " (logarithmic past 3)" * bool(logged))
    ax.set(xlim=(-reach, reach), ylim=(len(rows) - 0.5, -0.5))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small")
    return ax


def save_check(check: pd.DataFrame, stem: Path) -> None:
    with style.panels(stem, size=(5.6, 1.4 + 0.24 * min(len(check), _MOST_ROWS))) as (ax,):
        predictive_check(check, ax=ax)


def save_corner(
    posterior: pd.DataFrame, summary: pd.DataFrame, prior: pd.DataFrame, not_ruled_out: pd.DataFrame, stem: Path
) -> None:
    """Save every pair of the eight inputs that the data narrow most."""
    names = list(summary.loc[summary["remaining"].nsmallest(_MOST_INPUTS).index.sort_values(), "input"])
    count, side = len(names), max(1.3, 4 / len(names))
    with style.canvas(stem, (side * count + 0.7, side * count + 0.6), layout=None) as figure:
        margin = 0.85 / figure.get_figwidth()
        grid = figure.add_gridspec(
            count, count, left=margin, bottom=margin, right=0.98, top=0.98, wspace=0.1, hspace=0.1
        )
        diagonal = [marginal(posterior, name, prior, ax=figure.add_subplot(grid[k, k])) for k, name in enumerate(names)]
        for row, column in np.transpose(np.tril_indices(count)).tolist():
            ax, across, down = (diagonal[k] for k in (row, column, row))
            if row > column:
                ax = figure.add_subplot(grid[row, column])
                pair_scatter(posterior, names[column], names[row], not_ruled_out, ax=ax)
                ax.set(
                    xscale=across.get_xscale(), xlim=across.get_xlim(), yscale=down.get_xscale(), ylim=down.get_xlim()
                )
            for axis, outer in ((ax.xaxis, row == count - 1), (ax.yaxis, column == 0 < row)):
                axis.set_minor_locator(NullLocator())
                axis.set_tick_params(labelsize="x-small", labelrotation=40 * (axis is ax.xaxis))
                axis.label.set(size="x-small", visible=outer)
                if not outer:
                    axis.set_ticks([])
                elif axis.get_scale() == "linear":
                    axis.set_major_locator(MaxNLocator(4, prune="both", min_n_ticks=3))
                    axis.set_major_formatter("{x:.4g}")
        keys = {"posterior": style.PALETTE[0], "not ruled out": _PALE, "prior": "black"}
        lines = [Line2D([], [], color=colour, linewidth=1 if name == "prior" else 6) for name, colour in keys.items()]
        figure.legend(lines, keys, loc="upper right")
