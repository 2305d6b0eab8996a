"""The discs' currents as loads on the surface, one azimuthal mode at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from emulator.core.arrays import FloatArray, IntArray
from emulator.tissue.fem.disc_basis import DiscBasis, disc_basis
from emulator.tissue.fem.line import Line
from emulator.tissue.probe import Probe

_BATCH = 24  # modes, whose loads then stay in the processor's cache
_MOST_KEPT = 128  # modes. A probe far off the axis has thousands

type Batch = tuple[IntArray, FloatArray]  # modes, and mode × (cosine, sine) × unknown × function of any disc


@dataclass(frozen=True, eq=False)
class DiscLoads:
    basis: DiscBasis
    unknowns: IntArray  # of the radial line, that lie under a disc
    at_points: FloatArray  # disc × point × unknown × function
    angles: FloatArray  # disc × point
    taper: FloatArray  # disc × mode

    @property
    def modes(self) -> int:
        return int(self.taper.shape[1])

    @property
    def batches(self) -> Iterable[Batch]:
        return self._kept if self.modes <= _MOST_KEPT else self._by_mode()

    @cached_property
    def _kept(self) -> list[Batch]:
        return list(self._by_mode())

    def _by_mode(self) -> Iterator[Batch]:
        discs, points, unknowns, _ = self.at_points.shape
        for orders in np.array_split(np.arange(self.modes), 1 + self.modes // _BATCH):
            waves = np.repeat(np.exp(1j * self.angles)[:, None], len(orders), axis=1)
            waves[:, 0] = np.exp(1j * orders[0] * self.angles)
            waves = waves.cumprod(axis=1) * self.taper[:, orders, None]  # e^(imθ), by products and not exponentials
            parts = np.stack([waves.real, waves.imag], axis=2).reshape(discs, -1, points)
            loads = parts @ self.at_points.reshape(discs, points, -1)
            yield orders, np.concatenate(list(loads.reshape(discs, len(orders), 2, unknowns, -1)), axis=-1)


def disc_loads(probe: Probe, radial: Line, resolution: int) -> DiscLoads:
    """Only the elements under the discs matter, so runs with one probe in one place mostly share their loads."""
    distances = np.abs(probe.centres)
    first = max(0, int(radial.nodes.searchsorted(distances.min() - probe.radius, "right")) - 1)
    nodes = radial.nodes[first : radial.nodes.searchsorted(probe.reach) + 1]
    return _loads(probe, tuple(nodes), first, radial.order, resolution)


@lru_cache(maxsize=1)
def _loads(probe: Probe, nodes: tuple[float, ...], first: int, order: int, resolution: int) -> DiscLoads:
    # The shortest wave that is kept, in radians a disc's radius. It must resolve the gap between two discs, which
    # closes when their centres are 2 radii apart.
    wavenumber = resolution * (10 + 5 / (probe.spacing / probe.radius - 1.85))
    basis = disc_basis(2 + resolution, rim_waves=6 * resolution, rings=4 + int(0.7 * wavenumber))
    points = probe.centres[:, None] + probe.radius * basis.points
    radial = Line(np.array(nodes), order).values(np.abs(points).ravel())
    unknowns = np.flatnonzero(radial.any(axis=0))
    at_points = radial.take(unknowns, axis=1).reshape(*points.shape, -1, 1) * basis.currents[:, None]

    cutoff = wavenumber * (1 + np.abs(probe.centres[:, None]) / probe.radius)  # that wave's m, at each disc's rim
    m = np.arange(int(cutoff.max()) + 1)
    # The singular rims leave a tail of 1 / cut-off, which Richardson's extrapolation from half of it removes.
    window = 2 * _low_pass(m / cutoff) - _low_pass(2 * m / cutoff)
    taper = np.sqrt(window)  # loads enter twice: as the source, and as the weight on the potential
    return DiscLoads(basis, first * order + unknowns, at_points, np.angle(points), taper)


def _low_pass(x: FloatArray) -> FloatArray:
    """Fall from 1 to e⁻¹² at x = 1: flat enough to leave long waves alone, and smooth enough not to ring."""
    return np.asarray(np.exp(-12 * x.clip(max=2) ** 6))
