"""The four-electrode probe, and the shapes in which current can cross a disc."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import eval_jacobi, gamma

from emulator.arrays import ComplexArray, FloatArray

Point = tuple[float, float]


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

    def shifted(self, by: complex) -> "Probe":
        source, sink, first, second = ((z.real, z.imag) for z in self.centres + by)
        return Probe(drive=(source, sink), sense=(first, second), radius=self.radius)

    def slid(self, offset: float) -> "Probe":
        """Move from the sensing pair towards the driving pair or, if they share a midpoint, towards the source."""
        source, sink, first, second = self.centres
        direction = (source + sink - first - second) / 2
        if abs(direction) < 1e-6 * self.radius:
            direction = source - sink
        return self.shifted(offset * direction / abs(direction))


@cache
def disc_currents(degree: int, gauge: int, rings: int) -> tuple[ComplexArray, FloatArray, FloatArray]:
    """Return quadrature points on the unit disc, the current of each shape through each point, and its energy.

    A shape is a polynomial up to `degree` times 1/√(1 − ρ²), the singularity at an electrode's rim. The polynomials
    are orthogonal under that weight, so the first shape carries unit current and the others carry none. A last shape
    has `gauge` waves round the rim. On a half-space of unit admittivity, each shape's potential on its own disc is λ
    times its polynomial, which gives its energy ∫ φ j dA.
    """
    height, weight = np.polynomial.legendre.leggauss(2 * rings)  # √(1 − ρ²), in which the weight is uniform
    rho, weight = np.sqrt(1 - height[rings:, None] ** 2), weight[rings:, None] / (4 * rings)
    angle = 2 * np.pi * (np.arange(4 * rings) + 0.5 * np.arange(rings)[:, None]) / (4 * rings)
    shapes = [
        (m, n, wave)
        for m in range(degree + 1)
        for n in range((degree - m) // 2 + 1)
        for wave in (np.cos, np.sin)[: 2 if m else 1]
    ]
    currents, energies = [], []
    for m, n, wave in [*shapes, (gauge, 0, np.cos)]:
        polynomial = rho**m * eval_jacobi(n, m, -0.5, 1 - 2 * rho**2) * wave(m * angle)
        eigenvalue = gamma(n + m + 0.5) * gamma(n + 0.5) / (4 * np.pi * gamma(n + m + 1) * gamma(n + 1))
        currents.append((weight * polynomial).ravel())
        energies.append(eigenvalue * np.sum(weight * polynomial**2))
    return (rho * np.exp(1j * angle)).ravel(), np.transpose(currents), np.array(energies)
