"""Adaptive importance sampling of one hypothesis's posterior, which also gives its evidence.

A spectrum pins three or four combinations of the inputs tightly and leaves the rest free, so the posterior is a thin,
curved sheet, which draws from the prior almost never hit. Each round lays small Gaussian patches on the sheet, shaped
by the local Jacobian, and draws from them. All draws are weighted by the mixture of all patches so far (Cornuet et al.,
"Adaptive multiple importance sampling", Scand. J. Stat. 39:798, 2012).
"""

import numpy as np
from scipy.special import logsumexp, softmax

from emulator.core.arrays import FloatArray
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.likelihood import Likelihood

_PATCHES, _DRAWS = 64, 12  # a round, and a patch
# Than the sheet, so that no draw in a tail takes most of the weight. Once patches cover the sheet, it costs draws.
_WIDER = 1.25
# The range of log₂ of a patch's extra precision. Tight patches stay on a curved sheet, and loose ones reach its tails.
_TETHER_OCTAVES = 0, 4
_LONGEST_STEP = 1.5  # in the prior's sd. A full Gauss–Newton step overshoots where the response saturates


class Sampler:
    """Call `refine` until `effective_size` is enough. `z`, `log_spectra` and `misfit` (χ²) have a draw a row."""

    def __init__(self, hypothesis: Hypothesis, likelihood: Likelihood, y: FloatArray, rng: np.random.Generator) -> None:
        self.hypothesis, self.likelihood, self._y, self._rng = hypothesis, likelihood, y, rng
        z, log_spectra = hypothesis.starts
        misfit = np.square(likelihood.residuals(y, log_spectra)).sum(axis=1)
        self._centres = z[np.argpartition(misfit, _PATCHES)[:_PATCHES]]
        for _ in range(2):
            self._centres = self._patches(self._centres)[0]
        self.z, self.log_spectra, self.misfit = z[:0], log_spectra[:0], misfit[:0]
        self.weights, self.log_evidence, self.rounds = misfit[:0], -np.inf, 0
        self._exponents = np.empty((0, (z.shape[1] + 1) ** 2))
        self._log_mixture = misfit[:0]

    @property
    def effective_size(self) -> float:
        return float(1 / np.square(self.weights).sum())

    def refine(self) -> None:
        if self.rounds:  # the root of the weights spreads the patches out, where the weights alone would bunch them
            spread = np.sqrt(self.weights) if self.effective_size < 2 * _PATCHES else self.weights
            picks = np.searchsorted(
                spread.cumsum() / spread.sum(), (np.arange(_PATCHES) + self._rng.uniform()) / _PATCHES
            )
            self._centres = self.z[picks.clip(max=len(self.z) - 1)]
        means, precisions = self._patches(self._centres)
        roots = np.linalg.cholesky(precisions) / _WIDER
        z = np.vstack(
            list(means[:, None] + self._rng.normal(size=(_PATCHES, _DRAWS, means.shape[1])) @ np.linalg.inv(roots))
        )
        log_spectra = self.hypothesis.log_spectra(z)

        affine = np.concatenate([roots, -means[:, None] @ roots], axis=1)  # (z, 1) × affine is standard normal
        exponents = -(affine @ affine.mT).reshape(_PATCHES, -1) / 2
        exponents[:, -1] += np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        self._exponents = np.vstack([self._exponents, exponents])
        self._log_mixture = np.r_[
            np.logaddexp(self._log_mixture, _log_sum(self.z, exponents)), _log_sum(z, self._exponents)
        ]

        self.z, self.log_spectra = np.vstack([self.z, z]), np.vstack([self.log_spectra, log_spectra])
        self.misfit = np.r_[self.misfit, np.square(self.likelihood.residuals(self._y, log_spectra)).sum(axis=1)]
        log_weights = -(self.misfit + np.square(self.z).sum(axis=1)) / 2 - self._log_mixture
        self.weights = softmax(log_weights)
        self.log_evidence = float(logsumexp(log_weights)) - np.log(_DRAWS) + self.likelihood.constant
        self.rounds += 1

    def _patches(self, centres: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and precision of the linearised posterior, tethered to each centre with a random strength."""
        d, step = centres.shape[1], 1e-3
        nearby = centres[:, None] + step * np.eye(d + 1, d, k=-1)
        log_spectra = self.hypothesis.log_spectra(nearby.reshape(-1, d)).reshape(_PATCHES, d + 1, -1)
        residuals = self.likelihood.residuals(self._y, log_spectra)
        jacobian = (residuals[:, 1:] - residuals[:, :1]) / step
        tether = 2 ** self._rng.uniform(*_TETHER_OCTAVES, (_PATCHES, 1, 1))
        precisions = jacobian @ jacobian.mT + (1 + tether) * np.eye(d)
        move = np.linalg.solve(precisions, jacobian @ residuals[:, 0, :, None])[:, :, 0]
        return centres - move / np.maximum(1, np.linalg.norm(move, axis=1, keepdims=True) / _LONGEST_STEP), precisions


def _log_sum(z: FloatArray, exponents: FloatArray) -> FloatArray:
    """Return log Σ exp(quadratic) over patches, at each z."""
    ends = np.c_[z, np.ones(len(z))]
    logs = (ends[:, :, None] * ends[:, None]).reshape(len(z), exponents.shape[1]) @ exponents.T
    return np.asarray(np.log(np.exp(logs.clip(-600, 600, out=logs), out=logs).sum(axis=1)))
