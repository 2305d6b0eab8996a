"""Rows that are copies of each other, as against rows that agree by chance."""

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from emulator.core.arrays import FloatArray, IntArray
from emulator.tables.likeness import grid_step

_SAMPLE = 50_000  # rows, from which the chance of agreement is estimated


def row_numbers(values: FloatArray) -> IntArray:
    """Give equal rows equal numbers, from 0 up."""
    mixed = np.zeros(len(values), np.uint64)
    for column in values.T:
        bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)  # one NaN, and one zero
        mixed = (mixed ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return pd.factorize(mixed)[0]


def beyond_chance(values: FloatArray, equal_pairs: int, pairs: float) -> bool:
    """Tell whether so many equal pairs, among these pairs of rows, are too many for coincidence.

    Two patients may well share an age and a grade. Where most rows have such a twin, a copy gives nothing away.
    """
    if not equal_pairs:
        return False
    expected = pairs * np.prod([_coincidence(column) for column in values[:: 1 + len(values) // _SAMPLE].T])
    return bool(expected < len(values) and equal_pairs > 2 * expected and pdtrc(equal_pairs - 1, expected) < 1e-4)


def copy_numbers(values: FloatArray) -> IntArray | None:
    """Number the rows so that copies share a number, if the table has any."""
    if values.size and np.diff(np.sort(values[:, 0])).min(initial=1) > 0:  # the usual case, and quick
        return None
    numbers = row_numbers(values)
    sizes = np.bincount(numbers)
    return numbers if beyond_chance(values, int(sizes @ (sizes - 1)) // 2, len(values) ** 2 / 2) else None


def _coincidence(column: FloatArray) -> float:
    """Return the chance that two independent rows agree.

    Copies inflate the count of equal pairs, but not that of neighbouring ones, which a smooth density makes as common.
    The commonest value, such as a 0 for "not detected", is counted as it stands.
    """
    distinct, counts = np.unique(column, return_counts=True)
    shares, known = counts / len(column), np.isfinite(distinct)
    if known.sum() < 10:
        return float(shares @ shares)
    distinct, heights = distinct[known], shares[known]
    neighbours = (heights[:-1] * heights[1:])[np.diff(distinct) < 3.5 * grid_step(distinct)].sum()
    return min(float(shares @ shares), float(neighbours + shares.max() ** 2))
