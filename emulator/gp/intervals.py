"""The size of an emulator's error, and how it varies over the inputs, from the errors on held-out runs."""

import numpy as np
from scipy.special import ndtri, stdtrit

from emulator.core.arrays import Z95, BoolArray, FloatArray, rms
from emulator.gp.process import Blend, ErrorScale, tilt_terms

ENOUGH = 40  # runs, to find the tail of the errors by counting
_FREEDOM = 0.5  # Student's degrees of freedom a run. An sd from few errors is uncertain, more so under heavy tails.
_LEVELS = np.linspace(0.9, 0.98, 9)  # either side of 95%, as one quantile alone is noisy
# A factor counted on n runs is uncertain by about 1/√n in its logarithm, and one that is too small loses more coverage
# than one that is too large gains. So it is raised by this many of its own sds.
_MARGIN = 0.75
_TILT_SD, _TAILS = 0.1, 5  # the prior on each slope of the log sd, and the degrees of freedom of the errors about it


def error_scale(
    t: FloatArray, y: FloatArray, held_out: Blend, sd: FloatArray, fair: BoolArray, hyperparameters: int
) -> tuple[ErrorScale, FloatArray]:
    """Return the scale, and each run's sd before its inflation. `sd` is the leading member's, given the other runs."""
    errors = y - held_out.mean
    doubt = 1 / np.mean(np.square(errors / sd), axis=0).clip(1e-12)
    if held_out.deviations.any():
        sd = np.sqrt(sd**2 + doubt * held_out.disagreement)
    tilt, left_out = _tilt(tilt_terms(t, held_out.mean), np.mean(doubt * np.square(errors / sd), axis=1))
    sd = sd * np.exp(left_out)[:, None]
    # The held-out runs still helped to choose the members. Akaike's final prediction error allows for that.
    optimism = np.exp(min(1, hyperparameters / len(y)))
    return ErrorScale(optimism * _inflation(np.abs(errors / sd)[fair]), doubt, tilt), sd


def _tilt(terms: FloatArray, squares: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Regress the log sd on some terms, by Fisher scoring. Return the slopes, and each run's fit without that run."""
    design = np.column_stack([np.ones(len(terms)), terms])
    prior, information = np.r_[1, np.full(terms.shape[1], _TILT_SD**-2)], 2 * _TAILS / (_TAILS + 3)
    covariance, slopes = np.linalg.inv(information * design.T @ design + np.diag(prior)), np.zeros(len(prior))
    for _ in range(30):
        scaled = squares * np.exp(-2 * design @ slopes)
        score = (_TAILS + 1) * scaled / (_TAILS + scaled) - 1
        slopes += covariance @ (design.T @ score - prior * slopes)
    leverage = np.vecdot(design @ covariance, design)
    return slopes[1:], terms @ slopes[1:] - leverage * score / (1 - information * leverage)


def _inflation(z: FloatArray) -> FloatArray:
    """Return the factor on the sd that puts 95% of new errors within 1.96 sd, from the sizes of held-out ones."""
    runs = len(z)
    if runs < ENOUGH:
        return np.asarray(rms(z) * stdtrit(_FREEDOM * runs, 0.975) / Z95)
    # A new error falls under the kth smallest of n with chance k / (n + 1), whatever their distribution.
    quantiles = np.quantile(z, _LEVELS, axis=0, method="weibull")
    return np.asarray(np.mean(quantiles / ndtri(0.5 + _LEVELS[:, None] / 2), axis=0) * np.exp(_MARGIN / np.sqrt(runs)))
