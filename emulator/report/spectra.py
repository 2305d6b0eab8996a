"""Figures of spectra and their indices, virtual and measured."""

from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.report import style
from emulator.spectra.cole import PARAMETERS, cole
from emulator.spectra.instrument import RESISTIVITY, instrument_of
from emulator.tables.names import hint

_MOST_LINES, _MOST_SWEEPS = 300, 40


@style.drawing
def spectrum_bands(bands: pd.DataFrame, part: str = "Z", *, ax: Axes | None = None) -> Axes:
    """Draw each tissue's median and central 95%: the real part ("Z"), or the imaginary ("X")."""
    ax = style.axes(ax)
    style.bands(bands[bands["part"] == part], "frequency_hz", "median", "tissue", ax)
    ax.set(xscale="log", xlabel="Frequency (Hz)", ylabel="Real part (Ω)" if part == "Z" else "Imaginary part (Ω)")
    return ax


@style.drawing
def measured_over_band(spectra: pd.DataFrame, band: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw measured spectra, by class, over one cohort's central 95%."""
    ax, palette, band = style.axes(ax), style.colours(spectra["class"]), band.drop_duplicates("frequency_hz")
    handles: list[Artist] = [
        ax.fill_between(band["frequency_hz"], band["low"], band["high"], color=style.GREY, alpha=0.3, linewidth=0)
    ]
    for name, colour in palette.items():
        lines = _lines(spectra[spectra["class"] == name], "real", _MOST_LINES // len(palette) + 1)
        handles.append(ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.7, alpha=0.7)))
    ax.legend(
        handles[:9],
        ["cohort, 95%", *map(style.short, palette)][:9],
        fontsize="small",
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        handlelength=1,
    )
    ax.set(xscale="log", yscale="log", xlabel="Frequency (Hz)", ylabel="Real part (Ω)")
    ax.autoscale()
    return ax


@style.drawing
def index_scatter(
    patients: pd.DataFrame, x: str, y: str, by: str = "tissue", *, ax: Axes | None = None, **marks: object
) -> Axes:
    ax, rows = style.axes(ax), patients.dropna(subset=[x, y])
    for name, colour in style.colours(rows[by]).items():
        look = {"color": colour, "s": 9, "alpha": 0.6, "linewidth": 0, "label": " " + style.short(name)} | marks
        sns.scatterplot(rows[rows[by] == name].head(1000), x=x, y=y, ax=ax, **look)
    ax.set(xlabel=style.label(x), ylabel=style.label(y))
    style.thousands(ax)
    return ax


@style.drawing
def residuals_by_frequency(residuals: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw log(measured / fitted) for each spectrum, and the mean. A shape that they share is the model's error."""
    ax, rows = style.axes(ax), residuals.assign(percent=100 * residuals["residual"])
    for fits, name, colour in ((True, "fits the model", style.PALETTE[0]), (False, "does not fit", style.PALETTE[1])):
        if lines := _lines(rows[rows["fits_model"] == fits], "percent", _MOST_LINES):
            ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, alpha=0.4, label=name))
    sns.lineplot(rows, x="frequency_hz", y="percent", color="black", errorbar=None, label="mean", ax=ax)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.axhline(0, color=style.GREY, linestyle=":", linewidth=1)
    ax.set(xscale="log", xlabel="Frequency (Hz)", ylabel="100 × log(measured / fitted)")
    return ax


