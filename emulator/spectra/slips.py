"""A frequency that was mistyped or misrecorded, and would otherwise cut its sweep in two."""

import numpy as np
import pandas as pd

from emulator.core.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from emulator.core.errors import caution, listed

_REACH = 4  # rows to either side, which show a sweep's direction and its step


def in_order(frequency_hz: FloatArray, z: ComplexArray, starts: BoolArray, rows: pd.Index) -> IntArray:
    """Return the rows to keep, in order. `starts` marks those at which a label changes.

    A lone row that goes against its sweep is left out. If its value belongs at its frequency, it is only moved there.
    """
    log_f, part, order, slips = np.log(frequency_hz), starts.cumsum(), np.arange(len(rows), dtype=float), []
    for k, direction in zip(*_strays(log_f, part), strict=True):
        sweep = _sweep_around(k, direction * log_f, part)
        place, own = direction * log_f[sweep], direction * log_f[k]
        at_frequency, at_row = np.interp(own, place, z[sweep]), np.interp(k, sweep, z[sweep])
        if place[0] < own < place[-1] and own not in place and abs(z[k] - at_frequency) < abs(z[k] - at_row) / 4:
            order[k] = sweep[place.searchsorted(own)] - 0.5
        else:
            slips.append(k)
    if slips:
        places = listed(f"row {rows[k]} ({frequency_hz[k]:.7g} Hz)" for k in slips)
        caution(f"Left out, as the frequency does not follow from its neighbours': {places}.")
    kept = np.delete(np.arange(len(rows)), slips)
    return np.asarray(kept[order[kept].argsort(kind="stable")])


def _strays(log_f: FloatArray, part: IntArray) -> tuple[IntArray, FloatArray]:
    """Return the rows without which their neighbours would go one way, and that way."""
    steps = np.sign(np.diff(log_f))
    turns = np.flatnonzero((steps[:-1] != steps[1:]) & (part[:-2] == part[2:])) + 1
    if len(turns) > max(4, len(log_f) / 2.5):  # shuffled, or sorted by frequency
        turns = turns[:0]
    suspects = np.unique(np.r_[turns - 1, turns, turns + 1])
    around = suspects[:, None] + np.arange(-_REACH, _REACH + 1)
    inside = (around >= 0) & (around < len(log_f)) & (part.take(around, mode="clip") == part[suspects, None])
    near = np.where(inside, log_f.take(around, mode="clip"), np.nan)

    def way(*offsets: int) -> FloatArray:
        """Return ±1 where the rows at these offsets all go up or down, NaN where one is lacking, and else 0."""
        return np.asarray(np.trunc(np.sign(np.diff(near[:, np.add(offsets, _REACH)])).mean(axis=1)))

    # Beside a sweep's end there is one neighbour on that side. Any sweep beyond must go the same way, or it is a turn.
    early, late = way(-1, 1, 2, 3), way(-3, -2, -1, 1)
    ways = [way(-2, -1, 1, 2), early * (way(-3, -2) != -early), late * (way(2, 3) != -late)]
    before, after = way(-4, -3, -2, -1), way(1, 2, 3, 4)
    between_sweeps = (before == after) & (before * way(-1, 0) <= 0) & (before * way(0, 1) <= 0)  # and in neither
    ways += [after * np.isnan(way(-1, 0)), before * np.isnan(way(0, 1)), before * between_sweeps]
    direction = np.sign(np.nansum(ways, axis=0))
    stray = (direction != 0) & ((direction * way(-1, 0) <= 0) | (direction * way(0, 1) <= 0))
    suspects, direction, near = suspects[stray], direction[stray], near[stray]
    # Either of two neighbours may mend the order. The one at fault is no regular number of steps from any other.
    offsets, step = np.array([-2, -1, 1, 2]), np.nanmedian(np.diff(near), axis=1, keepdims=True)
    oddness = np.nanmin(np.abs(near[:, offsets + _REACH] - near[:, [_REACH]] - offsets * step), axis=1)
    innocent, pairs = np.zeros(len(suspects), bool), np.flatnonzero(np.diff(suspects) == 1)
    innocent[pairs + (oddness[pairs] > oddness[pairs + 1])] = True
    return suspects[~innocent], direction[~innocent]


def _sweep_around(k: int, place: FloatArray, part: IntArray) -> IntArray:
    """Return the rows to either side of row k, as far as `place` goes on rising across it."""
    rows = np.r_[max(k - 5000, 0) : k, k + 1 : min(k + 5000, len(place))]
    rows = rows[part[rows] == part[k]]
    sweeps = np.r_[0, (np.diff(place[rows]) <= 0).cumsum()]
    return np.asarray(rows[sweeps == sweeps[min(rows.searchsorted(k), len(rows) - 1)]])
