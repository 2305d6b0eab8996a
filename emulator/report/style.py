"""One look for every figure: palette, labels with units, and files fit for a journal."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from emulator.files import atomic_write

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")  # Okabe and Ito
GREY = "#777777"

_UNITS = (
    (r"[ZX]\d+", "Ω"),
    (r"(cell_|follicle_)?fmid", "Hz"),
    (r"(cell|follicle)_rho\d+", "Ω·m"),
    (r"\w+_conductivity", "S/m"),
)
_SUFFIXES = {"um": "µm", "mm": "mm", "nm": "nm", "hz": "Hz"}


def text(value: object) -> str:
    """Keep a user's text literal: Matplotlib would read `$…$` as mathematics."""
    return str(value).replace("$", r"\$")


def label(column: str) -> str:
    """Return an axis label for a column, with its unit where the name tells it."""
    stem, _, suffix = column.rpartition("_")
    if stem and suffix in _SUFFIXES:
        return text(f"{stem} ({_SUFFIXES[suffix]})")
    return text(next((f"{column} ({unit})" for pattern, unit in _UNITS if re.fullmatch(pattern, column)), column))


def axes(ax: Axes | None) -> Axes:
    """Return the caller's axes, or else pyplot's current ones."""
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.gca()
    return ax


@contextmanager
def panels(
    stem: Path, count: int = 1, columns: int = 3, size: tuple[float, float] = (3.6, 3.0)
) -> Iterator[list[Axes]]:
    """Yield `count` axes of `size` inches to draw on, then save their figure as `stem`.png and `stem`.svg."""
    columns = min(columns, count)
    rows = -(-count // columns)
    look = {
        **sns.axes_style("ticks"),
        **sns.plotting_context("paper", font_scale=1.05),
        "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.sans-serif": ["DejaVu Sans"],
        "legend.frameon": False,
        "svg.hashsalt": "eis-emulator",
    }
    with mpl.rc_context(look):
        figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        yield [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
        for kind in ("png", "svg"):
            with atomic_write(stem.with_name(f"{stem.name}.{kind}")) as path:
                figure.savefig(path, format=kind, dpi=150, metadata={"Date": None})
            figure.set_layout_engine("none")  # laying out is most of the cost, and once is enough
