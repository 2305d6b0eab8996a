"""Basis functions for the current density on a disc."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import eval_jacobi, gamma

from emulator.core.arrays import ComplexArray, FloatArray


@dataclass(frozen=True)
class DiscBasis:
    points: ComplexArray  # of quadrature, as x + iy on the unit disc
    currents: FloatArray  # through each point, a function a column
    energies: FloatArray  # ∫ φ j dA of each function, on a half-space of unit admittivity


@cache
def disc_basis(degree: int, rim_waves: int, rings: int) -> DiscBasis:
    """Return polynomials up to `degree` times 1/√(1 − ρ²), the singularity at an electrode's rim.

    They are orthogonal under that weight, so the first carries unit current and the others carry none. A last one, the
    rim function, has `rim_waves` waves round the rim, and so reaches only just under it. On a half-space of unit
    admittivity, each one's potential on its own disc is λ times its polynomial, which gives its energy.
    """
    height, gauss_weight = np.polynomial.legendre.leggauss(2 * rings)  # √(1 − ρ²), in which the weight is uniform
    rho, weight = np.sqrt(1 - height[rings:, None] ** 2), gauss_weight[rings:, None] / (4 * rings)
    angle = 2 * np.pi * (np.arange(4 * rings) + 0.5 * np.arange(rings)[:, None]) / (4 * rings)
    orders = [
        (m, n, wave)
        for m in range(degree + 1)
        for n in range((degree - m) // 2 + 1)
        for wave in (np.cos, np.sin)[: 2 if m else 1]
    ]
    currents, energies = [], []
    for m, n, wave in [*orders, (rim_waves, 0, np.cos)]:
        polynomial = rho**m * eval_jacobi(n, m, -0.5, 1 - 2 * rho**2) * wave(m * angle)
        eigenvalue = gamma(n + m + 0.5) * gamma(n + 0.5) / (4 * np.pi * gamma(n + m + 1) * gamma(n + 1))
        currents.append((weight * polynomial).ravel())
        energies.append(eigenvalue * np.sum(weight * polynomial**2))
    return DiscBasis((rho * np.exp(1j * angle)).ravel(), np.transpose(currents), np.array(energies))
