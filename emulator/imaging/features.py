"""The shape and density of every nucleus in an image. docs/images.md defines each feature."""

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray, IntArray
from emulator.imaging.lighting import Lit
from emulator.imaging.outlines import Outlines

_DARKEST = 1 / 510  # half a step of 8 bits, so that black has a finite density


def features(lit: Lit, labels: IntArray, um_per_pixel: float = 1.0) -> pd.DataFrame:
    """Return `x`, `y` and the features, for labels 1, 2, 3, … with none missing."""
    pixels = np.flatnonzero(labels)
    pixels = pixels[labels.ravel()[pixels].argsort(kind="stable")]
    area = np.bincount(labels.ravel()[pixels])[1:]
    starts = area.cumsum() - area

    def mean(values: FloatArray) -> FloatArray:
        return np.asarray(np.add.reduceat(values, starts, dtype=float) / area)

    y, x = np.divmod(pixels, labels.shape[1])
    centre_x, centre_y = mean(1.0 * x), mean(1.0 * y)
    dx, dy = x - centre_x.repeat(area), y - centre_y.repeat(area)
    xx, xy, yy = mean(dx * dx), mean(dx * dy), mean(dy * dy)
    half_gap = np.hypot((xx - yy) / 2, xy)
    major, minor = (4 * np.sqrt(np.maximum((xx + yy) / 2 + sign * half_gap, 1 / 16)) for sign in (1, -1))
    # The ellipse of these moments has the squared Mahalanobis radius 4, so half its area lies beyond 2.
    xx, yy = xx + 1 / 12, yy + 1 / 12
    squares = yy.repeat(area) * dx * dx - 2 * xy.repeat(area) * dx * dy + xx.repeat(area) * dy * dy
    outer = (squares > 2 * (xx * yy - xy * xy).repeat(area)).astype(float)

    outlines = Outlines.of(labels)
    (widest, narrowest, mean_width), perimeter = outlines.callipers(), outlines.perimeter()
    radius_max, radius_min = outlines.radii(centre_x + 1j * centre_y)

    colours = lit.light.reshape(-1, 3)[pixels].astype(float)
    passed = np.maximum(colours @ (1 / 3 / lit.white.astype(float)), _DARKEST)
    density = -np.log10(passed)
    od = mean(density)
    with np.errstate(invalid="ignore", divide="ignore"):
        margin, core = (mean(density.clip(0) * part) / mean(part) for part in (outer, 1 - outer))
        margination = np.nan_to_num(margin / (margin + core), nan=0.5)
    found = {
        "x": centre_x,
        "y": centre_y,
        "area": area * um_per_pixel**2,
        "major_axis": major * um_per_pixel,
        "minor_axis": minor * um_per_pixel,
        "aspect_ratio": major / minor,
        "calliper_max": widest * um_per_pixel,
        "calliper_min": narrowest * um_per_pixel,
        "calliper_mean": mean_width * um_per_pixel,
        "radius_max": radius_max * um_per_pixel,
        "radius_min": radius_min * um_per_pixel,
        "radius_ratio": radius_max / np.maximum(radius_min, 0.5),
        "perimeter": perimeter * um_per_pixel,
        "roundness": perimeter**2 / (4 * np.pi * area),
        "fractal_dimension": outlines.fractal_dimension(),
        "od_integrated": od * area * um_per_pixel**2,
        **{name: 255 * mean(colours[:, k]) for k, name in enumerate(("red", "green", "blue"))},
        "od_mean": od,
        "od_max": np.maximum.reduceat(density, starts),
        "od_min": np.minimum.reduceat(density, starts),
        "od_sd": np.sqrt(mean(np.square(density - od.repeat(area)))),
        "margination": margination,
        "heterogeneity": mean(1.0 * (np.abs(passed / mean(passed).repeat(area) - 1) > 0.1)),
    }
    return pd.DataFrame(found)
