"""The tissue scale: four equipotential discs on the medium, summed over its azimuthal modes.

The current density on each disc is a sum of basis functions jₖ (see `disc_basis`). With Aₖₗ = ∫ jₖ φ[jₗ] dA, their
coefficients c solve A c = N V, where V holds the discs' voltages and N picks each disc's net current: Nᵀ c = I.
"""

import numpy as np
from scipy.interpolate import make_interp_spline

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.tissue.fem.disc_loads import disc_loads
from emulator.tissue.fem.medium import Medium, Regions
from emulator.tissue.probe import Probe

_MM = 1e-3
_DRIVEN = np.array([1.0, -1, 0, 0])  # A into the source, the sink and the two sensing discs


def transfer_impedance(regions: Regions, probe: Probe, resolution: int = 1) -> ComplexArray:
    """Return the sensing discs' voltage difference over the driven current, in Ω, at each frequency."""
    _, voltages = _Discs(regions, probe, resolution).solve()
    return probe.polarity * (voltages[:, 2] - voltages[:, 3])


def potential(regions: Regions, probe: Probe, points: FloatArray, resolution: int = 1) -> ComplexArray:
    """Return φ in V for a current of 1 A, at the first frequency. `points` has rows of x, y and depth, in mm."""
    discs = _Discs(regions, probe, resolution)
    coefficients, _ = discs.solve()
    r, theta = np.hypot(points[:, 0], points[:, 1]), np.arctan2(points[:, 1], points[:, 0])
    total = np.zeros(len(points), complex)
    for orders, loads in discs.loads.batches:
        for m, by_function in zip(orders, loads, strict=True):
            load = np.zeros((discs.medium.size, 2), complex)
            load[discs.loads.unknowns] = (by_function @ coefficients[0]).T
            cosine, sine = discs.medium.potential(m, load, r, points[:, 2]).T
            total += discs.fourier_weights[m] * (cosine * np.cos(m * theta) + sine * np.sin(m * theta))
    return total


class _Discs:
    def __init__(self, regions: Regions, probe: Probe, resolution: int) -> None:
        self.medium, self._resolution = Medium(regions.and_uniform(), probe, resolution), resolution
        self.loads = disc_loads(probe, self.medium.radial, resolution)
        self._exact_energies = self.loads.basis.energies / probe.radius / _MM
        self.fourier_weights = 1 / np.where(np.arange(self.loads.modes), np.pi, 2 * np.pi) / _MM

    def solve(self) -> tuple[ComplexArray, ComplexArray]:
        """Return the coefficients c and the voltages V, a frequency a row: V = (Nᵀ A⁻¹ N)⁻¹ I."""
        matrix, size = self._with_rim_energy(self._galerkin_matrix()), len(self._exact_energies)
        used = np.arange(4 * size) % size < size - 1  # all but each disc's rim function
        net_current = np.kron(np.eye(4), np.eye(size - 1, 1))  # only a disc's first function carries any
        per_volt = np.linalg.solve(matrix[:, used][:, :, used], net_current[None])
        voltages = np.linalg.solve(net_current.T @ per_volt, _DRIVEN)
        coefficients = np.zeros((len(matrix), len(used)), complex)
        coefficients[:, used] = np.matvec(per_volt, voltages)
        return coefficients, np.asarray(voltages, complex)

    def _with_rim_energy(self, matrices: ComplexArray) -> ComplexArray:
        """Add to each disc's own block the energy that no mesh holds at a singular rim: ρ (A_exact − A_uniform).

        The difference is what this mesh misses in a uniform medium. ρ is the resistivity just under the rim, as the
        rim function feels it.
        """
        matrix, uniform, size = matrices[:-1], matrices[-1], len(self._exact_energies)
        for disc in (slice(k * size, (k + 1) * size) for k in range(4)):
            resistivity = matrix[:, disc, disc][:, -1:, -1:] / uniform[disc, disc][-1, -1]
            matrix[:, disc, disc] += resistivity * (np.diag(self._exact_energies) - uniform[disc, disc])
        return matrix

    def _galerkin_matrix(self) -> ComplexArray:
        """Return A = Σₘ wₘ Lₘᵀ Zₘ Lₘ at each frequency. Zₘ is smooth in log(1 + m), so most are interpolated."""
        solved = [0]
        while solved[-1] < len(self.fourier_weights):
            solved.append(max(solved[-1] + 1, round(solved[-1] * (1 + 0.4 / self._resolution))))
        impedances = np.array([self.medium.surface_impedance(m, self.loads.unknowns) for m in solved])
        parts = np.concatenate([impedances.real, impedances.imag], axis=1)  # real products cost half as much
        interpolation = make_interp_spline(np.log1p(solved), np.eye(len(solved)), k=5)
        total = np.zeros(1)
        for orders, loads in self.loads.batches:
            weighted = np.tensordot(interpolation(np.log1p(orders)) * self.fourier_weights[orders, None], parts, axes=1)
            stacked = loads.reshape(-1, loads.shape[-1])
            potentials = ((part[:, None] @ loads).reshape(stacked.shape) for part in weighted.swapaxes(0, 1))
            total = total + [stacked.T @ each for each in potentials]
        real, imaginary = np.split(total, 2)
        return real + 1j * imaginary
