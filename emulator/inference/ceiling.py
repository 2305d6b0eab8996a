"""The best that any classifier can do on noisy real parts: Bayes' rule, with the true prior and the true noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emulator.core.arrays import FloatArray
from emulator.core.threads import by_blocks, one_blas_thread
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.neighbours import Neighbours
from emulator.inference.posterior import Posterior
from emulator.inference.readings import Reading
from emulator.spectra.measurement import MeasurementError


def bayes_probabilities(hypotheses: Sequence[Hypothesis], real: FloatArray, error: MeasurementError) -> FloatArray:
    """Return each hypothesis's probability, a spectrum a row, for spectra that do come from these hypotheses.

    The plain mean of the likelihood over each prior's sample settles the clear cases, and `infer`'s method the others.
    """
    hertz = hypotheses[0].model.frequency_hz
    slots, y = np.ones(len(hertz), bool), np.log(real)
    log_evidence: FloatArray = np.transpose(
        [_rough_evidence(each, error, Reading(slots, hertz, y.mean(axis=0)[None], False), y) for each in hypotheses]
    )
    probabilities = softmax(log_evidence, axis=1)
    # An unusual spectrum has no near member in any sample, and then the means are noise, however far apart.
    unusual = log_evidence.max(axis=1) < np.median(log_evidence.max(axis=1)) - 10
    with one_blas_thread():
        for row in np.flatnonzero((probabilities.max(axis=1) < 0.99) | unusual):
            reading = Reading(slots, hertz, y[[row]], polar=False)
            parts = [Neighbours(each, each.likelihood(reading, error), reading, 0, 0) for each in hypotheses]
            probabilities[row] = Posterior(parts).shares if unusual[row] else softmax([p.log_evidence for p in parts])
    return np.asarray(probabilities)


def _rough_evidence(hypothesis: Hypothesis, error: MeasurementError, typical: Reading, y: FloatArray) -> FloatArray:
    likelihood = hypothesis.likelihood(typical, error)
    sample = (hypothesis.real.values - typical.y) @ likelihood.whitener
    columns = np.vstack([sample.T, -np.vecdot(sample, sample) / 2]).astype(np.float32)

    def log_mean(rows: FloatArray) -> FloatArray:
        exponents = np.c_[rows, np.ones(len(rows))].astype(np.float32) @ columns
        top = exponents.max(axis=1)
        sums = [np.exp(row[row >= peak - 25] - peak).sum() for row, peak in zip(exponents, top, strict=True)]
        return np.asarray(np.log(sums) - np.log(len(sample)) + top - np.vecdot(rows, rows) / 2)

    return by_blocks(log_mean, (y - typical.y) @ likelihood.whitener, 16) + likelihood.constant
