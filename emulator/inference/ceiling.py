"""The best that any classifier can do on noisy real parts: Bayes' rule, with the true prior and the true noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emulator.core.arrays import FloatArray
from emulator.core.threads import by_blocks
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.neighbours import Neighbours
from emulator.inference.readings import Reading
from emulator.spectra.measurement import MeasurementError


def bayes_probabilities(hypotheses: Sequence[Hypothesis], real: FloatArray, error: MeasurementError) -> FloatArray:
    """Return each hypothesis's probability, a spectrum a row, for spectra that do come from these hypotheses.

    The plain mean of the likelihood over each prior's sample settles the clear cases, and `infer`'s method the others.
    """
    hertz = hypotheses[0].frequency_hz
    slots, y = np.ones(len(hertz), bool), np.log(real)
    log_evidence = np.transpose(
        [_rough_evidence(each, error, Reading(slots, hertz, y.mean(axis=0)[None], False), y) for each in hypotheses]
    )
    for row in np.flatnonzero(softmax(log_evidence, axis=1).max(axis=1) < 0.99):
        reading = Reading(slots, hertz, y[[row]], polar=False)
        log_evidence[row] = [
            Neighbours(h, h.likelihood(reading, error), reading, 0, 0).log_evidence for h in hypotheses
        ]
    return np.asarray(softmax(log_evidence, axis=1))


def _rough_evidence(hypothesis: Hypothesis, error: MeasurementError, typical: Reading, y: FloatArray) -> FloatArray:
    likelihood = hypothesis.likelihood(typical, error)
    sample = (hypothesis.real.values - typical.y) @ likelihood.whitener
    columns = np.vstack([sample.T, -np.vecdot(sample, sample) / 2])

    def log_mean(rows: FloatArray) -> FloatArray:
        exponents = np.c_[rows, np.ones(len(rows))] @ columns
        top = exponents.max(axis=1)
        sums = [np.exp(row[row > peak - 25] - peak).sum() for row, peak in zip(exponents, top, strict=True)]
        return np.asarray(np.log(sums) - np.log(len(sample)) + top - np.vecdot(rows, rows) / 2)

    return by_blocks(log_mean, (y - typical.y) @ likelihood.whitener, 16) + likelihood.constant
