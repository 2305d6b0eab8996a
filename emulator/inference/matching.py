"""Observations against a model: the posterior, the inputs that are not ruled out, and the outputs at fault."""

from functools import cached_property

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, ndtri

from emulator.core.arrays import BoolArray, FloatArray, rms
from emulator.core.errors import InputError
from emulator.core.progress import Progress, quietly
from emulator.inference.forward import Forward
from emulator.inference.likelihood import MISFIT_P, Likelihood
from emulator.inference.prior import Prior
from emulator.inference.tempering import Sample, Score, annealed, bounded, temper

# An emulator's sd, as a share of an observation's, below which it adds 4% to the variance at most. Its typical value
# then serves everywhere, which spares the larger part of a prediction's cost.
_SLIGHT = 0.2
_STEADY = 0.4  # the variance of the log weights, which leaves two thirds of the effective size
_IGNORANT = 4  # times its typical sd, past which an emulator is guessing
_FREEDOM = 2  # Student's, in the search for outputs at fault: tails this heavy let one go, to fit the others


class Match:
    def __init__(
        self, forward: Forward, likelihood: Likelihood, y: FloatArray, seed: int, progress: Progress = quietly
    ) -> None:
        self.forward, self.likelihood, self.y, self._seed, self._progress = forward, likelihood, y, seed, progress
        self.measurement_sd = np.sqrt(np.diag(likelihood.covariance))  # with the discrepancy
        self._typical_sd = np.sqrt(np.diag(likelihood.emulator))
        self.prior = Prior(forward.uncertain)
        inputs = self.prior.inputs(self.prior.points(2048, self._rng(0)))
        self._survey = forward(inputs, sds=True)
        self.prior_values, own = (np.asarray(each)[:, forward.mapping.argmax(axis=0)] for each in self._survey)
        if not np.isfinite(self.prior_values).all(axis=1).any():
            raise InputError("The model gives no value for the observed outputs at any input that was tried.")
        self._largest_sd = np.nan_to_num(own).max(axis=0)
        self._local = bool((self._largest_sd > _SLIGHT * self.measurement_sd).any())
        # Three sds hold 95% of any one-humped error (Pukelsheim). The worst of many normal ones needs more.
        self.cutoff = max(3.0, float(ndtri(1 - 0.025 / len(y))))

    def _outputs(self, inputs: FloatArray, local: bool, capped: bool) -> tuple[FloatArray, FloatArray | None]:
        values, sds = self.forward(inputs, local)
        return values, np.minimum(sds, _IGNORANT * self._typical_sd) if capped and sds is not None else sds

    def predicted(self, inputs: FloatArray, local: bool, capped: bool = False) -> tuple[FloatArray, FloatArray]:
        """Return the model's value of each observation and its own sd: there if `local`, or else a typical one."""
        (values, sds), picked = self._outputs(inputs, local, capped), self.forward.mapping.argmax(axis=0)
        return values[:, picked], (np.broadcast_to(self._typical_sd, values.shape) if sds is None else sds)[:, picked]

    def implausibility(self, inputs: FloatArray, capped: bool = False) -> FloatArray:
        """Return |observed − model| / sd, with every error in the sd, inputs × observations."""
        values, own = self.predicted(inputs, self._local, capped)
        return np.asarray(np.fmin(np.abs(self.y - values) / np.hypot(self.measurement_sd, own), 1e100))

    def _misfit(self, inputs: FloatArray, capped: bool) -> tuple[FloatArray, FloatArray]:
        return self.likelihood.misfit(self.y, *self._outputs(inputs, self._local, capped))

    def _sample(self, score: Score, rough: bool = False) -> Sample:
        worst = float(chdtri(len(self.y), 1e-9) / 2 + np.log(_IGNORANT) * len(self.y))  # far past any fit
        return temper(score, self.prior, annealed, self._rng(1), worst, self._progress, rough=rough)

    @cached_property
    def posterior(self) -> Sample:
        """Where the emulator's sd changes little, one value serves the sampler, and weights then put that right."""
        if steady := self._local and self._steady():

            def score(inputs: FloatArray) -> FloatArray:
                return steady.misfit(self.y, self.forward(inputs)[0])[1]

            if (sample := self._sample(score)).reached:
                exact = sample.reweighted(score(sample.inputs) - self._misfit(sample.inputs, False)[1], self._rng(4))
                if exact.effective_size > sample.effective_size / 2:
                    return exact
        return self._sample(lambda inputs: self._misfit(inputs, capped=False)[1])

    def _steady(self) -> Likelihood | None:
        """Return the likelihood with the emulator's usual sd among the inputs that fit best, if that is near enough."""
        (values, sds), mapping = self._survey, self.forward.mapping
        assert sds is not None
        near = sds[self.likelihood.misfit(self.y, values)[0].argsort()[:64]]
        usual = rms(near)
        changes = np.log(np.hypot(self.measurement_sd, near @ mapping) / np.hypot(self.measurement_sd, usual @ mapping))
        if not 2 * np.square(changes).sum(axis=1).mean() < _STEADY:
            return None
        scales = usual / (self._typical_sd + 1e-300)
        return Likelihood(mapping, self.likelihood.covariance, np.outer(scales, scales) * self.likelihood.emulator)

    @cached_property
    def p_value(self) -> float:
        """The posterior predictive p-value of χ², or that of the worst observation, if that is less.

        Far from its runs an emulator is so unsure that anything would fit, so here its sd is capped.
        """

        def of(sample: Sample, capped: bool) -> float:
            if not sample.reached:
                return 0.0
            inputs = sample.inputs[:1024]
            alone = 2 * ndtr(-self.implausibility(inputs, capped)).mean(axis=0).min() * len(self.y)
            return float(min(chdtrc(len(self.y), self._misfit(inputs, capped)[0]).mean(), alone))

        p_value = of(self.posterior, capped=True)
        if p_value < MISFIT_P <= of(self.posterior, capped=False):  # a better known input may still fit
            return of(self._sample(lambda inputs: self._misfit(inputs, capped=True)[1], rough=True), capped=True)
        return p_value

    @property
    def fits(self) -> bool:
        return self.p_value >= MISFIT_P

    @cached_property
    def not_ruled_out(self) -> Sample:
        """The prior, cut to where no observation is implausible. Its evidence is the share that is left."""
        widest = np.hypot(self.measurement_sd, 2 * self._largest_sd)

        def score(inputs: FloatArray) -> FloatArray:
            """The emulator's sd is most of the cost, so it is found only where it could decide."""
            if not self._local:
                return np.asarray(self.implausibility(inputs).max(axis=1) / self.cutoff)
            misses = np.fmin(np.abs(self.y - self.predicted(inputs, False)[0]), 1e100) / self.cutoff
            scores = (misses / np.maximum(self.measurement_sd, 1e-100)).max(axis=1)
            if (open_ := (scores > 1) & (misses <= widest).all(axis=1)).any():
                scores[open_] = self.implausibility(inputs[open_]).max(axis=1) / self.cutoff
            return np.asarray(scores)

        return temper(score, self.prior, bounded, self._rng(2), 1, self._progress, rough=True)

    @cached_property
    def nearest(self) -> FloatArray:
        """Inputs that explain all the observations that can be explained."""
        if self.fits:
            return self.posterior.inputs

        def score(inputs: FloatArray) -> FloatArray:
            values, own = self.predicted(inputs, self._local, capped=True)
            variances = self.measurement_sd**2 + own**2
            squares = np.square((self.y - values).clip(-1e100, 1e100)) / variances
            return np.asarray(((_FREEDOM + 1) * np.log1p(squares / _FREEDOM) + np.log(variances)).sum(axis=1) / 2)

        return temper(score, self.prior, annealed, self._rng(3), progress=self._progress, rough=True).inputs

    @cached_property
    def at_fault(self) -> BoolArray:
        """Mark those that the nearest inputs often miss. Two that conflict are each missed by some."""
        if self.fits:
            return np.zeros(len(self.y), bool)
        sizes = self.implausibility(self.nearest, capped=True)
        missed = (sizes > self.cutoff).mean(axis=0) > 0.2
        return np.asarray(missed if missed.any() else sizes.mean(axis=0) >= 0.8 * sizes.mean(axis=0).max())

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])
