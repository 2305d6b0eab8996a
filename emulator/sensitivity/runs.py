"""Rank correlations straight from a table of runs, with no emulator."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr

from emulator.core.arrays import Z95
from emulator.core.errors import InputError, caution, listed
from emulator.sensitivity.estimators import rank_correlations
from emulator.sensitivity.indices import CORRELATIONS, level
from emulator.tables.columns import numeric


def correlations(runs: pd.DataFrame, inputs: Sequence[str], outputs: Sequence[str]) -> pd.DataFrame:
    """Return PRCC and Spearman's coefficient, with p-values from Student's t and 95% intervals from Fisher's z.

    The intervals use the variance of Bonett and Wright (Psychometrika 65:23, 2000), which allows for ranking.
    """
    every_x, parts = numeric(runs, inputs), []
    for output, every_y in zip(outputs, numeric(runs, outputs, allow_blank=True).T, strict=True):
        if not (good := np.isfinite(every_y)).all():
            caution(f"{output}: failed runs (blank, NaN or inf) are left out, in rows {listed(runs.index[~good])}.")
        if good.sum() < len(inputs) + 4:
            raise InputError(f"{output} has {good.sum()} usable runs, and needs at least {len(inputs) + 4}.")
        varies = np.ptp(every_x[good], axis=0) > 0
        x, names = every_x[good][:, varies], np.array(inputs)[varies]
        if not varies.all():
            caution(f"Inputs that never vary are left out: {listed(np.array(inputs)[~varies])}.")
        ranks = pd.DataFrame(x).rank().to_numpy()
        if not varies.any() or np.linalg.matrix_rank(ranks - ranks.mean(axis=0)) < len(names):
            raise InputError("the inputs' ranks are collinear, so PRCC is undefined. Leave one out with --exclude.")
        both = rank_correlations(x, every_y[good, None])
        for method, r, others in zip(CORRELATIONS, both, (len(names) - 1, 0), strict=True):
            r, freedom = r[:, 0].clip(-1 + 1e-15, 1 - 1e-15), len(x) - 2 - others
            half = Z95 * np.sqrt((1 + r**2 / 2) / (freedom - 1))
            limits = {"low": np.tanh(np.arctanh(r) - half), "high": np.tanh(np.arctanh(r) + half)}
            p = 2 * stdtr(freedom, -np.abs(r) * np.sqrt(freedom / (1 - r**2)))
            keys = {"output": output, "input": names, "method": method}
            parts.append(pd.DataFrame({**keys, "value": r, **limits, "p_value": p, "samples": len(x)}))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(level=level(table["value"]), note=np.where(table["value"].isna(), "constant", ""))
