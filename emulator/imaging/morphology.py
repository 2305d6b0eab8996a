"""Two operations on masks. SciPy's give the same, but were half the time of finding a nucleus in a small crop."""

import numpy as np
from scipy import ndimage

from emulator.core.arrays import BoolArray


def filled(mask: BoolArray) -> BoolArray:
    """Fill the holes: all the background that has no path to an edge."""
    regions = ndimage.label(np.pad(~mask, 1, constant_values=True))[0]
    return np.asarray(regions[1:-1, 1:-1] != regions[0, 0])


def opened(mask: BoolArray, radius: float) -> BoolArray:
    """Keep what a disc can cover while it stays within the mask, which is taken to go on beyond the edges."""
    return _dilated(~_dilated(~mask, radius), radius)


def _dilated(mask: BoolArray, radius: float) -> BoolArray:
    """A disc is a stack of rows, so its cost need grow only as its radius."""
    result, wide, half_width = np.zeros_like(mask), mask.copy(), 0
    for rise in reversed(range(min(int(radius) + 1, len(mask)))):
        while np.hypot(half_width + 1, rise) <= radius:
            half_width += 1
            wide[:, half_width:] |= mask[:, :-half_width]
            wide[:, :-half_width] |= mask[:, half_width:]
        result[rise:] |= wide[: len(mask) - rise]
        result[: len(mask) - rise] |= wide[rise:]
    return result
