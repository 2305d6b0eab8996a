"""Failed runs that a simulator has marked with a number, such as −1 or −999, in place of a blank."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from emulator.core.arrays import BoolArray, FloatArray
from emulator.core.errors import InputError, caution, listed
from emulator.tables.columns import numeric

_CODES = (-1.0, *(sign * (10.0**k - 1) / scale for k in range(2, 10) for sign in (1, -1) for scale in (1, 10, 100)), -9)
_HUGE = (*(float(f"{lead}e{k}") for lead in (1, 9.99) for k in range(10, 308)), float(np.finfo("f4").max))


def without_failures(runs: pd.DataFrame, outputs: Sequence[str], failed: Sequence[float] | None = None) -> pd.DataFrame:
    """Blank the outputs that hold one of the codes `failed`. By default they are looked for, and 0 is never one."""
    values = numeric(runs, outputs, allow_blank=True)
    if failed is None:
        marked = np.transpose([_coded(name, column) for name, column in zip(outputs, values.T, strict=True)])
        for code in np.unique(values[marked]):  # the same runs' other outputs, which alone would not show it
            marked |= (values == code) & (marked & (values == code)).any(axis=1, keepdims=True)
    else:
        marked = np.isin(values, failed)
    if not marked.any():
        return runs
    names = [name for name, column in zip(outputs, marked.T, strict=True) if column.any()]
    codes = listed(f"{code:g}" for code in np.unique(values[marked]))
    advice = " If those are true values, add --failed none." if failed is None else ""
    caution(f"{marked.any(axis=1).sum():,} runs have failed, to judge by {codes} in {listed(names, 3)}.{advice}")
    blanked = np.where(marked, np.nan, values)
    return runs.assign(**{name: blanked[:, k] for k, name in enumerate(outputs) if name in names})


def _coded(name: str, values: FloatArray) -> BoolArray:
    """Mark the values that are a usual code, and that the other values do not lead up to."""
    usual = np.isin(values, _CODES) | np.isin(np.abs(values), _HUGE) | (np.isfinite(values) & (np.abs(values) > 1e300))
    rest, marked = values[np.isfinite(values) & ~usual], np.zeros(len(values), bool)
    distinct, sizes = np.unique(rest, return_counts=True)
    if len(distinct) < 5:  # −1 beside 0 and 1 is a sign or a class, but −999 is not
        return np.asarray(usual & (np.abs(values) > 50 * np.abs(rest).max(initial=1)) & (len(distinct) > 1))
    for end, inwards in ((0, distinct[1:]), (-1, distinct[-2::-1])):
        apart = distinct[end] < 0 < inwards[0] or abs(inwards[0] - distinct[end]) > np.ptp(inwards)
        if distinct[end] and sizes[end] > 2 and apart and len(inwards) > 0.8 * (len(rest) - sizes[end]):
            raise _unclear(name, distinct[end], int(sizes[end]))
    codes, counts = np.unique(values[usual], return_counts=True)
    for code, count in zip(codes, counts, strict=True):
        gap = np.abs(distinct - code).min()
        outside = not distinct[0] < code < distinct[-1]
        # How far the nearest few values reach. An output that is cut off at −1, or counts down to it, comes as close.
        reach = np.ptp(distinct[np.abs(distinct - code).argsort()[:5]])
        other_sign = code < 0 <= distinct[0] and (gap > reach or gap > 1 or (count > 1 and (distinct % 1).any()))
        far = gap / 10 ** (count == 1) > np.ptp(distinct)  # a lone 99 may be a true one
        if outside and (other_sign or far or (count > 2 and gap > 3 * reach)):
            marked |= values == code
        elif not outside and count > max(2, len(values) / 50) and len(distinct) > 0.9 * len(rest):
            raise _unclear(name, code, int(count))
    return marked


def _unclear(name: str, value: float, count: int) -> InputError:
    return InputError(
        f"{name} is exactly {value:g} in {count:,} runs, though it is seldom the same twice otherwise. If that marks a "
        f"failed run, add --failed={value:.15g}. If it is a true value, add --failed none."
    )
