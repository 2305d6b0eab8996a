"""Spectra on any mixture of frequency grids, and their values at other frequencies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from emulator.core.arrays import ComplexArray, FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.spectra.instrument import Instrument, require_one_instrument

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
    columns: tuple[str, ...] = ()  # in words, which were taken for what

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<{len(self):,} spectra labelled by {list(self.labels.columns)}>"

    def points(self, band: tuple[float, float] | None = None) -> Iterator[tuple[IntArray, FloatArray, ComplexArray]]:
        """Yield the spectra that have equally many points in a band: their positions, frequencies and impedances.

        An imaginary part that was not measured is NaN.
        """
        low, high = np.array(band or (0, np.inf)) * np.exp([-MATCH, MATCH])
        grid_of, row_of, alike = np.full(len(self), -1), np.zeros(len(self), int), defaultdict(list)
        for k, grid in enumerate(self.imaginary):
            grid_of[grid.members], row_of[grid.members] = k, np.arange(len(grid.members))
        for grid in self.real:
            z = grid.ohm + complex(0, np.nan)
            z.real = grid.ohm
            for k in set(grid_of[grid.members].tolist()) - {-1}:
                rows, other = np.flatnonzero(grid_of[grid.members] == k), self.imaginary[k]
                _, own, theirs = np.intersect1d(grid.frequency_hz, other.frequency_hz, True, return_indices=True)
                z.imag[np.ix_(rows, own)] = other.ohm[np.ix_(row_of[grid.members[rows]], theirs)]
            if (inside := (grid.frequency_hz >= low) & (grid.frequency_hz <= high)).any():
                hertz = np.broadcast_to(grid.frequency_hz[inside], (len(z), inside.sum()))
                alike[inside.sum()].append((grid.members, hertz, z[:, inside]))
        for parts in alike.values():
            members, hertz, z = map(np.concatenate, zip(*parts, strict=True))
            yield members, hertz, z.astype(complex, copy=False)

    def table(self) -> pd.DataFrame:
        """Return a point a row: `spectrum`, which counts from 1, `frequency_hz, real, imaginary`."""
        parts = [
            {"spectrum": members.repeat(z.shape[1]) + 1, "frequency_hz": hertz, "real": z.real, "imaginary": z.imag}
            for members, hertz, z in self.points()
        ]
        names = ("spectrum", "frequency_hz", "real", "imaginary")
        table = pd.DataFrame({name: np.concatenate([[], *(each[name].ravel() for each in parts)]) for name in names})
        return table.astype({"spectrum": int}).sort_values("spectrum", kind="stable", ignore_index=True)

    def scaled(self, factor: Callable[[FloatArray], ComplexArray]) -> Spectra:
        """Multiply by a function of frequency. A real part that stands alone is multiplied by the real part."""
        real, imaginary = list[Grid](), list[Grid]()
        for members, hertz, z in self.points():
            distinct, places = np.unique(hertz, return_inverse=True)
            factors = np.broadcast_to(factor(distinct), distinct.shape)[places.reshape(hertz.shape)]
            product = z * factors
            real += on_grids(members, hertz, np.where(np.isnan(z.imag), z.real * factors.real, product.real))
            imaginary += on_grids(members, hertz, product.imag)
        return replace(self, real=tuple(real), imaginary=tuple(imaginary))

    def near(self, frequency_hz: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the frequencies, and the real and imaginary parts there, that stand for some ascending ones.

        Each is spectra × frequencies. A part is interpolated only between close points. Elsewhere each measured point
        inside the band stands for the one frequency nearest to it, if no other point is nearer. The rest are NaN.
        """
        (at_hz, real), (also_hz, imaginary) = (self._near(each, frequency_hz) for each in (self.real, self.imaginary))
        return at_hz, real, np.where(also_hz == at_hz, imaginary, np.nan)

    def _near(self, grids: Sequence[Grid], frequency_hz: FloatArray) -> tuple[FloatArray, FloatArray]:
        wanted = np.log(frequency_hz)
        at_hz, real = np.full((2, len(self), len(wanted)), np.nan)
        for grid in grids:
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


def joined(parts: Sequence[Spectra], names: Sequence[str]) -> Spectra:
    """Put spectra one after another. Those at the same frequencies share a grid, so that they are handled together."""
    distinct = {part.instrument: name for part, name in zip(parts, names, strict=True)}
    require_one_instrument([(name, each) for each, name in distinct.items()], "Read them apart.")
    starts, both = np.cumsum([0, *map(len, parts)]), []
    for side in ("real", "imaginary"):
        alike = defaultdict(list)
        for part, start in zip(parts, starts, strict=False):
            for grid in getattr(part, side):
                alike[grid.frequency_hz.tobytes()].append((grid.members + start, grid.ohm))
        merged = {hertz: [np.concatenate(each) for each in zip(*grids, strict=True)] for hertz, grids in alike.items()}
        both.append(tuple(Grid(members, np.frombuffer(hertz), ohm) for hertz, (members, ohm) in merged.items()))
    columns = tuple(dict.fromkeys(words for part in parts for words in part.columns))
    instrument = max(distinct, key=lambda each: bool(each.layout))
    return Spectra(pd.concat([part.labels for part in parts]), both[0], both[1], instrument, columns)
