"""What is observed of one piece of tissue: the mean logarithm of its spectra, at the frequencies that they have."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc

from emulator.core.arrays import BoolArray, ComplexArray, FloatArray
from emulator.spectra.measurement import MeasurementError

FEWEST_FREQUENCIES = 3
_MOSTLY = 0.8  # of the real parts, that must have an imaginary one for the others to be given up


@dataclass(frozen=True, eq=False)
class Reading:
    """`logs` is placements × frequencies, with NaN for a gap: log Z if `polar`, and else the real part's logarithm."""

    slots: BoolArray  # which of the model's frequencies those stand for
    at_hz: FloatArray
    logs: ComplexArray | FloatArray
    polar: bool

    @classmethod
    def of(cls, at_hz: FloatArray, real: FloatArray, imaginary: FloatArray) -> Self:
        """Take placements × the model's frequencies, whose real parts are positive or NaN."""
        both = np.isfinite(real + imaginary)
        polar = bool(both.sum() >= _MOSTLY * np.isfinite(real).sum() and both.any(axis=0).sum() >= FEWEST_FREQUENCIES)
        known = both if polar else np.isfinite(real)
        slots = np.asarray(known.any(axis=0))
        logs = np.where(known, np.log(np.where(known, real + 1j * np.nan_to_num(imaginary) * polar, 1)), np.nan)
        return cls(
            slots, np.exp(np.nanmean(np.log(np.where(known, at_hz, np.nan))[:, slots], axis=0)), logs[:, slots], polar
        )

    @cached_property
    def y(self) -> FloatArray:
        """The mean over placements: the logarithms of the sizes and then, if polar, the phases."""
        mean = np.nanmean(self.logs, axis=0)
        return np.concatenate([mean.real, mean.imag][: 1 + self.polar])

    @property
    def gain(self) -> FloatArray:
        """What a log gain of 1 adds to y."""
        return np.repeat([1.0, 0.0][: 1 + self.polar], len(self.at_hz))

    def impedance(self, y: FloatArray) -> ComplexArray:
        """Return the Z that a y stands for. Without a phase, its imaginary part is NaN."""
        if self.polar:
            return np.asarray(np.exp(y[: len(self.at_hz)] + 1j * y[len(self.at_hz) :]))
        z = np.exp(y).astype(complex)
        z.imag = np.nan
        return z

    def covariance(self, error: MeasurementError, tangent: FloatArray) -> FloatArray:
        """Return that of y's error. Means at two frequencies share the gains of the placements that have both."""
        shares = np.isfinite(self.logs) / np.isfinite(self.logs).sum(axis=0)
        overlap = shares.T @ shares
        if not self.polar:
            return np.asarray(error.covariance(tangent) * overlap)
        return block_diag(
            error.covariance(0 * tangent) * overlap, np.diag((error.phase_sd or 0) ** 2 * np.diag(overlap))
        )

    def agreement(self, error: MeasurementError) -> float:
        """Return the p-value of the placements' scatter, if they are of one tissue and differ only by this error."""
        logs = self.logs[:, np.isfinite(self.logs).all(axis=0)]
        if len(logs) < 2 or not logs.size:
            return 1.0
        misses = logs - logs.mean(axis=0)
        covariance = error.covariance(np.full(logs.shape[1], 0.0 if self.polar else 1.0)) + 1e-10 * np.eye(
            logs.shape[1]
        )
        squares = np.sum(misses.real @ np.linalg.inv(covariance) * misses.real)
        squares += np.square(misses.imag).sum() / ((error.phase_sd or 0) ** 2 + 1e-10)
        return float(chdtrc((len(logs) - 1) * logs.shape[1] * (1 + self.polar), squares))
