"""The four-electrode probe."""

from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import numpy as np

from emulator.core.arrays import ComplexArray

Point = tuple[float, float]
Discs = tuple[Point, Point, Point, Point]  # x and y in mm of two driving discs, then of two sensing discs


@dataclass(frozen=True, kw_only=True)
class Probe:
    """Equipotential discs on the surface, in mm from the gland's axis. Two carry the current, and two float."""

    drive: tuple[Point, Point]
    sense: tuple[Point, Point]
    radius: float

    @property
    def centres(self) -> ComplexArray:
        """x + iy of the source, the sink and the two sensing discs."""
        return np.array([complex(*point) for point in (*self.drive, *self.sense)])

    @property
    def spacing(self) -> float:
        """The least distance between two centres."""
        return float(min(abs(a - b) for a, b in combinations(self.centres, 2)))

    @property
    def reach(self) -> float:
        """The distance from the axis to the farthest rim."""
        return float(np.abs(self.centres).max() + self.radius)

    @property
    def polarity(self) -> int:
        """The sign that makes a uniform resistive half-space read positive, in whatever order the discs are given."""
        source, sink, first, second = self.centres
        pickup = [1 / abs(disc - source) - 1 / abs(disc - sink) for disc in (first, second)]
        return 1 if pickup[0] >= pickup[1] else -1

    def shifted(self, by: complex) -> Probe:
        source, sink, first, second = ((z.real, z.imag) for z in self.centres + by)
        return Probe(drive=(source, sink), sense=(first, second), radius=self.radius)

    def slid(self, offset: float) -> Probe:
        """Move from the sensing pair towards the driving pair or, if they share a midpoint, towards the source."""
        source, sink, first, second = self.centres
        direction = (source + sink - first - second) / 2
        if abs(direction) < 1e-6 * self.radius:
            direction = source - sink
        return self.shifted(offset * direction / abs(direction))


def placed(discs: Discs | None, electrode: float, circle: float, offset: float | None) -> Probe:
    """With no gland, and so no offset, every place is alike: put the axis where the fewest modes are needed."""
    side = circle / sqrt(8)
    discs = discs or ((side, side), (side, -side), (-side, side), (-side, -side))
    probe = Probe(drive=discs[:2], sense=discs[2:], radius=electrode / 2)
    return probe.shifted(-probe.centres.mean()) if offset is None else probe.slid(offset)
