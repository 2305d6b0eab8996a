"""Choosing a process's transforms and kernel by leave-one-out error, and calibrating its intervals."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.special import ndtri, stdtrit

from emulator.core.arrays import BoolArray, FloatArray, is_constant
from emulator.core.threads import one_blas_thread
from emulator.gp.fitting import Hyperparameters, Structure, fit
from emulator.gp.kernel import Kernel, Shape
from emulator.gp.process import Process
from emulator.gp.scaling import Scaling

_FEW, _MANY, _MOST = 200, 500, 2000  # the runs on which transforms, structure and final values are chosen
_FOLDS = 10
_ENOUGH = 40  # runs, to find the tail of the errors by counting

# Hyperparameters flatter the runs that they were fitted to. Without a penalty like Akaike's, rich kernels fit noise.
_OPTIMISM = 1.6
# In the logarithm of the error. At a steep step, likelihood alone favours warped kernels that predict many times
# worse, as their leave-one-out error shows. The limit is what matters: 0 predicts about as well.
_NEAR = 0.3
# Held-out runs still helped to choose the kernel. With two or three runs a hyperparameter, 95% intervals hold about
# 85% of new runs unless they are widened.
_WIDENING = 1.5
# Student's degrees of freedom a run. An sd from few errors is uncertain, and more so if their tails are heavy.
_FREEDOM = 0.5
_LEVELS = np.linspace(0.88, 0.99, 12)  # either side of 95%, as one quantile alone is noisy
# A counted factor is uncertain by a tenth or so. Leaning towards the process's own sd steadies the coverage where
# that sd is about right, and the limits bound the bias where it is not.
_SHRINKAGE, _SHRINKAGE_LIMITS = 0.3, (0.9, 1.1)


@dataclass(frozen=True, eq=False)
class _Candidate:
    x: FloatArray
    y: FloatArray
    x_scaling: Scaling
    y_scaling: Scaling
    parameters: Hyperparameters

    def fitted(self, rows: slice | BoolArray = slice(None), steps: int = 200) -> "_Candidate":
        t, y = self.x_scaling.forward(self.x[rows]), self.y_scaling.forward(self.y[rows])
        return replace(self, parameters=fit(self.parameters, t, y, steps))

    def extended(self, structure: Structure) -> "_Candidate":
        return replace(self, parameters=self.parameters.extended(structure))

    def shaped(self, shape: Shape) -> "_Candidate":
        return replace(self, parameters=replace(self.parameters, shape=shape))

    @cached_property
    def _factor(self) -> FloatArray:
        kernel = self.parameters.kernel()
        return cholesky(kernel.within(kernel.warped(self.x_scaling.forward(self.x))), lower=True)

    @cached_property
    def posterior(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The weights, and each run's mean and sd given the others (Rasmussen and Williams, 2006, eq. 5.12)."""
        y = self.y_scaling.forward(self.y)
        weights = cho_solve((self._factor, True), y)
        precision = np.square(lapack.dtrtri(self._factor, lower=1)[0]).sum(axis=0)[:, None]
        return weights, y - weights / precision, precision**-0.5

    @property
    def _optimism(self) -> float:
        """How much fitting the hyperparameters to these same runs flatters a logarithm of the error."""
        return _OPTIMISM * len(self.parameters.vector) / len(self.x)

    @cached_property
    def error(self) -> float:
        """The logarithm of the leave-one-out error in the outputs' own units, between its RMS and its mean size."""
        miss = np.abs(self.y_scaling.backward(self.posterior[1]) - self.y).clip(1e-100, 1e100)
        return float(np.log(np.sqrt(np.mean(miss**2, axis=0)) * miss.mean(axis=0)).mean() / 2 + self._optimism)

    @cached_property
    def surprise(self) -> float:
        """Minus the log likelihood of a run, in the outputs' own units, up to a constant."""
        stretch = np.where(self.y_scaling.sign, np.abs(self.y), 1) * np.maximum(self.y_scaling.spread, 1e-100)
        misfit = np.mean(self.posterior[0] * self.y_scaling.forward(self.y)) / 2
        return float(np.log(np.diag(self._factor)).mean() + misfit + np.log(stretch).mean() + self._optimism)


_ERROR, _SURPRISE = attrgetter("error"), attrgetter("surprise")


def fit_process(
    x: FloatArray, y: FloatArray, loggable: BoolArray, fair: BoolArray, seed: int, signed: bool = False
) -> Process:
    """Return the best process for finite runs, or raise ValueError if none can be fitted.

    `loggable` marks the inputs whose whole range is positive, and `fair` the runs that are a fair sample. Outputs that
    are `signed` can never cross 0, and so are always taken in logarithms.
    """
    order = np.random.default_rng(seed).permutation(len(x))  # so that the first few, and each fold, are a fair sample
    x, y, fair = x[order], y[order], fair[order] | (fair.sum() < _ENOUGH)
    if is_constant(y).all():
        flat, nothing = Scaling(0 * y[0], y[0], 0 * y[0]), np.zeros_like(y)
        return Process(
            x=x, y=y, fair=fair, x_scaling=Scaling.of(x, False), y_scaling=flat,
            kernel=Kernel(np.zeros(x.shape[1]), 0.0, (), 1.0),
            weights=nothing, held_out=nothing, held_out_sd=1 + nothing[:, :1], inflation=nothing[0],
        )  # fmt: skip
    with one_blas_thread():
        best = replace(_choose(x, y, loggable, signed), x=x, y=y)
        if len(x) > _MANY:
            best = min([best, *_fit_each([best], steps=25)], key=_SURPRISE)
            if signed and "mixing 0" not in best.parameters.blocks and x.shape[1] * (x.shape[1] + 2) <= len(x):
                # A rotation of many inputs has too many hyperparameters to win on a few runs, but may on all of them.
                best = min([best, *_fit_each([best.extended("rotated")], steps=60)], key=_SURPRISE)
        held_out, sd = _held_out(best), best.posterior[2]
    inflation = _inflation((np.abs(best.y_scaling.forward(y) - held_out) / sd)[fair])
    inflation *= 1 + _WIDENING * min(1, len(best.parameters.vector) / len(x)) ** 2
    return Process(
        x=x, y=y, fair=fair, x_scaling=best.x_scaling, y_scaling=best.y_scaling,
        kernel=best.parameters.kernel(), weights=best.posterior[0],
        held_out=held_out, held_out_sd=sd, inflation=inflation,
    )  # fmt: skip


