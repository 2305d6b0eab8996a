"""Spectra on any mixture of frequency grids, and their values at other frequencies."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from emulator.core.arrays import FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.spectra.instrument import Instrument

MATCH = np.log(1.01)  # an end of a spectrum stands for any frequency this near it: 76 Hz as typed is 76.3 Hz
_CLOSE = np.log(1.5)
WIDEST_GAP = np.log(10) + MATCH  # a whole dispersion could hide between points further apart than a decade


@dataclass(frozen=True, eq=False)
class Grid:
    """One part (real or imaginary) of the spectra that were measured at the same frequencies."""

    members: IntArray  # positions among all the spectra
    frequency_hz: FloatArray  # ascending
    ohm: FloatArray  # members × frequencies

    def __post_init__(self) -> None:
        for array in (self.members, self.frequency_hz, self.ohm):
            array.flags.writeable = False

    def at(self, frequency_hz: FloatArray) -> FloatArray:
        """Interpolate by PCHIP in log frequency, with NaN outside the grid and in its wide gaps."""
        known, wanted = np.log(self.frequency_hz), np.log(frequency_hz)
        nearest = np.abs(wanted[:, None] - known).argmin(axis=1)
        distance = np.abs(wanted - known[nearest])
        gap = np.diff(known, prepend=-np.inf, append=np.inf)[np.searchsorted(known, wanted)]
        at_an_edge = (nearest == 0) | (nearest == len(known) - 1) | (gap > WIDEST_GAP)
        measured = (distance == 0) | (at_an_edge & (distance <= MATCH))
        between = ~measured & (gap <= WIDEST_GAP)
        values = np.where(measured, self.ohm[:, nearest], np.nan)
        if between.any():
            values[:, between] = PchipInterpolator(known, self.ohm, axis=1)(wanted[between])
        return values


def on_grids(members: IntArray, frequency_hz: FloatArray, ohm: FloatArray) -> Iterator[Grid]:
    """Sort spectra (members × points, ascending in frequency) by the frequencies at which they have a value."""
    measured_hz = np.where(np.isnan(ohm), 0, frequency_hz)
    alike = defaultdict(list)
    for k, row in enumerate(measured_hz):
        alike[row.tobytes()].append(k)
    for rows in alike.values():
        if (points := np.flatnonzero(measured_hz[rows[0]])).size:
            yield Grid(members[rows], measured_hz[rows[0], points], ohm[rows][:, points])


@dataclass(frozen=True, eq=False, repr=False)
class Spectra:
    """Impedance spectra in Ω. `read_spectra` makes them."""

    labels: pd.DataFrame  # a spectrum a row, indexed by the row of the table at which it starts
    real: tuple[Grid, ...]
    imaginary: tuple[Grid, ...]
    instrument: Instrument  # the probe, if the table recorded it, and the frequencies whose ends define the indices

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<{len(self):,} spectra labelled by {list(self.labels.columns)}>"

    def near(self, frequency_hz: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the frequencies, and the real parts there, that stand for some ascending ones: spectra × frequencies.

        A real part is interpolated only between close points. Elsewhere each measured point inside the band stands for
        the one frequency nearest to it, if no other point is nearer. The rest are NaN.
        """
        wanted = np.log(frequency_hz)
        at_hz, real = np.full((2, len(self), len(wanted)), np.nan)
        for grid in self.real:
            known = np.log(grid.frequency_hz)
            inside = (known > wanted[0] - MATCH) & (known < wanted[-1] + MATCH)
            distance = np.where(inside, np.abs(wanted[:, None] - known), np.inf)
            nearest = distance.argmin(axis=1)
            mutual = inside[nearest] & (distance.argmin(axis=0)[nearest] == np.arange(len(wanted)))
            close = np.diff(known, prepend=-np.inf, append=np.inf)[np.searchsorted(known, wanted)] < _CLOSE
            close &= np.diff(wanted).min() > _CLOSE  # or neighbours would share their noise
            at_hz[grid.members] = np.where(close, frequency_hz, np.where(mutual, grid.frequency_hz[nearest], np.nan))
            real[grid.members] = np.where(close, grid.at(frequency_hz), np.where(mutual, grid.ohm[:, nearest], np.nan))
        return at_hz, real

    def at(self, frequency_hz: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Return the real and imaginary parts, each spectra × frequencies.

        Values are interpolated by PCHIP in log frequency and never extrapolated. They are NaN outside a spectrum's own
        band (whose ends match within 1%), between points more than a decade apart, and for a part not measured.
        """
        wanted = np.array(frequency_hz, dtype=float).ravel()
        if not np.all((wanted > 0) & np.isfinite(wanted)):
            raise InputError("Frequencies must be positive and finite.")
        real, imaginary = np.full((2, len(self), len(wanted)), np.nan)
        for part, grids in ((real, self.real), (imaginary, self.imaginary)):
            for grid in grids:
                part[grid.members] = grid.at(wanted)
        return real, imaginary
