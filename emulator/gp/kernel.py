"""The covariance function: a linear trend plus stationary terms, on warped inputs.

    k(t, t′) = trend × (1 + u·u′) + Σ variance × shape(|(u − u′) A|²),   where u = (exp(warp × t) − 1) / warp

A diagonal A gives each input a length scale. A full A also learns which combinations of inputs matter: on logarithms
these are the dimensionless groups of a physical model.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.typing import NDArray
from scipy.special import chdtri, gammainccinv, gammaincinv

from emulator.core.arrays import FloatArray

Shape = Literal["rbf", "rational", "matern52", "matern32"]

_AFFINE = {"rbf": (0.0, -0.5), "rational": (1.0, 0.25), "matern52": (0.0, 5.0), "matern32": (0.0, 3.0)}


@dataclass(frozen=True, eq=False)
class Term:
    """One stationary term. `metric` is A, with a row for each input."""

    shape: Shape
    variance: float
    metric: FloatArray

    def left(self, u: FloatArray) -> FloatArray:
        """Return rows whose product with `right` is a + b r², the argument of `correlation`, in one pass."""
        z = u @ self.metric
        return np.concatenate([z, np.vecdot(z, z)[:, None], np.ones((len(z), 1))], axis=1)

    def right(self, u: FloatArray) -> FloatArray:
        (a, b), z = _AFFINE[self.shape], u @ self.metric
        return np.vstack([-2 * b * z.T, np.full(len(z), b), a + b * np.vecdot(z, z)])

    def condensed(self, u: FloatArray) -> tuple[FloatArray, FloatArray] | None:
        """Return `right` of few points v, and P such that k(·, u) = k(·, v) P to rounding, if there are such.

        An analytic term of one input is a polynomial in it, to rounding, of a degree that grows with the inputs' range
        in length scales. So Chebyshev's points v stand for any number of runs.
        """
        if self.metric.shape[1] > 1 or self.shape.startswith("matern"):
            return None
        z = u @ self.metric[:, 0]
        centre, reach = (z.max() + z.min()) / 2, np.ptp(z) / 2
        if not reach or 2 * (count := int(24 + 16 * reach)) > len(u):
            return None
        nodes = chebpts1(count)
        gather = np.linalg.solve(chebvander(nodes, count - 1).T, chebvander((z - centre) / reach, count - 1).T)
        points = np.outer(centre + reach * nodes, self.metric) / np.square(self.metric).sum()
        return self.right(points), np.asarray(gather)

    def correlation(self, s: FloatArray) -> FloatArray:
        """Return exp(−r²/2), (1 + r²/4)⁻² or a Matérn function, overwriting `s` for speed."""
        if self.shape == "rbf":
            return np.exp(s, out=s)
        if self.shape == "rational":
            return np.reciprocal(np.square(s, out=s), out=s)
        r = np.sqrt(np.abs(s, out=s))
        s *= 1 / 3 if self.shape == "matern52" else 0
        s += r
        s += 1
        s *= np.exp(np.negative(r, out=r), out=r)
        return s

    def slope(self, s: FloatArray, correlation: FloatArray) -> FloatArray:
        """Return −2 ∂correlation/∂r²."""
        if self.shape in ("rbf", "rational"):
            return correlation if self.shape == "rbf" else correlation / s
        r = np.sqrt(np.abs(s))
        return np.asarray((5 / 3 * (1 + r) if self.shape == "matern52" else 3) * np.exp(-r))

    def waves(self, count: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Return wave vectors and amplitudes such that Σ amplitude² cos(ω·(u − u′)) estimates the term.

        Every shape is a mixture of Gaussians over their precision. What training leaves unknown lies far out in the
        spectrum's tail, so the tail is sampled heavily and weighted down.
        """
        radial, mixed = ((rng.permutation(count) + rng.uniform(size=count)) / count for _ in range(2))
        precision: NDArray[np.floating]
        if self.shape == "rbf":
            precision, weight = np.ones(count), radial**4
        elif self.shape == "rational":
            precision, weight = gammainccinv(2, mixed**4) / 2, radial**4 * mixed**3
        else:
            smoothness = 2.5 if self.shape == "matern52" else 1.5
            precision, weight = smoothness / gammaincinv(smoothness, mixed**4), radial**4 * mixed**3
        direction = rng.normal(size=(self.metric.shape[1], count))
        radius = np.sqrt(precision * chdtri(len(direction), radial**5))
        omega = self.metric @ (direction * radius / np.linalg.norm(direction, axis=0))
        return omega, np.sqrt(self.variance * weight / weight.sum())


@dataclass(frozen=True, eq=False)
class Kernel:
    warp: FloatArray
    trend: float
    terms: tuple[Term, ...]
    noise: float

    def variance(self, u: FloatArray) -> FloatArray:
        """Return the prior variance at some warped points, without noise."""
        return np.asarray(self.trend * (1 + np.vecdot(u, u)) + sum(term.variance for term in self.terms))

    def warped(self, t: FloatArray) -> FloatArray:
        if not self.warp.any():
            return t
        rate = np.where(self.warp, self.warp, 1e-150)
        return np.asarray(np.expm1(rate * t) / rate)

    def between(self, u: FloatArray, v: FloatArray) -> FloatArray:
        """Return the covariance between two sets of warped points, without noise."""
        covariance: FloatArray = self.trend * (1 + u @ v.T)
        for term in self.terms:
            covariance += term.variance * term.correlation(term.left(u) @ term.right(v))
        return covariance

    def within(self, u: FloatArray) -> FloatArray:
        """Return the covariance of noisy runs at some warped points."""
        covariance = self.between(u, u)
        covariance[np.diag_indices(len(u))] += self.noise
        return covariance
