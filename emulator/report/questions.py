"""Figures of how well tissues separate, each from one comparison's rows of a study's table."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from emulator.report import style
from emulator.report.results import BAYES, GOAL

_AXES = {
    "d_fascia_mm": "Fascia left (mm)",
    "probe_offset_mm": "Probe's offset from the gland's centre (mm)",
    "patients_a_tissue": "Training patients of each tissue",
    "placements": "Placements of the probe",
}


@style.drawing
def auc_curves(table: pd.DataFrame, x: str, *, ax: Axes | None = None) -> Axes:
    """Draw AUC against fascia, offset, patients or placements, a line for each `feature`."""
    ax = style.axes(ax)
    style.bands(table, x, "auc", "feature", ax, marker=".")
    ax.set(xlabel=_AXES[x], ylabel="AUC", xscale="log" if x == "patients_a_tissue" else "linear")
    if x.endswith("_mm"):
        for level in (0.5, GOAL):
            ax.axhline(level, color=style.GREY, linestyle=":", linewidth=1, zorder=0)
        ax.set_ylim(0, 1.02)
        if legend := ax.get_legend():
            legend.set_loc("lower left")
            legend.set_frame_on(False)
    return ax


@style.drawing
def feature_dots(features: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each feature set's AUC with and without measurement error, and the ceiling as a line."""
    ax, bayes = style.axes(ax), features["classifier"] == BAYES
    names = list(dict.fromkeys(features.loc[~bayes, "feature"]))
    for k, (measurement, rows) in enumerate(features[~bayes].groupby("measurement")):
        places = rows["feature"].map(names.index) + 0.24 * k - 0.12
        ax.hlines(places, rows["low"], rows["high"], color=style.PALETTE[k], linewidth=1)
        ax.plot(rows["auc"], places, "o^"[k], color=style.PALETTE[k], label=measurement, markersize=5)
    for value in features.loc[bayes, "auc"]:
        ax.axvline(value, color=style.PALETTE[1], linestyle="--", linewidth=1, label="ceiling, noisy real parts")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="AUC of the best classifier", ylim=(len(names) - 0.5, -0.5))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=5)
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.35, -0.2), ncols=3, fontsize="small", columnspacing=0.8, handletextpad=0.3
    )
    return ax


@style.drawing
def protocol_spread(protocol: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the AUC of the paper's protocol in each small cohort, beside the published one."""
    ax, names = style.axes(ax), list(dict.fromkeys(protocol["classifier"]))
    places = protocol["classifier"].map(names.index)
    spread = places + np.interp(protocol["cohort"], [1, protocol["cohort"].max()], [-0.15, 0.15])
    sns.scatterplot(x=spread, y=protocol["auc"], color=style.PALETTE[0], s=18, label="our cohorts", ax=ax)
    if "published_auc" in protocol and protocol["published_auc"].notna().any():
        ax.hlines(protocol["published_auc"], places - 0.3, places + 0.3, color=style.PALETTE[1], label="the paper")
    ax.set_xticks(range(len(names)), names)
    ax.set(xlabel="", ylabel="AUC, mean of 20 folds")
    ax.legend(loc="lower right", fontsize="small")
    return ax
