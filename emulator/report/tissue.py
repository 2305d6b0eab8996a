"""A drawing of the model's three scales, and of a solved potential."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.patches import Circle, Rectangle, Wedge

from emulator.report import style
from emulator.tissue.materials import Lattice
from emulator.tissue.parameters import Tissue

_CELLS, _THYROID, _CONNECTIVE, _FLUID = "#f0b48c", "#a9d0ea", "#9ddcc4", "#eeeeee"
_BEDS = {"thyroid": _THYROID, "fat": "#f7e7a1", "muscle": "#e3a6a6", "blood": "#d98080"}


@style.drawing
def draw_cells(tissue: Tissue, *, ax: Axes | None = None) -> Axes:
    """Draw the lattice of cells to scale, but for the membrane."""
    ax, cells = style.axes(ax), tissue.anatomy.scales.get("cell")
    if not isinstance(cells, Lattice):
        return _absent(ax, "cells")
    _lattice(ax, cells.boxes.width, cells.boxes.height, cells.boxes.gap, _FLUID, _CELLS, "black")
    ax.text(0, 0, "cytoplasm,\nin a membrane", ha="center", va="center", fontsize="x-small")
    ax.set(title="Cells, in extracellular space")
    return ax


@style.drawing
def draw_follicles(tissue: Tissue, *, ax: Axes | None = None) -> Axes:
    """Draw the lattice of follicles to scale: the thyroid's own, or those of the bed around a gland."""
    ax, bed = style.axes(ax), tissue.anatomy.bed
    if not isinstance(bed, Lattice):
        return _absent(ax, "follicles")
    side, gap, wall = bed.boxes.width, bed.boxes.gap, bed.boxes.shell
    _lattice(ax, side, side, gap, _CONNECTIVE, _CELLS, "none")
    for x, y in np.ndindex(3, 3):
        corner = (np.array([x, y]) - 1) * (side + gap) - side / 2 + wall
        ax.add_patch(Rectangle(tuple(corner), side - 2 * wall, side - 2 * wall, color=_THYROID, linewidth=0))
    ax.text(0, 0, "colloid, in a\nwall of cells", ha="center", va="center", fontsize="x-small")
    ax.set(title="Follicles, in connective tissue")
    return ax


@style.drawing
def draw_section(tissue: Tissue, *, ax: Axes | None = None) -> Axes:
    """Draw the tissue scale from the side, to scale. A legend names the layers, as they may be hairlines."""
    ax, probe, anatomy = style.axes(ax), tissue.probe, tissue.anatomy
    bed = chosen if isinstance(chosen := tissue.materials.get("bed", "thyroid"), str) else "bed"
    colours = {"film": style.PALETTE[0], "fascia": _CONNECTIVE, "cover": _BEDS.get(bed, _FLUID)}
    depths, radius = np.cumsum([0, *(each.thickness_mm for each in anatomy.layers)]), (tissue.d_para_mm or 0) / 2
    half = 1.3 * max(probe.reach, radius + depths[-1] / 2, depths[-1])
    ax.add_patch(Rectangle((-half, depths[-1]), 2 * half, 2 * half, color=colours["cover"], linewidth=0))
    ax.add_patch(Wedge((0, depths[-1]), radius, 0, 180, color=_CELLS, linewidth=0))
    sheets = [
        Rectangle(
            (-half, top),
            2 * half,
            layer.thickness_mm,
            facecolor=colours.get(layer.name, _FLUID),
            linewidth=0,
            edgecolor=style.GREY,
            hatch="/////" * (layer.name == "cover"),
            label=f"{layer.name} {layer.thickness_mm:.2g} mm",
        )
        for top, layer in zip(depths, anatomy.layers, strict=False)
    ]
    for sheet in sheets:
        ax.add_patch(sheet)
    if sheets:
        ax.legend(handles=sheets, loc="lower left", fontsize="x-small", handlelength=1, borderpad=0.3, labelspacing=0.2)
    for x in probe.centres.real:
        ax.add_patch(Rectangle((x - probe.radius, 0), 2 * probe.radius, -0.04 * half, color="black", linewidth=0))
    ax.text(probe.centres.real.mean(), -0.16 * half, "electrodes", ha="center", va="center", fontsize="small")
    ax.text(0.55 * half, 1.4 * half, bed, ha="center", va="center", fontsize="small")
    if radius:
        gland = f"gland,\n{tissue.fat_fraction:.0%} fat" if tissue.fat_fraction else "gland"
        ax.text(0, depths[-1] + radius / 2, gland, ha="center", va="center", fontsize="small")
    ax.set(xlim=(-half, half), ylim=(1.6 * half, -0.4 * half), aspect=1)
    ax.set(xlabel="x (mm)", ylabel="Depth (mm)", title="Tissue")
    return ax


def _absent(ax: Axes, what: str) -> Axes:
    ax.text(0.5, 0.5, f"This tissue has\nno {what}", ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


@style.drawing
def potential_map(field: pd.DataFrame, tissue: Tissue, plane: str = "surface", *, ax: Axes | None = None) -> Axes:
    """Draw the potential on the "surface", or on the "section" through the driving discs."""
    ax, rows, probe = style.axes(ax), field[field["plane"] == plane], tissue.probe
    x, y = ("x_mm", "y_mm") if plane == "surface" else ("along_mm", "depth_mm")
    steps = field["volts"].abs().max() * 1.01 * 2.0 ** np.arange(-8, 1)
    levels = np.r_[-steps[::-1], steps]
    filled = ax.tricontourf(rows[x], rows[y], rows["volts"], levels, cmap="RdBu_r", norm=BoundaryNorm(levels, 256))
    ax.figure.colorbar(
        filled, ax=ax, label="Potential for 1 mA (V)", format="%.2g", shrink=0.8, ticks=levels[[0, 3, 6, 11, 14, 17]]
    )
    gland = (tissue.d_para_mm or 0) / 2
    outline: dict[str, Any] = {"fill": False, "edgecolor": "black", "linewidth": 0.8}
    if plane == "surface":
        for centre in probe.centres:
            ax.add_patch(Circle((centre.real, centre.imag), probe.radius, **outline))
        ax.add_patch(Circle((0, 0), gland, linestyle="--", **outline))
        ax.set(xlabel="x (mm)", ylabel="y (mm)", title="On the surface", aspect=1)
    else:
        source, sink = probe.centres[:2]
        axis = -(source + sink) / 2 * abs(source - sink) / (source - sink)  # the gland's axis, as seen from the plane
        ax.add_patch(
            Wedge(
                (axis.real, sum(layer.thickness_mm for layer in tissue.anatomy.layers)),
                np.sqrt(max(gland**2 - axis.imag**2, 0)),
                0,
                180,
                linestyle="--",
                **outline,
            )
        )
        ax.set(xlabel="Along the driving pair (mm)", ylabel="Depth (mm)", title="Under the driving discs", aspect=1)
        ax.invert_yaxis()
    return ax


def _lattice(ax: Axes, width: float, height: float, gap: float, between: str, inside: str, edge: str) -> Axes:
    for x, y in np.ndindex(3, 3):
        corner = ((x - 1) * (width + gap) - width / 2, (y - 1) * (height + gap) - height / 2)
        ax.add_patch(Rectangle(corner, width, height, facecolor=inside, edgecolor=edge, linewidth=0.8))
    half = 0.8 * max(width, height) + gap
    ax.set(facecolor=between, xlim=(-half, half), ylim=(-half, half), aspect=1, xlabel="x (µm)", ylabel="y (µm)")
    return ax
