"""The range of each input within which an emulator answers."""

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError
from emulator.study.distributions import Distribution
from emulator.tables.columns import numeric


def around_runs(values: FloatArray, near_zero: bool = False) -> tuple[float, float]:
    """Return the runs' range, widened by a quarter on each side: in logarithms if they are all of one sign.

    Evenly spread runs get the room by which they may have stopped short by chance, but never a slip of units, unless
    `near_zero` allows that for runs which reach almost to 0.
    """
    if (values < 0).all():
        low, high = around_runs(-values, near_zero)
        return -high, -low
    low, high = float(values.min()), float(values.max())
    if low <= 0:
        margin = (high - low) / 4
        return low - margin * (low < 0), high + margin  # runs that stop at 0 do so for a reason
    factor = min((high / low) ** 0.25, 10)
    if np.median(values) < low + (high - low) / 5:  # spread evenly in logarithms
        return low / factor, high * factor
    chance = 6 * (high - low) / len(values)
    floor = low / 1000 if near_zero and low < high / 20 else high / 500
    return min(low / factor, max(low - chance, floor)), min(high * factor, high + max(chance, (high - low) / 4))


def from_study(name: str, distribution: Distribution, values: FloatArray, rows: list[object]) -> tuple[float, float]:
    """Return the study's range for an input, having checked that the runs do belong to it."""
    low, high = distribution.low, distribution.high
    if (outside := np.abs(values - (low + high) / 2) > 0.501 * (high - low)).any():
        row = outside.argmax()
        raise InputError(
            f"row {rows[row]}, column '{name}': {values[row]:g} is outside the study's range, {low:g} to {high:g}. "
            "Check its units, or widen the range."
        )
    reach_low, reach_high = values.min() - np.ptp(values), values.max() + np.ptp(values)
    usual_low, usual_high = distribution.quantile(np.array([0.1, 0.9]))
    if reach_low > usual_low or reach_high < usual_high:
        raise InputError(
            f"column '{name}': the runs span only {values.min():g} to {values.max():g} of the study's range, "
            f"{low:g} to {high:g}. Check its units, or narrow the range."
        )
    return low, high


def first_change(table: pd.DataFrame, fixed: dict[str, float]) -> str | None:
    """Describe the first cell that gives a fixed scalar another value, which would otherwise be ignored."""
    for name, value in fixed.items():
        if name in table:
            given = numeric(table, [name], allow_blank=True)[:, 0]
            if (changed := ~np.isnan(given) & ~(np.abs(given - value) <= 1e-6 * abs(value))).any():
                row, held = int(changed.argmax()), "there is none" if np.isnan(value) else f"it is fixed at {value:g}"
                return f"row {table.index[row]}, column '{name}': this is {given[row]:g}, but {held}"
    return None
