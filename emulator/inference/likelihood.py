"""The one likelihood: observed = model × mapping + error, where the error is normal.

Its covariance adds up the measurement's error, the model's discrepancy from reality, and the emulator's own error.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from emulator.core.arrays import FloatArray
from emulator.core.threads import by_blocks
from emulator.simulation.simulator import Simulator

MISFIT_P = 1e-3  # the posterior predictive p-value below which a model is taken not to explain the data


class Likelihood:
    """log p(y | values) = `constant` − |`residuals`|² / 2, for a model's outputs `values`.

    `mapping` is outputs × observations, and picks or interpolates. `covariance` is that of all the errors but the
    emulator's, and `emulator` is that of its outputs' errors at a typical input.
    """

    def __init__(self, mapping: FloatArray, covariance: FloatArray, emulator: FloatArray) -> None:
        self.mapping, self.covariance, self.emulator = mapping, covariance, emulator
        factor = np.linalg.cholesky(covariance + mapping.T @ emulator @ mapping)
        self.whitener = solve_triangular(factor, np.eye(len(factor)), lower=True).T
        self.constant = -float(np.log(np.diag(factor)).sum())

    def residuals(self, y: FloatArray, values: FloatArray) -> FloatArray:
        """Return them whitened: independent and standard normal, if these values are the true ones."""
        return np.asarray((y - values @ self.mapping) @ self.whitener)

    def misfit(self, y: FloatArray, values: FloatArray, sds: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
        """Return χ², and minus the log likelihood apart from `constant`. `sds` are the emulator's at each row."""
        if sds is None:
            squares = np.square(self.residuals(y, values)).sum(axis=1)
            return squares, squares / 2
        typical, count = np.sqrt(np.diag(self.emulator)) + 1e-300, len(y)

        def block(rows: FloatArray) -> FloatArray:
            misses, scales = rows[:, :count], rows[:, count:]
            loadings = scales[:, :, None] * self.mapping
            # The last row of the factor of [[Σ, r], [rᵀ, ∞]] is the whitened r.
            bordered = np.full((len(rows), count + 1, count + 1), 1e300)
            bordered[:, :-1, :-1] = self.covariance + loadings.mT @ self.emulator @ loadings
            bordered[:, -1, :-1] = bordered[:, :-1, -1] = misses
            factor = np.linalg.cholesky(bordered)
            widths = np.log(np.diagonal(factor, axis1=1, axis2=2)[:, :-1]).sum(axis=1)
            return np.column_stack([np.square(factor[:, -1, :-1]).sum(axis=1), widths])

        rows = np.hstack([y - values @ self.mapping, (sds / typical).clip(1e-3, 1e4)])
        known = np.isfinite(rows).all(axis=1)
        squares, widths = by_blocks(block, np.where(known[:, None], rows.clip(-1e100, 1e100), 1), 2**22 // count**2).T
        squares = np.where(known, squares, np.nan)
        return squares, squares / 2 + widths + self.constant


def held_out(model: Simulator) -> tuple[list[FloatArray], list[FloatArray]]:
    """Return each output's values in the runs, and as predicted without them. An exact simulator has one, exact run."""
    if (runs := model.leave_one_out).empty:
        return ([np.ones(1)] * len(model.outputs),) * 2
    by_output = [rows for _, rows in runs.groupby("output", sort=False)]
    return [rows["observed"].to_numpy() for rows in by_output], [rows["predicted"].to_numpy() for rows in by_output]


def error_covariance(errors: Sequence[FloatArray]) -> FloatArray:
    """Return that of an emulator's outputs, from each one's errors in the runs that were held out.

    Correlations from n runs of k outputs are shrunk by n / (n + k), or some combination would seem to have no error.
    An output that some runs lack cannot be paired with the others, and counts as independent.
    """
    count = max(map(len, errors))
    paired = np.array([each if len(each) == count else np.zeros(count) for each in errors])
    covariance = paired @ paired.T / (count + len(paired))
    np.fill_diagonal(covariance, [np.mean(each**2) for each in errors])
    return np.asarray(covariance)


def smooth(frequency_hz: FloatArray) -> FloatArray:
    """Return the correlation of a model's discrepancy between frequencies, which fades over half a decade."""
    decades = np.log10(frequency_hz)
    return np.asarray(np.exp(-((np.subtract.outer(decades, decades) / 0.5) ** 2) / 2))
