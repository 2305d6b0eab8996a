"""The tissue scale: four equipotential discs on the medium, summed over its azimuthal modes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline

from emulator.arrays import ComplexArray, FloatArray, IntArray
from emulator.tissue.medium import Anatomy, Medium
from emulator.tissue.probe import Probe, disc_currents

_MM = 1e-3


def transfer_impedance(anatomy: Anatomy, probe: Probe, resolution: int = 1) -> ComplexArray:
    """Return the sensing discs' voltage difference over the driven current, in Ω, at each frequency."""
    _, voltages = _Discs(anatomy, probe, resolution).solve()
    return probe.polarity * (voltages[:, 2] - voltages[:, 3])


def potential(anatomy: Anatomy, probe: Probe, points: FloatArray, resolution: int = 1) -> ComplexArray:
    """Return φ in V for a current of 1 A, at the first frequency. `points` has rows of x, y and depth, in mm."""
    discs = _Discs(anatomy, probe, resolution)
    currents, _ = discs.solve()
    z = points[:, 0] + 1j * points[:, 1]
    total = np.zeros(len(points), complex)
    for orders, loads in discs.loads():
        for m, shapes in zip(orders, loads, strict=True):
            load = np.zeros((discs.medium.size, 2), complex)
            load[discs.unknowns] = (shapes @ currents[0]).T
            cosine, sine = discs.medium.potential(m, load, np.abs(z), points[:, 2]).T
            total += discs.weights[m] * (cosine * np.cos(m * np.angle(z)) + sine * np.sin(m * np.angle(z)))
    return total


class _Discs:
    """The current through each disc as a sum of shapes, whose sizes make the disc equipotential."""

    def __init__(self, anatomy: Anatomy, probe: Probe, resolution: int) -> None:
        uniform = {name: np.r_[getattr(anatomy, name), 1] for name in ("bed", "gland", "fascia")}
        self.medium = Medium(replace(anatomy, **uniform), probe, resolution)  # γ = 1 rides along as a last frequency
        sharpness = resolution * (10 + 5 / (probe.spacing / probe.radius - 1.85))  # in radians a radius, more if close
        points, currents, energies = disc_currents(2 + resolution, gauge=6 * resolution, rings=4 + int(0.7 * sharpness))
        self._energies = energies / probe.radius / _MM
        points = probe.centres[:, None] + probe.radius * points
        values = self.medium.radial.values(np.abs(points).ravel())
        self.unknowns = np.flatnonzero(values.any(axis=0))
        self._currents = values.take(self.unknowns, axis=1).reshape(*points.shape, -1, 1) * currents[:, None]
        self._angles = np.angle(points)

        # Each disc's series is cut off at the same wavelength, smoothly so that it does not ring. The singular rims
        # leave a tail of 1 / cut-off, which Richardson's extrapolation from half the cut-off removes.
        cutoff = sharpness * (1 + np.abs(probe.centres[:, None]) / probe.radius)
        m = np.arange(int(cutoff.max()) + 1)
        window = 2 * np.exp(-12 * (m / cutoff).clip(max=2) ** 6) - np.exp(-12 * (2 * m / cutoff).clip(max=2) ** 6)
        self._taper = np.sqrt(window)  # loads enter twice: as the source, and as the weight on the potential
        self.weights = 1 / np.where(m, np.pi, 2 * np.pi) / _MM

    def loads(self) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield batches of modes, with their loads: mode × (cosine, sine) × surface unknown × shape of any disc."""
        _, points, unknowns, _ = self._currents.shape
        for orders in np.array_split(np.arange(len(self.weights)), 1 + len(self.weights) // 24):
            waves = np.repeat(np.exp(1j * self._angles)[:, None], len(orders), axis=1)
            waves[:, 0] = np.exp(1j * orders[0] * self._angles)
            waves = waves.cumprod(axis=1) * self._taper[:, orders, None]
            parts = np.stack([waves.real, waves.imag], axis=2).reshape(4, -1, points)
            loads = (parts @ self._currents.reshape(4, points, -1)).reshape(4, len(orders), 2, unknowns, -1)
            yield orders, np.concatenate(list(loads), axis=-1)

    def solve(self) -> tuple[ComplexArray, ComplexArray]:
        """Return the size of each shape and the voltage of each disc for a current of 1 A, a frequency a row."""
        *matrices, uniform = self._shape_impedances()
        matrix, size = np.array(matrices), len(self._energies)
        for own in (slice(k * size, (k + 1) * size) for k in range(4)):
            # No mesh holds all the energy at a singular rim. Restore the share that it misses in a uniform medium,
            # at the resistivity that the gauge shape feels just under the rim.
            resistivity = matrix[:, own, own][:, -1:, -1:] / uniform[own, own][-1, -1]
            matrix[:, own, own] += resistivity * (np.diag(self._energies) - uniform[own, own])
        used = np.arange(4 * size) % size < size - 1  # all but the gauge shapes
        matrix = matrix[:, used][:, :, used]
        net = np.kron(np.eye(4), np.eye(matrix.shape[-1] // 4, 1))  # only a disc's first shape carries net current
        per_volt = np.linalg.solve(matrix, net[None])
        voltages = np.linalg.solve(net.T @ per_volt, np.array([1.0, -1, 0, 0]))
        sizes = np.zeros((len(matrix), len(used)), complex)
        sizes[:, used] = np.matvec(per_volt, voltages)
        return sizes, voltages

    def _shape_impedances(self) -> ComplexArray:
        """Return the potential of each shape as weighed by each other. The response is smooth in m: solve a few."""
        solved = [0]
        while solved[-1] < len(self.weights):
            solved.append(max(solved[-1] + 1, round(solved[-1] * (1 + 0.4 / self.medium.resolution))))
        responses = np.array([self.medium.surface_response(m, self.unknowns) for m in solved])
        real = np.concatenate([responses.real, responses.imag], axis=1)  # real products cost half as much
        mix = make_interp_spline(np.log1p(solved), np.eye(len(solved)), k=5)
        total = np.zeros(1)
        for orders, loads in self.loads():
            batch = np.tensordot(mix(np.log1p(orders)) * self.weights[orders, None], real, axes=1)
            flat = loads.reshape(-1, loads.shape[-1])
            total = total + [flat.T @ (part[:, None] @ loads).reshape(flat.shape) for part in batch.swapaxes(0, 1)]
        real_part, imaginary_part = np.split(total, 2)
        return real_part + 1j * imaginary_part
