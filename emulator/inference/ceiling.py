"""The best that any classifier can do on noisy real parts: Bayes' rule, with the true prior and the true noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emulator.arrays import FloatArray
from emulator.inference.likelihood import Hypothesis, Likelihood, error_covariance
from emulator.measurement import MeasurementError
from emulator.threads import by_blocks


def bayes_probabilities(hypotheses: Sequence[Hypothesis], real: FloatArray, error: MeasurementError) -> FloatArray:
    """Return each hypothesis's probability, a spectrum a row, for spectra that do come from these hypotheses.

    Evidence is averaged over one large sample of each prior, shared by all spectra. That is too coarse for a posterior
    of the inputs, but enough to rank tissues, and far cheaper than `infer`.
    """
    covariance = error_covariance(np.array(hypotheses[0].study.frequencies_hz), error, 0)
    y, log_evidence = np.log(real), []
    for hypothesis in hypotheses:
        likelihood = Likelihood(hypothesis, np.ones(y.shape[1], bool), covariance)
        sample = likelihood.residuals(hypothesis.prior(2**18)[1], y.mean(axis=0))
        columns = np.vstack([sample.T, -np.vecdot(sample, sample) / 2])

        def log_sum(rows: FloatArray, columns: FloatArray = columns) -> FloatArray:
            exponents = np.c_[rows, np.ones(len(rows))] @ columns
            top = exponents.max(axis=1)
            near = [row[row > peak - 25] - peak for row, peak in zip(exponents, top, strict=True)]
            return np.asarray(np.log([np.exp(row).sum() for row in near]) + top - np.vecdot(rows, rows) / 2)

        log_evidence.append(by_blocks(log_sum, likelihood.residuals(y, y.mean(axis=0)), 16) + likelihood.constant)
    return np.asarray(softmax(log_evidence, axis=0).T)
