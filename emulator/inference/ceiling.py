"""The best that any classifier can do on noisy real parts: Bayes' rule, with the true prior and the true noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emulator.core.arrays import FloatArray
from emulator.core.threads import by_blocks
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.sampler import Sampler
from emulator.spectra.measurement import MeasurementError


def bayes_probabilities(hypotheses: Sequence[Hypothesis], real: FloatArray, error: MeasurementError) -> FloatArray:
    """Return each hypothesis's probability, a spectrum a row, for spectra that do come from these hypotheses.

    One large sample of each prior, shared by all spectra, settles the clear cases. The sampler takes the others.
    """
    y, rng = np.log(real), np.random.default_rng(hypotheses[0].seed)
    log_evidence = np.transpose([_rough_evidence(each, error, y) for each in hypotheses])
    for row in np.flatnonzero(softmax(log_evidence, axis=1).max(axis=1) < 0.99):
        for k, each in enumerate(hypotheses):
            sampler = Sampler(each, each.likelihood(each.model.frequency_hz, error, y=y[row]), y[row], rng)
            sampler.refine()
            log_evidence[row, k] = sampler.log_evidence
    return np.asarray(softmax(log_evidence, axis=1))


def _rough_evidence(hypothesis: Hypothesis, error: MeasurementError, y: FloatArray) -> FloatArray:
    likelihood = hypothesis.likelihood(hypothesis.model.frequency_hz, error)
    sample = (hypothesis.prior(2**16)[1] - y.mean(axis=0)) @ likelihood.whitener
    columns = np.vstack([sample.T, -np.vecdot(sample, sample) / 2])

    def log_mean(rows: FloatArray) -> FloatArray:
        exponents = np.c_[rows, np.ones(len(rows))] @ columns
        top = exponents.max(axis=1)
        sums = [np.exp(row[row > peak - 25] - peak).sum() for row, peak in zip(exponents, top, strict=True)]
        return np.asarray(np.log(sums) - np.log(len(sample)) + top - np.vecdot(rows, rows) / 2)

    return by_blocks(log_mean, (y - y.mean(axis=0)) @ likelihood.whitener, 16) + likelihood.constant
