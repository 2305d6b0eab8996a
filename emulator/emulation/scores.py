"""How far predictions are from runs that they have not seen."""

import numpy as np
import pandas as pd

from emulator.core.arrays import Z95, FloatArray, is_constant, rms

GOOD_Q2 = 0.9


def compared(output: str, observed: FloatArray, summary: FloatArray, logged: bool) -> pd.DataFrame:
    """Set runs beside their median, sd and limits. `residual` is in sds, on the scale on which errors are normal."""
    known = np.isfinite(observed) & np.isfinite(summary[:, 0])
    observed, (predicted, sd, low, high) = observed[known], summary[known].T
    miss = observed - predicted
    if logged:
        miss, sd = np.log(np.maximum(observed / predicted, 1e-300)), np.abs(np.log(high / low)) / (2 * Z95)
        miss = np.where(observed / predicted < 0, np.copysign(np.inf, observed), miss)
    residual = np.divide(miss, sd, out=np.zeros_like(miss), where=sd > 0)
    columns = {"observed": observed, "predicted": predicted, "low": low, "high": high, "residual": residual}
    return pd.DataFrame({"output": output, **columns})


def scores(comparison: pd.DataFrame) -> pd.DataFrame:
    """Sum up a comparison, an output a row."""
    rows = []
    values = comparison[["observed", "predicted", "low", "high"]].to_numpy()
    for output, members in comparison.groupby("output", sort=False).indices.items():
        observed, predicted, low, high = values[members].T
        error = predicted - observed
        q2 = 1 - (rms(error) / observed.std()) ** 2 if not is_constant(observed[:, None]) else np.nan
        coverage = np.mean((low <= observed) & (observed <= high) | (np.abs(error) <= 1e-14 * np.abs(observed)))
        note = f"poorly emulated (Q² = {q2:.2f}, below {GOOD_Q2})" if q2 < GOOD_Q2 else ""
        constant = is_constant(np.r_[observed, predicted][:, None])
        note = "constant" if constant else note
        rows.append((output, float(rms(error)), relative_rms(error, observed), q2, coverage, len(error), note))
    return pd.DataFrame(rows, columns=["output", "rmse", "relative_rmse", "q2", "coverage", "runs", "note"])


def relative_rms(errors: FloatArray, values: FloatArray) -> float:
    """Errors of an output that reaches 0 are relative to its RMS."""
    return float(rms(errors / (values if (values > 0).all() or (values < 0).all() else rms(values) or 1)))
