"""One look for every figure: palette, labels with units, and files fit for a journal."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import cycle
from pathlib import Path
from typing import Any, Literal

import matplotlib as mpl
import matplotlib.style
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from emulator.core.files import atomic_write
from emulator.report.fonts import make_legible
from emulator.spectra.instrument import meaning
from emulator.tables import read_table

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")  # Okabe and Ito
GREY = "#777777"

_TABLES = (pd.DataFrame, pd.DataFrame | None)
_FAMILIES = (
    ("thyroid", "parathyroid", "lymph-node", "fat"),
    ("x_cell_um", "y_cell_um", "d_ecs_um", "d_follicle_um", "d_ct_um", "d_fascia_mm", "d_para_mm"),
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
    unit = found[0].unit if (found := meaning(column)) else "S/m" * (suffix == "conductivity")
    return short(f"{column} ({unit})" if unit else column)


def short(name: object, most: int = 24) -> str:
    """Cut the middle from a long name, which would squeeze the axes to nothing."""
    whole = str(name)
    return text(whole if len(whole) <= most else f"{whole[: most - 8]}…{whole[-7:]}")


def colours(names: Iterable[Any]) -> dict[Any, str]:
    """Give each distinct name a colour. The model's tissues and inputs keep theirs from figure to figure."""
    names = list(dict.fromkeys(names))
    kept = {name: PALETTE[k] for family in _FAMILIES for k, name in enumerate(family) if name in names}
    spare = cycle([colour for colour in PALETTE if colour not in kept.values()] or PALETTE)
    return {name: kept.get(name) or next(spare) for name in names}


def bands(table: pd.DataFrame, x: str, y: str, by: str, ax: Axes, **line: Any) -> None:
    """Draw a line for each value of `by`, shaded from `low` to `high` where the table has them, with a legend."""
    palette, lines = colours(table[by]), []
    for name, rows in table.groupby(by, sort=False, observed=True):
        lines += ax.plot(rows[x], rows[y], color=palette[name], **line)
        if "low" in rows:
            ax.fill_between(rows[x], rows["low"], rows["high"], color=palette[name], alpha=0.18, linewidth=0)
    ax.legend(
        lines,
        [short(name, 18 if by == "input" else 32) for name in dict.fromkeys(table[by])],
        handlelength=1.2,
        fontsize="small",
    )


def thousands(ax: Axes) -> None:
    """Keep tick labels short and apart where values run to many digits, as fmid does."""
    for axis, limits in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        if 1e4 < max(map(abs, limits)) < 1e12:
            axis.set_major_formatter(EngFormatter(sep=""))
    ax.locator_params(nbins=5)


def drawing[**P](draw: Callable[P, Axes]) -> Callable[P, Axes]:
    """Keep what a function writes on its axes literal and legible, whatever the user's Matplotlib settings.

    It then takes the path of a file wherever it takes a table.
    """
    signature = inspect.signature(draw)

    @wraps(draw)
    def drawn(*arguments: P.args, **options: P.kwargs) -> Axes:
        with mpl.rc_context({"text.usetex": False}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # seaborn lays out before the fonts are chosen
            given = signature.bind(*arguments, **options)
            for name, value in given.arguments.items():
                if signature.parameters[name].annotation in _TABLES and isinstance(value, str | Path):
                    given.arguments[name] = read_table(value)
            ax = draw(*given.args, **given.kwargs)
        make_legible(ax)
        return ax

    return drawn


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
    """Yield `count` axes of `size` inches to draw on, then save their figure."""
    columns = min(columns, count)
    rows = -(-count // columns)
    with canvas(stem, (size[0] * columns, size[1] * rows)) as figure:
        yield [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


@contextmanager
def canvas(
    stem: Path, size: tuple[float, float], layout: Literal["constrained"] | None = "constrained"
) -> Iterator[Figure]:
    """Yield an empty figure of `size` inches, then save it as `stem`.png and `stem`.svg."""
    look = {
        **sns.axes_style("ticks"),
        **sns.plotting_context("paper", font_scale=1.05),
        "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titley": 1.0,  # or each drawing measures the ticks again, to place the title
        "font.sans-serif": ["DejaVu Sans"],
        "legend.edgecolor": "none",
        "legend.framealpha": 0.85,
        "svg.hashsalt": "eis-emulator",
        "text.hinting": "none",  # which is quicker, and gives the PNG's text the widths of the SVG's
    }
    with mpl.style.context(["default", look]):
        figure = Figure(figsize=size, dpi=150, layout=layout)
        FigureCanvasAgg(figure)  # which remembers the size of each text, from the layout to the PNG
        yield figure
        make_legible(figure)
        if engine := figure.get_layout_engine():  # once, and without the drawing that each save would add to it
            engine.execute(figure)
            figure.set_layout_engine(None)
        for kind in ("png", "svg"):
            with atomic_write(stem.with_name(f"{stem.name}.{kind}")) as path:
                figure.savefig(path, format=kind, metadata={"Date": None})
