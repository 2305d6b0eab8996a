"""A change of coordinates that flattens a thin, curved sample, and keeps volumes.

Along the sample's principal axes, from the widest down, each coordinate loses the part that a polynomial in the wider
ones predicts: a triangular transport map (Parno and Marzouk, SIAM/ASA J. Uncertain. Quantif. 6:645, 2018).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from emulator.core.arrays import FloatArray

_ROWS_A_TERM = 12  # fewer would fit noise, as neighbouring states of a chain are alike
_WORTH = 0.5  # the share of a coordinate's variance that the polynomial must explain, to be used


@dataclass(frozen=True, eq=False)
class Shear:
    centre: FloatArray
    axes: FloatArray  # to the principal coordinates, each of unit variance
    coefficients: FloatArray  # coordinates × terms
    used: int  # how many of the widest coordinates have terms

    @classmethod
    def fitted(cls, points: FloatArray) -> Self:
        centre = points.mean(axis=0)
        _, sizes, directions = np.linalg.svd(points - centre, full_matrices=False)
        axes = directions.T / (sizes + 1e-12 * sizes[0] + 1e-100) * np.sqrt(len(points))
        z = ((points - centre) @ axes).T
        used = max(k for k in range(len(z)) if _term_count(k) * _ROWS_A_TERM <= len(points))
        terms = _terms(z, used)
        # The factor of a leading block is the leading block of the factor, so one serves every regression.
        factor = np.linalg.cholesky(terms @ terms.T / len(points) + 1e-8 * np.eye(len(terms)))
        allowed = np.arange(len(terms))[:, None] < [_term_count(min(k, used)) for k in range(len(z))]
        parts = allowed * solve_triangular(factor, terms @ z.T / len(points), lower=True)
        parts *= np.square(parts).sum(axis=0) > _WORTH
        used *= bool(parts.any())
        return cls(centre, axes, solve_triangular(factor.T, parts).T[:, : _term_count(used)], used)

    def flat(self, points: FloatArray) -> FloatArray:
        z = ((points - self.centre) @ self.axes).T
        return self._back(z - self.coefficients @ _terms(z, self.used))

    def curved(self, flat: FloatArray) -> FloatArray:
        z = ((flat - self.centre) @ self.axes).T + self.coefficients[:, :1]
        for k in range(self.used):  # each is whole once all the wider ones have added their terms
            z[k + 1 :] += self.coefficients[k + 1 :, _term_count(k) : _term_count(k + 1)] @ _terms_of(z, k)
        return self._back(z)

    def _back(self, z: FloatArray) -> FloatArray:
        """Turn back to the inputs' own axes, along which modes tend to lie apart."""
        return np.asarray(z.T @ np.linalg.inv(self.axes) + self.centre)


def _terms(z: FloatArray, count: int) -> FloatArray:
    return np.vstack([np.ones(z.shape[1]), *(_terms_of(z, k) for k in range(count))])


def _terms_of(z: FloatArray, k: int) -> FloatArray:
    """Return zₖ, its products with itself and each wider coordinate, and its cube. All level off far out."""
    near = z[: k + 1].clip(-5, 5)
    return np.vstack([near[k], near[k] * near, near[k] * near[k] * near[k]])


def _term_count(coordinates: int) -> int:
    return 1 + coordinates * (coordinates + 5) // 2
