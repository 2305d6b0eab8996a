"""The three indices of each measured spectrum, or the reason why it has none."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError
from emulator.spectra.dispersion import SMALLEST_FALL, mid_frequency
from emulator.spectra.instrument import COLUMN, recording
from emulator.spectra.reading import SpectraSource, read_spectra
from emulator.spectra.spectra import MATCH, WIDEST_GAP, Grid
from emulator.tables.columns import keep_observed


def indices(spectra: SpectraSource, band: tuple[float, float] | None = None) -> pd.DataFrame:
    """Return a spectrum a row: its labels, then `Z1`, `Z14`, `fmid`, `note` and `instrument`.

    Z1 and Z14 are the real part in Ω at the ends of `band` (in Hz; by default the study's), and fmid is the frequency
    at which it first crosses their mean. An index that a spectrum does not determine is NaN, and `note` says why.
    For a study of n frequencies the upper end is Zn, as in its runs and cohorts.
    """
    spectra = read_spectra(spectra)
    low, *_, high = band or spectra.instrument.frequencies_hz or ()
    if not 0 < low < high < np.inf:
        raise InputError(f"The band {low:g} to {high:g} Hz must run from a positive frequency up to a higher one.")
    values = np.full((len(spectra), 3), np.nan)
    notes = np.full(len(spectra), "no values", dtype=object)
    for grid in spectra.real:
        ends = grid.at(np.array([low, high]))
        values[grid.members, :2] = ends
        values[grid.members, 2], notes[grid.members] = _fmid(grid, low, high, ends)
    instrument = replace(spectra.instrument, frequencies_hz=(low, high))
    columns = dict(zip(instrument.indices, values.T, strict=True)) | {"note": notes}
    return recording(keep_observed(spectra.labels, [*columns, COLUMN]).assign(**columns), instrument)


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
