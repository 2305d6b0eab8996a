"""A mixture of Gaussians that imitates a sample, and the Markov moves that leave the mixture unchanged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from emulator.core.arrays import BoolArray, FloatArray, IntArray

_MOST_COMPONENTS, _ITERATIONS = 24, 3
_BROAD_SHARE = 0.03  # of one component that spans the whole sample, so that no chain is stranded in a tail


@dataclass(frozen=True, eq=False)
class Mixture:
    shares: FloatArray
    means: FloatArray  # components × dimensions
    roots: FloatArray  # the Cholesky factors of their covariances

    @classmethod
    def fitted(cls, points: FloatArray) -> Self:
        """Cut the sample into the pieces that Gaussians fit best, then refine by expectation–maximisation.

        A start by k-means, as in scikit-learn, sees neither a thin sheet's bend nor modes that differ in few inputs.
        """
        points, counts = _distinct(points)
        fewest = 4 * points.shape[1] + 8  # distinct points in a component
        pieces = _pieces(points, fewest)
        belonging = np.zeros((len(pieces), len(points)))
        for row, piece in zip(belonging, pieces, strict=True):
            row[piece] = 1
        for iteration in range(_ITERATIONS):
            sizes = belonging.sum(axis=1)
            mixture = cls._from_weights(points, belonging[(sizes >= fewest / 2) | (sizes == sizes.max())] * counts)
            if iteration < _ITERATIONS - 1:
                belonging = mixture.memberships(points)[0]
        broad = cls._from_weights(points, counts[None])
        return cls(
            np.r_[mixture.shares * (1 - _BROAD_SHARE), _BROAD_SHARE],
            np.vstack([mixture.means, broad.means]),
            np.vstack([mixture.roots, 1.2 * broad.roots]),
        )

    @classmethod
    def _from_weights(cls, points: FloatArray, weights: FloatArray) -> Self:
        totals, dimensions = weights.sum(axis=1), points.shape[1]
        weights = weights / totals[:, None]
        means = weights @ points
        covariances = np.array(
            [(w * (points - mean).T) @ (points - mean) for w, mean in zip(weights, means, strict=True)]
        )
        # A covariance from n points is too narrow for new ones, by a share of about 2d / n.
        covariances *= 1 + 2 * dimensions * np.square(weights).sum(axis=1)[:, None, None]
        covariances += 1e-12 * np.diag(points.var(axis=0) + 1e-12)
        return cls(totals / totals.sum(), means, np.linalg.cholesky(covariances))

    @cached_property
    def _whiteners(self) -> FloatArray:
        """What takes [point, 1] to its standard coordinates in every component, in one product."""
        inverses = np.linalg.inv(self.roots)
        return np.vstack(list(np.concatenate([inverses, -inverses @ self.means[:, :, None]], axis=2)))

    def memberships(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each component's share of the density at each point, components × points, and the log density."""
        standard = (self._whiteners @ np.vstack([points.T, np.ones(len(points))])).reshape(*self.means.shape, -1)
        heights = np.log(self.shares) - np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        logs = heights[:, None] - np.einsum("kdn,kdn->kn", standard, standard) / 2
        densities = np.exp(np.maximum(logs - (top := logs.max(axis=0)), -50))
        return densities / (total := densities.sum(axis=0)), top + np.log(total)

    def moved(
        self, points: FloatArray, memberships: FloatArray, angles: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Turn each point towards a fresh draw of its component: μ + (x − μ) cos a + (draw − μ) sin a.

        That is the preconditioned Crank–Nicolson move. At a right angle the point is forgotten, and may land in any
        component, which is how chains cross between modes.
        """
        chances = np.where(angles < np.pi / 2, memberships, self.shares[:, None]).cumsum(axis=0)
        k = (chances < rng.random(len(points)) * chances[-1]).sum(axis=0)
        fresh = np.matvec(self.roots[k], rng.normal(size=points.shape))
        return np.asarray(
            self.means[k] + (points - self.means[k]) * np.cos(angles)[:, None] + fresh * np.sin(angles)[:, None]
        )


def _distinct(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    _, first, counts = np.unique(points.sum(axis=1), return_index=True, return_counts=True)
    return points[first], counts.astype(float)


def _pieces(points: FloatArray, fewest: int) -> list[IntArray]:
    """Halve, again and again, the piece that gains the most likelihood by it, while that beats Akaike's penalty."""
    whole = np.arange(len(points))
    pieces, parameters = [(whole, *_best_cut(points, fewest))], points.shape[1] * (points.shape[1] + 3) / 2
    while len(pieces) < _MOST_COMPONENTS:
        pieces.sort(key=lambda piece: piece[1])
        rows, gain, above = pieces[-1]
        if gain < parameters:
            break
        pieces[-1:] = [(half, *_best_cut(points[half], fewest)) for half in (rows[above], rows[~above])]
    return [rows for rows, *_ in pieces]


def _best_cut(points: FloatArray, fewest: int) -> tuple[float, BoolArray]:
    """Of the cuts through the mean across each axis, return the best one's gain in log likelihood, and its side."""
    centred = points - points.mean(axis=0)
    sides = np.vstack([centred.T > 0, centred.T <= 0, np.ones(len(points), bool)])
    counts = sides.sum(axis=1)
    if not (allowed := (counts[:-1] >= fewest).reshape(2, -1).all(axis=0)).any():
        return -np.inf, sides[0]
    means = sides @ centred / np.maximum(counts, 1)[:, None]
    squares = (sides[:, None] * centred.T) @ centred / np.maximum(counts, 1)[:, None, None]
    fits = -counts * np.linalg.slogdet(squares - means[:, :, None] * means[:, None]).logabsdet.clip(-1e4) / 2
    fits += counts * np.log(np.maximum(counts, 1) / len(points)) / 2  # half, as halves of a Gaussian overlap
    gains = np.where(allowed, fits[:-1].reshape(2, -1).sum(axis=0) - fits[-1], -np.inf)
    return float(gains.max()), sides[gains.argmax()]
