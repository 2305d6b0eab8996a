"""That a spectrum comes from one study: a large sample of the study's spectra, and the likelihood of a reading.

A reading is y = log Z(θ) + error. The error's covariance adds up the probe's gain, noise and phase error, the
emulator's leave-one-out error, that of interpolation, and any smooth discrepancy that the user allows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import block_diag
from scipy.special import ndtr
from scipy.stats import qmc

from emulator.core.arrays import FloatArray, IntArray, SingleArray, rms
from emulator.core.errors import InputError
from emulator.inference.likelihood import Likelihood, error_covariance, held_out, smooth
from emulator.inference.readings import Reading
from emulator.simulation.simulator import Simulator
from emulator.spectra.descriptors import log_polar
from emulator.spectra.measurement import MeasurementError
from emulator.study.inputs import normal_scores
from emulator.study.study import Study

_SAMPLE = 2**15  # from half as many to four times as many, the calibration is the same
_DISTINCT = 0.1  # sds of the error
_MOST_GRIDS = 16  # of frequencies, whose interpolations are kept


@dataclass(frozen=True, eq=False)
class View:
    """The sample's spectra in one form, and the covariance of the emulator's error in that form."""

    values: FloatArray
    own_error: FloatArray

    @cached_property
    def _principal(self) -> tuple[FloatArray, FloatArray, SingleArray]:
        """The mean, the principal axes as rows one sd long, and a row of ones above the coordinates along them."""
        centre = self.values.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(self.values, rowvar=False)))
        sds, axes = np.sqrt(variances[::-1, None].clip(1e-16)), axes.T[::-1]
        coordinates = np.vstack([np.ones(len(self.values)), axes / sds @ (self.values - centre).T])
        return centre, axes * sds, coordinates.astype(np.float32)

    def nearest(self, whitener: FloatArray, target: FloatArray, count: int) -> IntArray:
        """Return the rows whose whitened values lie nearest to a target.

        To choose them, single precision is enough, and so are the few principal axes that stand clear of the error.
        """
        centre, axes, coordinates = self._principal
        whitened = axes @ whitener
        kept = 1 + np.flatnonzero(np.linalg.norm(whitened, axis=1) > _DISTINCT).max(initial=0)
        basis, triangle = np.linalg.qr(whitened[:kept].T)
        misses = np.c_[(centre @ whitener - target) @ basis, triangle].astype(np.float32) @ coordinates[: 1 + kept]
        return np.asarray(np.einsum("ij,ij->j", misses, misses).argpartition(count)[:count])


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`z` are the sample's inputs as normal scores. `polar` has log |Z| and then the phase, if the model has both."""

    model: Simulator
    z: FloatArray
    real: View
    polar: View | None

    @classmethod
    def of(cls, model: Simulator, seed: int, tolerance: float = 0.0) -> Self:
        if not (real := model.spectrum("real")):
            raise InputError(f"The emulator '{model.name}' has no spectrum. Train it with --study and --spectrum.")
        uncertain = model.population.uncertain
        if not uncertain.varied:
            raise InputError(f"The study '{model.population.name}' varies no input, so there is nothing to infer.")
        model = model.thinned_spectrum(tolerance=tolerance)
        z = normal_scores(
            uncertain.coupled(qmc.Sobol(len(uncertain.varied), rng=np.random.default_rng(seed)).random(_SAMPLE))
        )
        values, count = _parts(model, z), len(real)
        observed, predicted = held_out(model)
        errors = [np.log(np.abs(p / o)) for o, p in zip(observed[:count], predicted[:count], strict=True)]
        views = [View(_logs(values[:, :count]), error_covariance(errors)), None]
        if values.shape[1] > count:
            misses = errors * 2  # unless the runs of the two parts can be paired
            if len({len(each) for each in observed}) == 1:
                misses = list((log_polar(np.transpose(predicted)) - log_polar(np.transpose(observed))).T)
            views[1] = View(log_polar(values), error_covariance(misses))
        return cls(model, z, *views)  # type: ignore[arg-type]

    @property
    def study(self) -> Study:
        return self.model.population

    def values(self, z: FloatArray, reading: Reading) -> FloatArray:
        """Return the spectra at other inputs, in the reading's form."""
        if reading.polar:
            return log_polar(_parts(self.model, z))
        return _logs(_parts(self._real_parts, z))

    @cached_property
    def prior_root(self) -> FloatArray:
        return np.asarray(np.linalg.cholesky(self.study.uncertain.latent_correlation))

    @cached_property
    def _real_parts(self) -> Simulator:
        return self.model.select(self.model.spectrum("real"))

    def view(self, reading: Reading) -> View:
        return self.polar if reading.polar and self.polar else self.real

    def likelihood(
        self, reading: Reading, error: MeasurementError, discrepancy_sd: float = 0.0, gain_sd: float = 0.0
    ) -> Likelihood:
        """The model is interpolated to the data, and not the reverse: five points do not hold fourteen."""
        at, parts = self._at(reading), 1 + reading.polar
        tangent = np.zeros(len(reading.at_hz))
        if error.phase_sd and not reading.polar:
            if self.polar is None:
                raise InputError(
                    f"An error in phase needs the imaginary parts, which '{self.study.name}' lacks. Add --phase-sd 0."
                )
            tangent = at.tangent(reading.y)
        covariance = reading.covariance(error, tangent) + gain_sd**2 * np.outer(reading.gain, reading.gain)
        if discrepancy_sd:
            covariance += discrepancy_sd**2 * _for_each(smooth(reading.at_hz), parts)
        return Likelihood(at.mapping, covariance + np.diag(at.error + 1e-10), at.view.own_error)

    def _at(self, reading: Reading) -> _Interpolation:
        key = tuple(reading.at_hz), reading.polar
        found = self._interpolations.get(key) or _Interpolation(self, reading)
        if len(self._interpolations) < _MOST_GRIDS:
            self._interpolations[key] = found
        return found

    @cached_property
    def _interpolations(self) -> dict[object, _Interpolation]:
        return {}