@style.drawing
def nyquist(
    points: pd.DataFrame, fits: pd.DataFrame | None = None, by: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw −X against R on equal axes, from `Spectra.table()`. `fits` is the table of `indices`, a spectrum a row.

    Its Cole fits become lines, and its column `by` gives the colours.
    """
    ax = _sweeps(style.axes(ax), points, fits, by, lambda _, z: (z.real, -z.imag))
    ax.set(xlabel=f"Real part ({_unit(fits)})", ylabel=f"−Imaginary part ({_unit(fits)})")
    ax.set_aspect("equal", adjustable="datalim")
    return ax


@style.drawing
def bode(
    points: pd.DataFrame,
    fits: pd.DataFrame | None = None,
    by: str | None = None,
    part: str = "size",
    *,
    ax: Axes | None = None,
) -> Axes:
    """Likewise draw the "size" or the "phase" against frequency. Spectra with no imaginary part show their real one."""
    ax, alone = style.axes(ax), points["imaginary"].isna().all()
    if part == "phase":
        _sweeps(ax, points, fits, by, lambda hertz, z: (hertz, np.degrees(np.angle(z)))).set(ylabel="Phase (°)")
    else:
        _sweeps(ax, points, fits, by, lambda hertz, z: (hertz, z.real if alone else np.abs(z)))
        ax.set(ylabel=f"{'Real part' if alone else '|Z|'} ({_unit(fits)})")
        ax.set_yscale("log" if 0 < 5 * ax.dataLim.y0 < ax.dataLim.y1 else "linear")
    ax.set(xscale="log", xlabel="Frequency (Hz)")
    return ax


def _sweeps(
    ax: Axes,
    points: pd.DataFrame,
    fits: pd.DataFrame | None,
    by: str | None,
    place: Callable[[FloatArray, ComplexArray], tuple[FloatArray, FloatArray]],
) -> Axes:
    numbers = points["spectrum"].unique()
    numbers = numbers[np.linspace(0, len(numbers) - 1, min(len(numbers), _MOST_SWEEPS)).astype(int)]
    names = {k: str(fits[by].iloc[k - 1]) if fits is not None and by else f"spectrum {k}" for k in numbers}
    palette, instrument = style.colours(names.values()), None if fits is None else instrument_of(fits)
    band = (instrument and instrument.frequencies_hz) or (0, np.inf)
    for k in numbers:
        rows, colour = points[points["spectrum"] == k], palette[names[k]]
        hertz, z = rows["frequency_hz"].to_numpy(), rows["real"].to_numpy().astype(complex)
        z.imag = rows["imaginary"]
        ax.plot(*place(hertz, z), "o", color=colour, markersize=2.5, markeredgewidth=0, alpha=0.7)
        if fits is not None and set(PARAMETERS) <= set(fits) and fits[list(PARAMETERS)].iloc[k - 1].notna().all():
            fine = np.geomspace(max(hertz[0], band[0]), min(hertz[-1], band[-1]), 200)  # where it was fitted
            ax.plot(*place(fine, cole(fine, *fits[list(PARAMETERS)].iloc[k - 1])), color=colour, linewidth=0.7)
    if 1 < len(palette) <= len(style.PALETTE):
        keys = [Line2D([], [], color=colour, marker="o", markersize=3) for colour in palette.values()]
        ax.legend(
            keys, list(map(style.short, palette)), title=by and style.short(by), fontsize="x-small", handlelength=1.2
        )
    return ax


def _unit(fits: pd.DataFrame | None) -> str:
    instrument = None if fits is None else instrument_of(fits)
    return "Ω·m" if instrument and instrument.layout == RESISTIVITY else "Ω"


def save_sweeps(points: pd.DataFrame, fits: pd.DataFrame, labels: Sequence[str], stem: Path) -> None:
    """Save the Nyquist and Bode plots, coloured by the first of the `labels` that has few enough values."""
    few = [name for name in labels if name in fits and 1 < fits[name].nunique() <= len(style.PALETTE)]
    few = [name for name in few if fits[name].notna().all()]
    by = min(few, key=lambda name: (hint(name) != "kind", fits[name].nunique()), default=None)
    both = points["imaginary"].notna().any()
    with style.panels(stem, 3 if both else 1, size=(4, 3.3)) as axes:
        bode(points, fits, by, ax=axes[1 if both else 0])
        if both:
            nyquist(points, fits, by, ax=axes[0])
            bode(points, fits, by, "phase", ax=axes[2])


def save_agreement(
    inside: pd.DataFrame, spectra: pd.DataFrame, measured: pd.DataFrame, cohorts: pd.DataFrame, out: Path
) -> None:
    """Save measured spectra over each cohort's band, and measured indices over each cohort's."""
    studies = list(dict.fromkeys(inside["study"]))
    with style.panels(out / "spectra", len(studies), 2, size=(5.2, 3.2)) as axes:
        for ax, study in zip(axes, studies, strict=True):
            band = inside[inside["study"] == study]
            measured_over_band(spectra, band, ax=ax).set_title(style.short(study, 40))
    classes = spectra.groupby("spectrum")["class"].first().reindex(range(1, len(measured) + 1))
    measured = measured.assign(shown=classes.to_numpy())
    pairs = list(combinations(cohorts.columns[-3:], 2))
    with style.panels(out / "indices", 3 * len(studies), size=(3.4, 2.7)) as axes:
        for ax, (study, (x, y)) in zip(axes, ((study, pair) for study in studies for pair in pairs), strict=True):
            index_scatter(cohorts[cohorts["study"] == study], x, y, "study", ax=ax, color="#bbbbbb")
            index_scatter(measured, x, y, "shown", ax=ax, s=16, alpha=0.9)


def _lines(rows: pd.DataFrame, y: str, most: int) -> list[FloatArray]:
    shown = rows[rows["spectrum"].isin(rows["spectrum"].unique()[:most])]
    return [each[["frequency_hz", y]].to_numpy() for _, each in shown.groupby("spectrum")]
