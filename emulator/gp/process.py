"""One fitted Gaussian process, for one output or for several that share a kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from emulator.core.arrays import BoolArray, FloatArray
from emulator.gp.kernel import Kernel
from emulator.gp.scaling import Scaling

_CACHED = 65_536  # kernel values at a time, so that they stay in the processor's cache
_WAVES = 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class Process:
    """Runs `x` and `y` in their own units, with the weights K⁻¹y. Methods work on the standardised outputs.

    `held_out` and `held_out_sd` predict each run from the others, with hyperparameters fitted without it.
    `inflation` is the factor on each output's sd that makes 95% of those intervals hold their run. It
    counts only the `fair` runs: runs placed where the emulator was unsure say little of a typical one.
    """

    x: FloatArray
    y: FloatArray
    fair: BoolArray
    x_scaling: Scaling
    y_scaling: Scaling
    kernel: Kernel
    weights: FloatArray
    held_out: FloatArray
    held_out_sd: FloatArray
    inflation: FloatArray

    def warped(self, x: FloatArray) -> FloatArray:
        return self.kernel.warped(self.x_scaling.forward(x))

    @cached_property
    def _u(self) -> FloatArray:
        return self.warped(self.x)

    @cached_property
    def _rights(self) -> list[FloatArray]:
        return [term.right(self._u) for term in self.kernel.terms]

    @cached_property
    def _factor(self) -> FloatArray:
        return cholesky(self.kernel.within(self._u), lower=True, check_finite=False)

    @cached_property
    def _whitener(self) -> FloatArray:
        return np.ascontiguousarray(lapack.dtrtri(self._factor, lower=1)[0])

    def _combine(self, u: FloatArray, weights: FloatArray) -> FloatArray:
        """Return k(u, runs) × weights, without ever holding the whole matrix."""
        total: FloatArray = self.kernel.trend * (weights.sum(axis=0) + u @ (self._u.T @ weights))
        step = max(16, _CACHED // len(weights))
        scratch = np.empty((min(step, len(u)), len(weights)))
        for term, right in zip(self.kernel.terms, self._rights, strict=True):
            left, scaled = term.left(u), term.variance * weights
            for start in range(0, len(u), step):
                rows = left[start : start + step]
                total[start : start + step] += (
                    term.correlation(np.matmul(rows, right, out=scratch[: len(rows)])) @ scaled
                )
        return total

    def mean(self, x: FloatArray) -> FloatArray:
        return self._combine(self.warped(x), self.weights)

    def whitened(self, u: FloatArray) -> FloatArray:
        """Return L⁻¹ k(runs, u), whose inner products are the covariance that the runs explain."""
        covariance, edges = self.kernel.between(u, self._u).T, np.linspace(0, len(self.x), 5).astype(int)
        return np.vstack([self._whitener[a:b, :b] @ covariance[:b] for a, b in pairwise(edges)])  # it is triangular

    def sd(self, x: FloatArray) -> FloatArray:
        """Return the sd of a new run: the emulator's own error, and the simulator's noise if it has any."""
        u = self.warped(x)
        step = max(128, _CACHED // len(self.x))
        explained = [np.square(self.whitened(u[k : k + step])).sum(axis=0) for k in range(0, len(u) or 1, step)]
        prior = self.kernel.variance(u)
        return np.outer(np.sqrt(np.maximum(prior - np.concatenate(explained), 0) + self.kernel.noise), self.inflation)

    @property
    def held_out_summary(self) -> FloatArray:
        """The median, sd and limits of each fair run, as predicted from the others."""
        return self.y_scaling.summary(self.held_out[self.fair], self.held_out_sd[self.fair] * self.inflation)

    @cached_property
    def error_root(self) -> FloatArray:
        """R such that RᵀR is the correlation between the outputs' errors."""
        z = (self.y_scaling.forward(self.y) - self.held_out) / self.held_out_sd
        return np.linalg.qr(z / np.maximum(np.linalg.norm(z, axis=0), 1e-300)).R

    def sampler(self, count: int, rng: np.random.Generator) -> Callable[[FloatArray], FloatArray]:
        """Return a function from inputs to `count` joint posterior draws there: rows × draws × outputs.

        Each is a draw from the prior in random waves, moved onto the runs by Matheron's rule (Wilson et al.,
        "Efficiently sampling functions from Gaussian process posteriors", ICML 2020).
        """
        kernel, outputs = self.kernel, self.y.shape[1]
        waves = [term.waves(_WAVES if term.metric.shape[1] > 1 else _WAVES // 8, rng) for term in kernel.terms]
        omega = np.hstack([np.empty((self.x.shape[1], 0)), *(omega for omega, _ in waves)])
        amplitude = np.sqrt(2) * np.concatenate([[], *(amplitude for _, amplitude in waves)])
        phase = rng.uniform(0, 2 * np.pi, len(amplitude))

        def normal(rows: int) -> FloatArray:
            correlated = rng.normal(size=(rows, count, len(self.error_root))) @ (self.error_root * self.inflation)
            return correlated.reshape(rows, count * outputs)

        heights, plane = amplitude[:, None] * normal(len(phase)), np.sqrt(kernel.trend) * normal(1 + len(omega))

        def prior(u: FloatArray) -> FloatArray:
            return np.asarray(np.cos(u @ omega + phase) @ heights + plane[0] + u @ plane[1:])

        seen = prior(self._u) + np.sqrt(kernel.noise) * normal(len(self.x))
        weights = np.tile(self.weights, count) - cho_solve((self._factor, True), seen, check_finite=False)

        def sample(x: FloatArray) -> FloatArray:
            u = self.warped(x)
            return (prior(u) + self._combine(u, weights)).reshape(len(x), count, outputs)

        return sample