class _Interpolation:
    """A cubic spline in log frequency, from the model's frequencies to a reading's. A rougher one shows its `error`."""

    def __init__(self, hypothesis: Hypothesis, reading: Reading) -> None:
        self.view, self._polar = hypothesis.view(reading), hypothesis.polar
        known = np.log(hypothesis.model.frequency_hz)
        self._cubic, rougher = (
            make_interp_spline(known, np.eye(len(known)), degree)(np.log(reading.at_hz)).T
            for degree in ((3, 2) if len(known) > 3 else (1, 0))
        )
        self.mapping, gap = (_for_each(each, 1 + reading.polar) for each in (self._cubic, self._cubic - rougher))
        self.error: FloatArray = np.mean(np.square(self.view.values[:256] @ gap), axis=0)

    def tangent(self, y: FloatArray) -> FloatArray:
        """Return |X / R| for some log real parts. Causality ties it to their shape, so the nearest shapes tell it."""
        assert self._polar
        shapes, squares = self._shapes
        nearest = np.argpartition(squares - 2 * (shapes @ y), 8)[:8]
        return rms(np.tan(self._polar.values[nearest, len(self._cubic) :] @ self._cubic))

    @cached_property
    def _shapes(self) -> tuple[FloatArray, FloatArray]:
        shapes = self.view.values[:2048] @ (self._cubic - self._cubic.mean(axis=1, keepdims=True))
        return shapes, np.vecdot(shapes, shapes)


def _for_each(matrix: FloatArray, parts: int) -> FloatArray:
    return matrix if parts == 1 else np.asarray(block_diag(*[matrix] * parts))


def _parts(model: Simulator, z: FloatArray) -> FloatArray:
    columns = model.population.uncertain.columns_at(ndtr(z))
    return model.means(np.column_stack([columns[name] for name in model.inputs]))


def _logs(real: FloatArray) -> FloatArray:
    return np.log(np.maximum(real, 1e-300))