def _choose(x: FloatArray, y: FloatArray, loggable: BoolArray, signed: bool = False) -> _Candidate:
    """Of the candidates whose leave-one-out error is near the least, return the most likely.

    One run in a corner can decide that error, so small differences in it say less than the likelihood does.
    """
    x_scalings = [Scaling.of(x, loggable & logged) for logged in ([False, True] if loggable.any() else [False])]
    y_scalings = [Scaling.of(y, logged) for logged in ([False, True] if Scaling.of(y, True).sign.any() else [False])]
    y_scalings = y_scalings[-1:] if signed else y_scalings
    start = Hyperparameters.start(x.shape[1], "rational")
    plain = _fit_each(_Candidate(x[:_FEW], y[:_FEW], xs, ys, start) for xs in x_scalings for ys in y_scalings)
    roots = dict.fromkeys([min(plain, key=_SURPRISE), min(plain, key=_ERROR)])
    candidates = [candidate for root in roots for candidate in _climb(root, x[:_MANY], y[:_MANY])]
    least = min(map(_ERROR, candidates))
    return min((candidate for candidate in candidates if candidate.error <= least + _NEAR), key=_SURPRISE)


def _climb(root: _Candidate, x: FloatArray, y: FloatArray) -> list[_Candidate]:
    """Fit ever richer kernels, each starting from the most likely one so far."""
    d, tried = x.shape[1], [root]

    def attempt(*starts: _Candidate) -> _Candidate:
        tried.extend(_fit_each(starts))
        return min(tried, key=_SURPRISE)

    rough = replace(root, parameters=Hyperparameters.start(d, "rational", rate=0.3, noise=-3))
    best = attempt(rough, root.extended("warped"))
    best = attempt(*(best.shaped(shape) for shape in ("rbf", "matern52", "matern32")))
    if len(x) > len(root.x):
        tried = _fit_each(replace(c, x=x, y=y) for c in dict.fromkeys([best, min(tried, key=_ERROR)]))
    simple = best = attempt()
    if d > 1 and d * (d + 2) <= len(x):
        afresh = replace(simple, parameters=Hyperparameters.start(d, "rational").extended("rotated"))
        attempt(simple.extended("rotated"), afresh)
        best = attempt(tried[-1].extended("warped"))
    if 1 < d <= min(20, len(x) / 6):
        best = attempt(simple.extended("additive"))
    if len(best.parameters.inputs) == 1 and 3 * len(best.parameters.vector) <= len(x):
        best = attempt(best.extended("two-scale"))
    if best is not simple:
        attempt(*(best.shaped(shape) for shape in ("rbf", "rational") if shape != best.parameters.shape))
    return tried


def _fit_each(starts: Iterable[_Candidate], steps: int = 200) -> list[_Candidate]:
    """Fit each start, passing over any whose matrix cannot be factorised."""
    fitted = []
    for start in starts:
        with suppress(np.linalg.LinAlgError):
            candidate = start.fitted(slice(_MOST), steps)
            if np.isfinite(candidate.error + candidate.surprise):
                fitted.append(candidate)
    return fitted


def _held_out(best: _Candidate) -> FloatArray:
    """Predict each run from all the others, with hyperparameters refitted without its fold.

    Plain leave-one-out keeps hyperparameters that have seen the run, and its errors come out too small. With many runs
    for each hyperparameter that no longer matters.
    """
    mean = best.posterior[1].copy()
    for fold in range(min(_FOLDS, len(mean)) if len(mean) <= _MANY else 0):
        held = np.arange(len(mean)) % _FOLDS == fold
        with suppress(np.linalg.LinAlgError):
            mean[held] = best.fitted(~held, steps=80).posterior[1][held]
    return mean


def _inflation(z: FloatArray) -> FloatArray:
    """Return the factor on the sd that puts 95% of new errors within 1.96 sd, from the sizes of held-out ones."""
    runs = len(z)
    if runs < _ENOUGH:
        return np.asarray(np.sqrt(np.mean(z**2, axis=0)) * stdtrit(_FREEDOM * runs, 0.975) / 1.96)
    if runs > _MANY:  # the quantile itself is then known to a few per cent
        return np.asarray(np.quantile(z, 0.95, axis=0) / 1.96)
    factor = np.mean(np.quantile(z, _LEVELS, axis=0) / ndtri(0.5 + _LEVELS[:, None] / 2), axis=0)
    return np.asarray(factor * np.clip(np.maximum(factor, 1e-9) ** -_SHRINKAGE, *_SHRINKAGE_LIMITS))
