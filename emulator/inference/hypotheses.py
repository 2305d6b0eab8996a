"""How likely a measured spectrum is under one study, as a function of that study's inputs.

The data are the logarithms y of the real parts: y = log Z(θ) + error, and the error is normal. Its covariance adds up
the probe's gain, noise and phase error, the emulator's leave-one-out error, that of interpolation, and any smooth
discrepancy that the user allows. Inputs are handled as standard normal z, which the study's quantiles turn into θ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError
from emulator.inference.likelihood import Likelihood, emulator_covariance, smooth
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError
from emulator.study.study import Study


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That a spectrum comes from this study. `model` gives the real parts, from the lowest frequency up."""

    model: Simulator
    seed: int
    reactance: Simulator | None  # the imaginary parts, which say how much an error in phase moves the real ones

    @classmethod
    def of(cls, model: Simulator, seed: int) -> "Hypothesis":
        if not model.spectrum("real"):
            raise InputError(f"The emulator '{model.name}' has no spectrum. Train it with --study and --spectrum.")
        if not model.population.uncertain.varied:
            raise InputError(f"The study '{model.population.name}' varies no input, so there is nothing to infer.")
        imaginary = model.spectrum("imaginary")
        return cls(model.select(model.spectrum("real")), seed, model.select(imaginary) if imaginary else None)

    @property
    def study(self) -> Study:
        return self.model.population

    def log_spectra(self, z: FloatArray) -> FloatArray:
        return np.log(np.maximum(self.model.means(self._inputs(z)), 1e-300))

    def _inputs(self, z: FloatArray) -> FloatArray:
        uncertain = self.study.uncertain
        columns = uncertain.columns_at(uncertain.coupled(ndtr(z)))
        return np.column_stack([columns[name] for name in self.model.inputs])

    @cached_property
    def tangents(self) -> FloatArray:
        """X / R of each of the `starts`."""
        if self.reactance is None:
            raise InputError(
                f"An error in phase needs the imaginary parts, which '{self.model.name}' lacks. Add --phase-sd 0."
            )
        return np.asarray(self.reactance.means(self._inputs(self.starts[0])) / np.exp(self.starts[1]))

    def prior(self, count: int) -> tuple[FloatArray, FloatArray]:
        """Return evenly spread z, and their log spectra."""
        cube = qmc.Sobol(len(self.study.uncertain.varied), rng=np.random.default_rng(self.seed)).random(count)
        z = ndtri(cube.clip(1e-9, 1 - 1e-9))
        return z, self.log_spectra(z)

    @cached_property
    def starts(self) -> tuple[FloatArray, FloatArray]:
        return self.prior(4096)

    @cached_property
    def _own_error(self) -> FloatArray:
        return emulator_covariance(self.model, lambda runs: np.log((runs["predicted"] / runs["observed"]).abs()))

    def likelihood(
        self,
        at_hz: FloatArray,
        error: MeasurementError,
        discrepancy_sd: float = 0.0,
        gain_sd: float = 0.0,
        y: FloatArray | None = None,
    ) -> Likelihood:
        """Return that of log real parts y, measured at any frequencies in the band.

        The model is interpolated to the data, and not the reverse: a spectrum of five points does not hold fourteen.
        """
        known, wanted = np.log10(self.model.frequency_hz), np.log10(at_hz)
        cubic, rougher = (
            make_interp_spline(known, np.eye(len(known)), k)(wanted).T for k in ((3, 2) if len(known) > 3 else (1, 0))
        )
        between = np.mean(np.square(self.starts[1][:256] @ (cubic - rougher)), axis=0)
        tangent = np.zeros(len(wanted))
        if error.phase_sd:  # causality ties the phase to the real part's shape, so take it from the nearest shapes
            shapes = self.starts[1] @ cubic
            nearest = slice(None) if y is None else np.argpartition((shapes - y).var(axis=1), 8)[:8]
            tangent = np.sqrt(np.square(self.tangents[nearest] @ cubic).mean(axis=0))
        covariance = error.covariance(tangent) + gain_sd**2 + discrepancy_sd**2 * smooth(at_hz)
        return Likelihood(cubic, covariance + np.diag(between + 1e-10), self._own_error)
