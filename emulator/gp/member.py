"""One Gaussian process, conditioned on its runs. Its outputs are standardised, and share its kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from emulator.core.arrays import FloatArray
from emulator.gp.kernel import Kernel
from emulator.gp.scaling import Scaling

_CACHED = 65_536  # kernel values at a time, so that they stay in the processor's cache
_ROWS, _PANEL = 192, 72  # the sizes at which BLAS multiplies by a triangle fastest
_WAVES = 1024


class _Centres(NamedTuple):
    """The points that a term is summed over."""

    right: FloatArray
    gather: FloatArray | None  # moves the runs' weights onto them, unless they are the runs
    typical: float  # taken from each correlation, so that large weights which nearly cancel lose fewer digits


@dataclass(frozen=True, eq=False, kw_only=True)
class Member:
    """The runs `x` are in their own units, and `weights` is K⁻¹y. If `single`, the mean has single precision."""

    x: FloatArray
    x_scaling: Scaling
    y_scaling: Scaling
    kernel: Kernel
    weights: FloatArray
    single: bool = False

    def warped(self, x: FloatArray) -> FloatArray:
        return self.kernel.warped(self.x_scaling.forward(x))

    @cached_property
    def _u(self) -> FloatArray:
        return self.warped(self.x)

    @cached_property
    def _rights(self) -> list[FloatArray]:
        return [term.right(self._u) for term in self.kernel.terms]

    @cached_property
    def _centres(self) -> list[_Centres]:
        found = []
        for term, whole in zip(self.kernel.terms, self._rights, strict=True):
            right, gather = term.condensed(self._u) or (whole, None)
            typical = float(term.correlation(term.left(self._u[:4]) @ right).mean()) if self.single else 0
            found.append(_Centres(right, gather, typical))
        return found

    @cached_property
    def _factor(self) -> FloatArray:
        return cholesky(self.kernel.within(self._u), lower=True, check_finite=False)

    @cached_property
    def _trend(self) -> FloatArray:
        return self.kernel.trend * _plane(self._u)

    @cached_property
    def _panels(self) -> list[tuple[slice, FloatArray]]:
        """L⁻ᵀ in panels of columns, each without its zeros. Rows on top whiten the trend, from a point's `_plane`."""
        inverse, extra = lapack.dtrtri(self._factor, lower=1)[0], self._trend.shape[1]
        stacked, edges = np.vstack([(inverse @ self._trend).T, inverse.T]), range(len(inverse), 0, -_PANEL)
        return [(slice(a, b), stacked[: extra + b, a:b].copy()) for a, b in pairwise([0, *reversed(edges)])]

    def _combine(self, u: FloatArray, weights: FloatArray) -> FloatArray:
        """Return k(u, runs) × weights, without ever holding the whole matrix."""
        total: FloatArray = _plane(u) @ (self._trend.T @ weights)
        kind = np.float32 if self.single else np.float64
        for term, (right, gather, typical) in zip(self.kernel.terms, self._centres, strict=True):
            heights = term.variance * (weights if gather is None else gather @ weights)
            total += typical * heights.sum(axis=0)
            left, columns, scaled = (np.asarray(each, kind) for each in (term.left(u), right, heights))
            step = max(16, _CACHED // len(heights))
            scratch: NDArray[Any] = np.empty((min(step, len(u)), len(heights)), kind)
            for start in range(0, len(u), step):
                rows = left[start : start + step]
                correlation = term.correlation(np.matmul(rows, columns, out=scratch[: len(rows)]))
                if typical:
                    correlation -= typical
                total[start : start + step] += correlation @ scaled
        return total

    def mean(self, x: FloatArray) -> FloatArray:
        return self._combine(self.warped(x), self.weights)

    def whitened(self, u: FloatArray) -> FloatArray:
        """Return L⁻¹ k(runs, u), whose inner products are the covariance that the runs explain."""
        return np.asarray(solve_triangular(self._factor, self.kernel.between(self._u, u), lower=True))

    def mean_and_variance(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The variance is one column, and is that of a new run: with the simulator's noise, if it has any."""
        u, runs = self.warped(x), len(self.x)
        plane, lefts = _plane(u), [term.left(u) for term in self.kernel.terms]
        mean, explained = plane @ (self._trend.T @ self.weights), np.empty(len(u))
        scratch, whitened = (np.empty((min(_ROWS, len(u)), width)) for width in (plane.shape[1] + runs, runs))
        for start in range(0, len(u), _ROWS):
            rows = slice(start, start + _ROWS)
            both = scratch[: (size := len(plane[rows]))]
            both[:, :-runs], both[:, -runs:] = plane[rows], 0
            for term, left, right in zip(self.kernel.terms, lefts, self._rights, strict=True):
                correlation = term.correlation(np.matmul(left[rows], right, out=whitened[:size]))
                both[:, -runs:] += np.multiply(correlation, term.variance, out=correlation)
            mean[rows] += both[:, -runs:] @ self.weights
            for columns, panel in self._panels:
                np.matmul(both[:, : len(panel)], panel, out=whitened[:size, columns])
            explained[rows] = np.vecdot(whitened[:size], whitened[:size])
        return mean, (np.maximum(self.kernel.variance(u) - explained, 0) + self.kernel.noise)[:, None]

    def sampler(
        self, count: int, root: FloatArray, rng: np.random.Generator
    ) -> Callable[[FloatArray], tuple[FloatArray, FloatArray]]:
        """Return a function from inputs to the mean, and to `count` draws of its error: rows × draws × outputs.

        The outputs' errors have the correlation rootᵀ root. Each is a draw from the prior in random waves, moved onto
        the runs by Matheron's rule (Wilson et al., "Efficiently sampling functions from Gaussian process posteriors",
        ICML 2020).
        """
        kernel, outputs = self.kernel, self.weights.shape[1]
        waves = [term.waves(_WAVES if term.metric.shape[1] > 1 else _WAVES // 8, rng) for term in kernel.terms]
        omega = np.hstack([np.empty((self.x.shape[1], 0)), *(omega for omega, _ in waves)])
        amplitude = np.sqrt(2) * np.concatenate([[], *(amplitude for _, amplitude in waves)])
        phase = rng.uniform(0, 2 * np.pi, len(amplitude))

        def normal(rows: int) -> FloatArray:
            return np.reshape(rng.normal(size=(rows, count, len(root))) @ root, (rows, count * outputs))

        heights, plane = amplitude[:, None] * normal(len(phase)), np.sqrt(kernel.trend) * normal(1 + len(omega))

        exact = np.vstack([phase, omega]), heights
        # Many draws are only ever summed up, and then single precision is enough, and five times as fast.
        usual = tuple(each.astype(np.float32 if count > 1 else float) for each in exact)

        def prior(u: FloatArray, waves: NDArray[Any], heights: NDArray[Any]) -> FloatArray:
            angles = _plane(u).astype(waves.dtype) @ waves
            return np.asarray(np.cos(angles, out=angles) @ heights + _plane(u) @ plane)

        seen = prior(self._u, *exact) + np.sqrt(kernel.noise) * normal(len(self.x))
        weights = np.hstack([self.weights, cho_solve((self._factor, True), seen, check_finite=False)])

        def sample(x: FloatArray) -> tuple[FloatArray, FloatArray]:
            mean, explained = np.hsplit(self._combine(u := self.warped(x), weights), [outputs])
            return mean, (prior(u, *usual) - explained).reshape(len(x), count, outputs)

        return sample


def _plane(u: FloatArray) -> FloatArray:
    return np.concatenate([np.ones((len(u), 1)), u], axis=1)
