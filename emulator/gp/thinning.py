"""A quicker stand-in for a process's mean, for Monte Carlo methods that need it to only a few digits."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from emulator.core.arrays import FloatArray, rms
from emulator.gp.kernel import Kernel, Term
from emulator.gp.process import Process

_CHECKED, _FITTED = 768, 2304  # inputs of a sample
# The centres of each try, and the inputs' spread in length scales. More centres can follow finer detail, and too little
# spread needs weights too large to round.
_NETWORKS = ((64, 0.5), (160, 0.55), (400, 0.6), (400, 0.85))
_ROUNDING = 2e-7  # of a correlation, which the weights must be small enough to bear
_SLIGHT = 1 / 8  # of the process's own error, to which it then adds under 1%


def thinned(
    process: Process, draw: Callable[[int], FloatArray], size_at: Callable[[FloatArray], FloatArray], tolerance: float
) -> Process:
    """Return the quickest stand-in that is close enough at inputs from `draw`, or else the process.

    A small network must err by under `tolerance` times each output's sd, once both are multiplied by `size_at` there,
    and its sd means nothing. Failing that, the process is rounded, if that error is slight beside its own.
    """
    if not process.lead.kernel.terms:
        return process
    x, others = np.split(draw(_CHECKED + _FITTED * bool(tolerance)), [_CHECKED])
    sizes, scaling = size_at(x), process.y_scaling
    exact = sizes * scaling.backward(wanted := process.mean(x))
    for network in _networks(process, others) if tolerance else ():
        if (rms(sizes * scaling.backward(network.mean(x)) - exact) <= tolerance * exact.std(axis=0)).all():
            return network
    rounded = replace(process, members=tuple(replace(each, single=True) for each in process.members))
    own = rms((scaling.forward(process.y) - process.held_out)[process.fair])
    return rounded if (rms(rounded.mean(x) - wanted) <= _SLIGHT * own).all() else process


def _networks(process: Process, sample: FloatArray) -> Iterator[Process]:
    """Yield ridge fits of the cheapest kernel, in the leading member's geometry, centred on ever more of the runs."""
    lead, x = process.lead, np.vstack([sample, process.x])  # the runs reach further into the corners
    u, standard, terms = lead.warped(x), process.mean(x), lead.kernel.terms
    joint = [term.metric for term in terms if term.metric.shape == terms[0].metric.shape]  # not one input's own
    metric = np.hstack([each / np.sqrt(len(joint) * (u @ each).var(axis=0).sum() + 1e-200) for each in joint])
    for count, spread in _NETWORKS:
        kernel = Kernel(lead.kernel.warp, 0.01, (Term("rational", 1.0, spread * metric),), 0.0)
        design = kernel.between(u, lead.warped(centres := process.x[:count]))
        ridge = len(u) * _ROUNDING**2 * np.eye(len(centres))
        weights = np.linalg.solve(design.T @ design + ridge, design.T @ standard)
        member = replace(lead, x=centres, kernel=kernel, weights=weights, single=True)
        yield replace(process, members=(member,), shares=np.ones(1))
