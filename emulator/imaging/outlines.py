"""The outline of every nucleus at once, as a smooth closed curve, and what is measured along it."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from emulator.core.arrays import ComplexArray, FloatArray, IntArray

_ANGLES = np.radians(np.arange(0, 180, 3))  # of the callipers
_SMOOTHING = 8  # passes of (1, 2, 1) / 4: a Gaussian of two steps, which irons out the pixels' stairs
_RULERS = (32, 16, 8)  # steps round the outline


class Outlines(NamedTuple):
    """Points x + iy, in order round each nucleus, and one nucleus after another."""

    points: ComplexArray
    following: IntArray
    starts: IntArray
    owner: IntArray

    @classmethod
    def of(cls, labels: IntArray) -> Self:
        """Trace the sides of pixels, for labels 1, 2, 3, …. Of one with several loops, the longest is kept."""
        points, following, owner = _sides(labels)
        loop, place = _loops(following)
        sizes = np.bincount(loop)
        order = np.lexsort((place, loop, -sizes[loop], owner))
        firsts = order[owner[order].searchsorted(np.arange(labels.max()))]
        order = order[loop[order] == loop[firsts][owner[order]]]
        owner, sizes = owner[order], sizes[loop[firsts]]
        starts, at = sizes.cumsum() - sizes, np.arange(len(order))
        following, previous = (starts[owner] + (at - starts[owner] + step) % sizes[owner] for step in (1, -1))
        pull = np.minimum(sizes / 24, 1)[owner] ** 2 / 4  # less for a few pixels, which would shrink to a point

        def smoothed(z: ComplexArray) -> ComplexArray:
            for _ in range(_SMOOTHING):
                z = z + pull * (z[previous] - 2 * z + z[following])
            return z

        once = smoothed(points[order])
        return cls(once + smoothed(points[order] - once), following, starts, owner)  # twice, so as not to shrink it

    def perimeter(self) -> FloatArray:
        return np.asarray(np.add.reduceat(np.abs(self.points[self.following] - self.points), self.starts))

    def radii(self, centres: ComplexArray) -> tuple[FloatArray, FloatArray]:
        distances = np.abs(self.points - centres[self.owner])
        return np.maximum.reduceat(distances, self.starts), np.minimum.reduceat(distances, self.starts)

    def callipers(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the greatest, least and mean distance between two parallel lines that just hold the outline."""
        z = (self.points - self.points[self.starts][self.owner]).astype(np.complex64)

        def widths(z: NDArray[np.complex64], angles: FloatArray) -> FloatArray:
            along = ((z * np.complex64(np.exp(1j * angle))).real for angle in angles)
            return np.array(
                [np.maximum.reduceat(x, self.starts) - np.minimum.reduceat(x, self.starts) for x in along], float
            )

        found = widths(z, _ANGLES)
        # Against a flat side the width has a sharp least, so that is looked for again more finely.
        turned = z * np.exp(1j * _ANGLES[found.argmin(axis=0)]).astype(np.complex64)[self.owner]
        return found.max(axis=0), widths(turned, np.radians(np.linspace(-2, 2, 9))).min(axis=0), found.mean(axis=0)

    def fractal_dimension(self) -> FloatArray:
        """Richardson's: the length L by a ruler r goes as r^(1 − D). Each is a mean over four starting points."""
        steps = np.abs(self.points[self.following] - self.points)
        travelled, perimeter, count = steps.cumsum() - steps, self.perimeter(), 4 * _RULERS[0]
        marks = travelled[self.starts, None] + perimeter[:, None] * np.arange(count) / count
        at = travelled.searchsorted(marks, "right") - 1
        even = (
            self.points[at] + (self.points[self.following[at]] - self.points[at]) * (marks - travelled[at]) / steps[at]
        )
        rulers = np.array([np.abs(np.roll(even, count // n, axis=1) - even).mean(axis=1) for n in _RULERS])
        x, y = np.log(rulers), np.log(rulers * np.array(_RULERS)[:, None])
        x -= x.mean(axis=0)
        return np.asarray(1 - (x * y).sum(axis=0) / (x * x).sum(axis=0))


def _sides(labels: IntArray) -> tuple[ComplexArray, IntArray, IntArray]:
    """Return the middle of each side between a nucleus and anything else, the next one clockwise, and whose it is."""
    padded = np.pad(labels, 1)
    flat, width = padded.ravel(), padded.shape[1]
    outward = np.array([-width, 1, width, -1])  # up, right, down, left. A side runs towards the next of these
    inside = np.flatnonzero(flat)
    keys = np.flatnonzero(np.column_stack([flat[inside + step] != flat[inside] for step in outward]))
    pixel, side = inside[keys // 4], keys % 4
    ahead = pixel + outward[(side + 1) % 4]
    corner = ahead + outward[side]
    turn = np.where(flat[corner] == flat[pixel], -1, np.where(flat[ahead] == flat[pixel], 0, 1))
    following = (4 * pixel + side).searchsorted(4 * np.choose(turn + 1, [corner, ahead, pixel]) + (side + turn) % 4)
    points = pixel % width - 1 + 1j * (pixel // width - 1) + np.array([-0.5j, 0.5, 0.5j, -0.5])[side]
    return points, following, flat[pixel] - 1


def _loops(following: IntArray) -> tuple[IntArray, IntArray]:
    """Return the least member of each one's loop, and its place there. Each pass looks twice as far ahead."""
    least, ahead, leap, reach = np.arange(len(following)), np.zeros_like(following), following, 1
    while (better := least[leap] < least).any():
        least, ahead = np.where(better, least[leap], least), np.where(better, ahead[leap] + reach, ahead)
        leap, reach = leap[leap], 2 * reach
    return least, -ahead
