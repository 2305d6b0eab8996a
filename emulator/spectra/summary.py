"""The three indices of each measured spectrum, or the reason why it has none."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError
from emulator.spectra import descriptors
from emulator.spectra.cole import COLUMNS
from emulator.spectra.dispersion import SMALLEST_FALL, mid_frequency
from emulator.spectra.files import SpectraSource, read_spectra
from emulator.spectra.instrument import COLUMN, recording
from emulator.spectra.spectra import MATCH, WIDEST_GAP, Grid, Spectra
from emulator.tables.columns import keep_observed, with_note


def indices(
    spectra: SpectraSource, band: tuple[float, float] | None = None, *, cole: bool = False, phase: bool = False
) -> pd.DataFrame:
    """Return a spectrum a row: its labels, then `Z1`, `Z14`, `fmid`, `note` and `instrument`.

    Z1 and Z14 are the real part in Ω at the ends of `band` (in Hz; by default the study's), and fmid is the frequency
    at which it first crosses their mean. An index that a spectrum does not determine is NaN, and `note` says why.
    For a study of n frequencies the upper end is Zn, as in its runs and cohorts.

    `cole` adds Cole's parameters and `phase` features of the phase, from the points in that band. With either, `note`
    also names any failure of the Kramers–Kronig check.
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
    table = pd.DataFrame(values, columns=instrument.indices).assign(note=notes)
    if cole or phase:
        table = _described(table, spectra, (low, high), cole, phase)
    labels = keep_observed(spectra.labels, [*table.columns, COLUMN])
    if (
        "measured" in labels and labels["measured"].astype("str").str.contains("fmid").all()
    ):  # a cohort's list of what a probe can see, which these columns now replace
        labels["measured"] = ";".join(name for name in table if name in (*instrument.indices, *descriptors.FEATURES))
    return recording(pd.concat([labels, table.set_axis(labels.index)], axis="columns"), instrument)


def _described(
    table: pd.DataFrame, spectra: Spectra, band: tuple[float, float], cole: bool, phase: bool
) -> pd.DataFrame:
    fits, angles = np.full((len(table), len(COLUMNS)), np.nan), np.full((len(table), 4), np.nan)
    misfit, notes = np.full(len(table), np.nan), np.full((3, len(table)), "", object)
    notes[0] = "too few points for a Cole fit" * cole
    for members, hertz, z in spectra.points(band):
        misfit[members], notes[2, members] = descriptors.causality(hertz, z)
        angles[members] = descriptors.phase_features(hertz, z)
        if cole:
            fits[members], notes[0, members] = descriptors.cole_parameters(hertz, z)
    flipped = notes[2] == descriptors.FLIPPED
    fits[flipped], notes[0, flipped] = np.nan, ""
    added = dict(zip(COLUMNS, fits.T, strict=True)) if cole else {}
    if phase:
        real, imaginary = spectra.at(band)
        angles[:, :2] = np.degrees(np.arctan2(imaginary, real))
        added |= dict(zip(descriptors.PHASE, angles.T, strict=True)) | {"kk_misfit": misfit}
        notes[1, np.isnan(angles).all(axis=1)] = "no phase in the band"
    for each in notes:
        table = with_note(table, pd.Series(each, dtype="str"))
    return table.drop(columns="note").assign(**added, note=table["note"])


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
