"""How likely a measured spectrum is under one study, as a function of that study's inputs.

The data are the logarithms y of the real parts: y = log Z(θ) + error, and the error is normal. Its covariance adds up
the probe's gain and noise, the emulator's leave-one-out error, and any smooth discrepancy that the user allows.
Inputs are handled as standard normal variables z, which the study's quantiles turn into θ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from emulator.arrays import BoolArray, FloatArray
from emulator.errors import InputError
from emulator.gp.emulator import Emulator
from emulator.measurement import MeasurementError
from emulator.studies import Study


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That a spectrum comes from this study. `model` gives the real parts, from the lowest frequency up."""

    model: Emulator
    study: Study
    seed: int = 0

    @classmethod
    def of(cls, model: Emulator, study: Study, seed: int) -> "Hypothesis":
        if not model.has_spectrum("Z"):
            raise InputError(f"The emulator '{model.name}' has no spectrum. Train it with --study and --spectrum.")
        if not study.varied:
            raise InputError(f"The study '{study.name}' varies no input, so there is nothing to infer.")
        return cls(model.select(*study.spectrum("Z")), study, seed)

    def log_spectra(self, z: FloatArray) -> FloatArray:
        columns = self.study.columns_at(ndtr(z))
        x = np.column_stack([columns[name] for name in self.model.inputs])
        return np.log(np.maximum(self.model.means(x), 1e-300))

    def prior(self, count: int) -> tuple[FloatArray, FloatArray]:
        """Return evenly spread z, and their log spectra."""
        cube = qmc.Sobol(len(self.study.varied), rng=np.random.default_rng(self.seed)).random(count)
        z = ndtri(cube.clip(1e-9, 1 - 1e-9))
        return z, self.log_spectra(z)

    @cached_property
    def starts(self) -> tuple[FloatArray, FloatArray]:
        return self.prior(4096)

    @cached_property
    def emulator_covariance(self) -> FloatArray:
        runs = self.model.leave_one_out
        by_output = [
            np.log(np.abs(rows["predicted"] / rows["observed"])) for _, rows in runs.groupby("output", sort=False)
        ]
        if len({len(errors) for errors in by_output}) > 1:  # runs failed for some outputs, so they cannot be paired
            return np.diag([np.mean(errors**2) for errors in by_output])
        errors = np.array(by_output)
        return np.asarray(errors @ errors.T / errors.shape[1])


def error_covariance(frequency_hz: FloatArray, error: MeasurementError, discrepancy_sd: float) -> FloatArray:
    """Return the covariance that every hypothesis shares. Discrepancy is correlated over half a decade."""
    decades = np.subtract.outer(np.log10(frequency_hz), np.log10(frequency_hz))
    return np.asarray(error.covariance(len(frequency_hz)) + discrepancy_sd**2 * np.exp(-((decades / 0.5) ** 2) / 2))


class Likelihood:
    """log p(y | z) = `constant` − |`residuals`|² / 2, at the frequencies that are `used`."""

    def __init__(self, hypothesis: Hypothesis, used: BoolArray, covariance: FloatArray) -> None:
        self.hypothesis, self.used = hypothesis, used
        total = (covariance + hypothesis.emulator_covariance)[np.ix_(used, used)] + 1e-10 * np.eye(used.sum())
        factor = np.linalg.cholesky(total)
        self.whitener = solve_triangular(factor, np.eye(len(factor)), lower=True).T
        self.constant = -float(np.log(np.diag(factor)).sum())

    def residuals(self, y: FloatArray, log_spectra: FloatArray) -> FloatArray:
        return np.asarray((y - log_spectra)[..., self.used] @ self.whitener)
