"""From runs to a process: search for candidates, average a few, and size the error on runs that they have not seen."""

from contextlib import suppress

import numpy as np

from emulator.core.arrays import BoolArray, FloatArray, is_constant
from emulator.core.threads import one_blas_thread
from emulator.gp.averaging import chosen
from emulator.gp.candidates import MANY, Candidate, on_every_run, quick_search, search
from emulator.gp.intervals import ENOUGH, error_scale
from emulator.gp.kernel import Kernel
from emulator.gp.member import Member
from emulator.gp.process import ErrorScale, Process, blended
from emulator.gp.scaling import Scaling

_REFITS, _QUICK_REFITS = (10, 4), (5, 1)  # the folds, and the steps of Newton's method in each


def fit_process(
    x: FloatArray,
    y: FloatArray,
    loggable: BoolArray,
    fair: BoolArray,
    seed: int,
    *,
    signed: bool = False,
    quick: bool = False,
) -> Process:
    """Return a process for finite runs, or raise ValueError if none can be fitted.

    `loggable` marks the inputs whose whole range is positive, and `fair` the runs that are a fair sample. Outputs that
    are `signed` can never cross 0, and so are always taken in logarithms.
    """
    order = np.random.default_rng(seed).permutation(len(x))  # so that the first few, and each fold, are a fair sample
    x, y, fair = x[order], y[order], fair[order] | (fair.sum() < ENOUGH)
    if is_constant(y).all():
        return _constant(x, y, fair)
    with one_blas_thread():
        candidates, shares = chosen((quick_search if quick else search)(x, y, loggable, signed), y[:MANY])
        candidates = [on_every_run(each, x, y, signed, quick) for each in candidates]
        held_out = [_held_out(each, x, y, *(_QUICK_REFITS if quick else _REFITS)) for each in candidates]
        lead, blend = candidates[0], blended([each.y_scaling for each in candidates], held_out, shares, y)
        standard = lead.x_scaling.forward(x), lead.y_scaling.forward(y)
        error, sd = error_scale(*standard, blend, lead.held_out_sd, fair, len(lead.parameters.vector))
    members = tuple(
        Member(x=x, x_scaling=c.x_scaling, y_scaling=c.y_scaling, kernel=c.parameters.kernel(), weights=c.weights)
        for c in candidates
    )
    return Process(
        x=x, y=y, fair=fair, members=members, shares=shares, held_out=blend.mean, held_out_sd=sd, error=error
    )


def _held_out(candidate: Candidate, x: FloatArray, y: FloatArray, folds: int, steps: int) -> FloatArray:
    """Predict each run from all the others, with hyperparameters refitted without its fold.

    Plain leave-one-out keeps hyperparameters that have seen the run, and its errors come out too small. With many runs
    for each hyperparameter that no longer matters.
    """
    mean = candidate.held_out.copy()
    for fold in range(min(folds, len(x)) if len(x) <= MANY else 0):
        held = np.arange(len(x)) % folds == fold
        with suppress(np.linalg.LinAlgError):
            mean[held] = candidate.fitted(x, y, ~held, steps).held_out[held]
    return mean


def _constant(x: FloatArray, y: FloatArray, fair: BoolArray) -> Process:
    zeros, inputs = np.zeros_like(y), x.shape[1]
    flat, kernel = Scaling(zeros[0], y[0], zeros[0]), Kernel(np.zeros(inputs), 0.0, (), 1.0)
    return Process(
        x=x,
        y=y,
        fair=fair,
        members=(Member(x=x, x_scaling=Scaling.of(x, False), y_scaling=flat, kernel=kernel, weights=zeros),),
        shares=np.ones(1),
        held_out=zeros,
        held_out_sd=1 + zeros[:, :1],
        error=ErrorScale(zeros[0], zeros[0], np.zeros(inputs + 1)),
    )
