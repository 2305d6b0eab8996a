"""Figures of sensitivity, each from one of the tables of a sensitivity analysis."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from emulator.report import style

CORRELATIONS, SOBOL = ("prcc", "spearman"), ("sobol_first", "sobol_total")
SHAPLEY = ("shapley",)
_NAMES = {
    "prcc": "PRCC",
    "spearman": "Spearman",
    "sobol_first": "First-order",
    "sobol_total": "Total",
    "shapley": "Shapley",
}
_MOST_INPUTS = 8


@style.drawing
def index_bars(indices: pd.DataFrame, output: str, methods: Sequence[str] = SOBOL, *, ax: Axes | None = None) -> Axes:
    """Draw one output's indices with their 95% intervals, for the 12 inputs that matter most."""
    methods = SHAPLEY if methods == SOBOL and "shapley" in set(indices["method"]) else methods
    ax, rows = style.axes(ax), _strongest(indices[(indices["output"] == output) & indices["method"].isin(methods)], 12)
    inputs, height = list(dict.fromkeys(rows["input"])), 0.8 / len(methods)
    for k, method in enumerate(methods):
        value, low, high = rows[rows["method"] == method][["value", "low", "high"]].fillna(0).to_numpy().T
        places = np.arange(len(inputs)) + (k + 0.5) * height - 0.4
        ax.barh(places, value, height, color=style.PALETTE[k], label=_NAMES[method])
        ax.hlines(places, low, high, color="black", linewidth=1)
    sobol = methods[0] not in CORRELATIONS
    ax.set_yticks(range(len(inputs)), [style.short(name, 18) for name in inputs])
    ax.set(xlim=(0 if sobol else -1, 1), ylim=(len(inputs) - 0.5, -0.5))
    quantity = "Shapley effect on" if methods == SHAPLEY else "Sobol index of" if sobol else "Correlation with"
    ax.set_xlabel(f"{quantity} {style.short(output, 15)}")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.97), ncols=2, handlelength=1, fontsize="small")
    return ax


@style.drawing
def total_heatmap(indices: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the total index of each output (at most 15) for each input."""
    ax, rows = style.axes(ax), _strongest(indices[indices["method"].isin(["sobol_total", *SHAPLEY])], 10)
    table = rows.pivot_table("value", "output", "input", sort=False, dropna=False).head(15)
    table = table.reindex(index=rows["output"].unique()[:15], columns=rows["input"].unique())
    table = table.rename(index=style.short, columns=style.short)
    sns.heatmap(table, vmin=0, vmax=1, cmap="Blues", annot=True, fmt=".2f", annot_kws={"size": 8}, cbar=False, ax=ax)
    ax.set(xlabel="", ylabel="")
    ax.set_xticks(ax.get_xticks(), table.columns, rotation=35, ha="right")
    ax.tick_params(axis="y", rotation=0)
    return ax


@style.drawing
def convergence_curves(convergence: pd.DataFrame, output: str, method: str = "prcc", *, ax: Axes | None = None) -> Axes:
    """Draw the median and central 95% of the estimates that studies of each size would make."""
    ax, rows = style.axes(ax), convergence[(convergence["output"] == output) & (convergence["method"] == method)]
    style.bands(_strongest(rows), "samples", "value", "input", ax)
    ax.axvline(100, color=style.GREY, linestyle=":", linewidth=1)
    name = _NAMES[method] if method in CORRELATIONS else f"{_NAMES[method]} index"
    ax.set(xscale="log", xlabel="Runs in the study", ylabel=f"{name} of {style.short(output, 15)}")
    ax.set_xticks(sizes := rows["samples"].unique(), map(str, sizes))
    ax.minorticks_off()
    return _legend_outside(ax)


@style.drawing
def frequency_curves(frequencies: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax)
    style.bands(_strongest(frequencies), "frequency_hz", "value", "input", ax, marker=".")
    ax.set(
        xscale="log",
        xlabel="Frequency (Hz)",
        ylabel=f"{_NAMES[frequencies['method'].iloc[0]]} index of the real part",
        ylim=(0, 1),
    )
    return _legend_outside(ax)


@style.drawing
def main_effect_curves(main_effects: pd.DataFrame, output: str, *, ax: Axes | None = None) -> Axes:
    ax, rows = style.axes(ax), main_effects[main_effects["output"] == output]
    rows = _strongest(rows.assign(value=rows["mean"] - rows["mean"].mean()))
    style.bands(rows, "probability", "mean", "input", ax)
    ax.set(xlabel="Quantile of the input", ylabel=f"Mean {style.label(output)}")
    style.thousands(ax)
    return _legend_outside(ax)


@style.drawing
def against_published(published: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax)
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=1, zorder=0)
    for method, colour, marker in zip(CORRELATIONS, style.PALETTE, "o^", strict=False):
        sns.scatterplot(
            published, x="published", y=method, color=colour, marker=marker, label=f"Our {_NAMES[method]}", ax=ax
        )
    ax.set(xlabel="PRCC in the paper", ylabel="Converged coefficient", xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    return ax


def save_indices(indices: pd.DataFrame, outputs: list[str], stem: Path) -> None:
    rows = [methods for methods in (SOBOL, SHAPLEY, CORRELATIONS) if methods[0] in set(indices["method"])]
    with style.panels(stem, len(rows) * len(outputs), len(outputs), size=(3.4, 2.6)) as axes:
        for ax, (methods, output) in zip(axes, ((m, o) for m in rows for o in outputs), strict=True):
            index_bars(indices, output, methods, ax=ax)


def save_curves(convergence: pd.DataFrame, main_effects: pd.DataFrame, outputs: list[str], stem: Path) -> None:
    """Save rows of PRCC's convergence, the total indices' convergence, and main effects."""
    with style.panels(stem, 3 * len(outputs), len(outputs), size=(3.8, 2.4)) as axes:
        for k, output in enumerate(outputs):
            convergence_curves(convergence, output, ax=axes[k])
            second = "sobol_total" if "sobol_total" in set(convergence["method"]) else "spearman"
            convergence_curves(convergence, output, second, ax=axes[len(outputs) + k])
            main_effect_curves(main_effects, output, ax=axes[2 * len(outputs) + k])
        # Where every panel shows all the inputs, one legend a row will do.
        if convergence["input"].nunique() <= _MOST_INPUTS:
            for ax in (ax for k, ax in enumerate(axes, 1) if k % len(outputs)):
                if legend := ax.get_legend():
                    legend.remove()


def _strongest(rows: pd.DataFrame, most: int = _MOST_INPUTS) -> pd.DataFrame:
    strength = rows["value"].abs().fillna(0).groupby(rows["input"]).max()
    return rows[rows["input"].isin(strength.nlargest(most).index)]


def _legend_outside(ax: Axes) -> Axes:
    if legend := ax.get_legend():
        legend.set_loc("center left")
        legend.set_bbox_to_anchor((1, 0.5))
    return ax
