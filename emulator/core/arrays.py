"""Arrays and lists of names, as signatures take them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
SingleArray = NDArray[np.float32]
ComplexArray = NDArray[np.complex128]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]
Names = str | Iterable[str] | None
Z95 = 1.959963984540054  # the sds to either side that hold 95% of a normal variable


def is_constant(values: FloatArray) -> BoolArray:
    """Tell which columns, along the last axis, differ only by rounding, whatever their scale."""
    flat = values.reshape(-1, values.shape[-1])
    if len(flat) > 16 and not is_constant(flat[:16]).any():  # the first rows nearly always settle it
        return np.zeros(flat.shape[1], bool)
    return np.asarray(np.ptp(flat, axis=0) <= 1e-14 * np.abs(flat).max(axis=0))


def rms(values: FloatArray) -> FloatArray:
    """Return the root mean square of each column, or of a single one."""
    return np.asarray(np.sqrt(np.mean(np.square(values), axis=0)))


def as_list(names: Names) -> list[str]:
    """Take one name for a list of one, and not for its letters."""
    return [names] if isinstance(names, str) else [] if names is None else list(names)
