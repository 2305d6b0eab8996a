"""The three indices of each measured spectrum, or the reason why it has none."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emulator.arrays import FloatArray
from emulator.columns import keep_observed
from emulator.dispersion import SMALLEST_FALL, mid_frequency
from emulator.errors import InputError
from emulator.spectra.spectra import MATCH, WIDEST_GAP, Grid, Spectra


def indices(spectra: Spectra, band: tuple[float, float] | None = None) -> pd.DataFrame:
    """Return a spectrum a row: its labels, then `Z1`, `Z14`, `fmid` and `note`.

    Z1 and Z14 are the real part in Ω at the ends of `band` (in Hz; by default the study's), and fmid is the frequency
    at which it first crosses their mean. An index that a spectrum does not determine is NaN, and `note` says why.
    """
    low, high = spectra.band_hz if band is None else band
    if not 0 < low < high < np.inf:
        raise InputError(f"The band {low:g} to {high:g} Hz must run from a positive frequency up to a higher one.")
    values = np.full((len(spectra), 3), np.nan)
    notes = np.full(len(spectra), "no values", dtype=object)
    for grid in spectra.real:
        ends = grid.at(np.array([low, high]))
        values[grid.members, :2] = ends
        values[grid.members, 2], notes[grid.members] = _fmid(grid, low, high, ends)
    columns = {"Z1": values[:, 0], "Z14": values[:, 1], "fmid": values[:, 2], "note": notes}
    return keep_observed(spectra.labels, columns).assign(**columns)


def _fmid(grid: Grid, low: float, high: float, ends: FloatArray) -> tuple[FloatArray | float, NDArray[np.str_] | str]:
    """Return fmid and a note for each spectrum on a grid, from its own points inside the band."""
    first, last = grid.frequency_hz[[0, -1]]
    if np.log(first / low) > MATCH or np.log(high / last) > MATCH:
        return np.nan, f"spans {first:g} to {last:g} Hz, not the band {low:g} to {high:g} Hz"
    inside = (np.log(grid.frequency_hz / low) > MATCH) & (np.log(high / grid.frequency_hz) > MATCH)
    too_sparse = "too few frequencies in the band"
    if not inside.any() or np.isnan(ends).any():
        return np.nan, too_sparse
    frequency_hz = np.r_[low, grid.frequency_hz[inside], high]
    real = np.c_[ends[:, 0], grid.ohm[:, inside], ends[:, 1]]
    fmid = mid_frequency(frequency_hz, real)
    gap = np.diff(np.log(frequency_hz))[np.searchsorted(frequency_hz[1:-1], fmid)]

    # The real part of tissue only falls with frequency, so its largest climb measures noise and artefacts.
    fall, climb = ends[:, 0] - ends[:, 1], (real - np.minimum.accumulate(real, axis=1)).max(axis=1)
    notes = np.select(
        [fall <= SMALLEST_FALL * np.abs(ends[:, 0]), fall <= 2 * climb, gap > WIDEST_GAP],
        ["no dispersion: the real part does not fall", "no dispersion clear of the noise", too_sparse],
        "",
    )
    return np.where(notes == "", fmid, np.nan), notes
