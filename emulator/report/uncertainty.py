"""Figures of how sure an answer is, from the tables of `robustness` and `sweep`, each against one tissue."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from emulator.report import style
from emulator.report.words import input_words, tissue_words

_LOOKS = {"none": (style.GREY, "s"), "retrained": (style.PALETTE[0], "o"), "transferred": (style.PALETTE[1], "^")}
_NAMES = {"none": "no classifier", "retrained": "retrained", "transferred": "transferred"}
_MOST_OUTPUTS = 6


@style.drawing
def auc_ranges(summary: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each feature's median AUC, and its central 90% over worlds."""
    ax, summary = style.axes(ax), _strongest(summary, "median")
    features = list(dict.fromkeys(summary["feature"]))
    for training, rows in summary.groupby("training", sort=False):
        (colour, marker), shift = _LOOKS[str(training)], {"retrained": -0.15, "transferred": 0.15}.get(str(training), 0)
        places = rows["feature"].map(features.index) + shift
        ax.hlines(places, rows["low"], rows["high"], color=colour, linewidth=2.5, alpha=0.55)
        ax.plot(
            rows["median"], places, marker, color=colour, markersize=4.5, label=_NAMES[str(training)], clip_on=False
        )
    ax.axvline(0.5, color=style.GREY, linestyle=":", linewidth=1, zorder=0)
    ax.set_yticks(range(len(features)), map(style.short, features))
    ax.set(xlabel="AUC: median and central 90% of worlds", xlim=(0, 1), ylim=(len(features) - 0.5, -0.5))
    ax.legend(loc="lower left", fontsize="small", handletextpad=0.1, borderaxespad=0.2)
    return ax


@style.drawing
def driver_bars(drivers: pd.DataFrame, feature: str | None = None, *, most: int = 6, ax: Axes | None = None) -> Axes:
    """Draw the unknowns that matter most to one feature: by default the last, which is the richest."""
    ax, feature = style.axes(ax), feature or drivers["feature"].iloc[-1]
    shares = drivers[drivers["feature"] == feature].pivot(index="input", columns="training", values="share").fillna(0)
    shares = shares.loc[shares.max(axis=1).nlargest(most).index]
    for k, training in enumerate(shares.columns):
        height = 0.7 / shares.shape[1]
        places = np.arange(len(shares)) + (k + 0.5) * height - 0.35
        ax.barh(places, shares[training], height, color=_LOOKS[training][0], label=_NAMES[training])
    labels = (textwrap.fill(input_words(name).removeprefix("the ")[:60], 22) for name in shares.index)
    ax.set_yticks(range(len(shares)), map(style.text, labels), fontsize="small", linespacing=0.9)
    ax.set(xlabel=f"Share of the AUC's variance\n({style.short(feature)})", ylim=(len(shares) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="lower right", fontsize="small", handlelength=1)
    return ax


@style.drawing
def sweep_curves(sweep: pd.DataFrame, name: str, *, ax: Axes | None = None) -> Axes:
    """Draw AUC against the value of the input `name`. A transferred classifier is dashed, and an index is thin."""
    ax, sweep = style.axes(ax), _strongest(sweep, "auc")
    palette = style.colours(sweep["feature"])
    for (feature, training), rows in sweep.groupby(["feature", "training"], sort=False):
        look = {"none": (":", 1.2), "retrained": ("-", 1.6), "transferred": ("--", 1.2)}[str(training)]
        label = " " + style.short(feature) + (", transferred" if training == "transferred" else "")
        ax.plot(rows["value"], rows["auc"], look[0], marker=".", linewidth=look[1], color=palette[feature], label=label)
        ax.fill_between(rows["value"], rows["low"], rows["high"], color=palette[feature], alpha=0.1, linewidth=0)
    low, high = sweep["value"].min(), sweep["value"].max()
    ax.set(xlabel=style.label(name), ylabel="AUC", xscale="log" if 0 < 50 * low < high else "linear")
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.45, 0), borderaxespad=5, ncols=2, fontsize="x-small", columnspacing=1
    )
    return ax


def save_robustness(summary: pd.DataFrame, drivers: pd.DataFrame, positive: str, stem: Path) -> None:
    others = list(dict.fromkeys(summary["against"]))[:8]
    with style.panels(stem, 2 * len(others), 2, size=(4.2, 3.1)) as axes:
        for other, left, right in zip(others, axes[::2], axes[1::2], strict=True):
            auc_ranges(summary[summary["against"] == other], ax=left).set_title(against_title(positive, other))
            driver_bars(drivers[drivers["against"] == other], ax=right).set_title("What to measure first")


def save_sweep(sweep: pd.DataFrame, name: str, stem: Path) -> None:
    others = list(dict.fromkeys(sweep["against"]))[:8]
    with style.panels(stem, len(others), 2, size=(4.6, 4.3)) as axes:
        for other, ax in zip(others, axes, strict=True):
            sweep_curves(sweep[sweep["against"] == other], name, ax=ax).set_title(
                against_title("", other).strip().capitalize()
            )


def against_title(positive: str, other: str) -> str:
    return style.short(tissue_words(f"{positive} against {other}"), 45)


def _strongest(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Keep the classifiers, and the single outputs that separate best."""
    single = table[table["training"] == "none"]
    kept = (single[column] - 0.5).abs().groupby(single["feature"]).max().nlargest(_MOST_OUTPUTS).index
    return table[(table["training"] != "none") | table["feature"].isin(kept)]
