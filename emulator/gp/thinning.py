"""A quicker stand-in for a process's mean, for Monte Carlo methods that need it to only two or three digits."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lstsq

from emulator.core.arrays import FloatArray
from emulator.gp.process import Process

_CENTRES = (24, 48, 96, 160, 400)


def thinned(process: Process, sample: FloatArray, sizes: FloatArray, tolerance: float) -> Process:
    """Return a process whose mean rests on a few of the runs, and whose sd means nothing; or else this one.

    Its weights are fitted by least squares on half of a `sample` of inputs. On the other half, its RMS error must be
    under `tolerance` times each output's sd, once both are multiplied by the `sizes` there.
    """
    lead, half = process.lead, len(sample) // 2
    work = len(process.x) * sum(len(member.kernel.terms) for member in process.members)
    if not (counts := [k for k in _CENTRES if k < len(process.x) and 2 * k * len(lead.kernel.terms) <= work]):
        return process
    standard, u = process.mean(sample), lead.warped(sample)
    wanted = sizes[half:] * process.y_scaling.backward(standard[half:])
    covariance = np.empty((len(u), 0))
    for count in counts:
        covariance = np.hstack(
            [covariance, lead.kernel.between(u, lead.warped(process.x[covariance.shape[1] : count]))]
        )
        weights = lstsq(covariance[:half], standard[:half], lapack_driver="gelsy", check_finite=False)[0]
        misses = sizes[half:] * process.y_scaling.backward(covariance[half:] @ weights) - wanted
        if (np.sqrt(np.mean(misses**2, axis=0)) <= tolerance * wanted.std(axis=0)).all():
            return replace(process, members=(replace(lead, x=process.x[:count], weights=weights),), shares=np.ones(1))
    return process
