"""Names for the array types in signatures, and one test of arrays."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
ComplexArray = NDArray[np.complex128]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]


def is_constant(values: FloatArray) -> BoolArray:
    """Tell which columns, along the last axis, differ only by rounding, whatever their scale."""
    flat = values.reshape(-1, values.shape[-1])
    return np.asarray(np.ptp(flat, axis=0) <= 1e-14 * np.abs(flat).max(axis=0))
