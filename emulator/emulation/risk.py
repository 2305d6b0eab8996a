"""Where a simulator fails, as learnt from its runs. Trees find the few inputs that failure depends on."""

import numpy as np

from emulator.core.arrays import FloatArray


def failure_risk(failed: FloatArray, succeeded: FloatArray, x: FloatArray) -> FloatArray:
    """Return the chance that a run fails at each row of x. Inputs count by rank, so that their scales do not matter."""
    from sklearn.ensemble import ExtraTreesRegressor

    tried = np.vstack([failed, succeeded])
    levels = [np.unique(column) for column in tried.T]

    def ranks(rows: FloatArray) -> FloatArray:
        return np.transpose([np.interp(v, each, np.arange(len(each))) for v, each in zip(rows.T, levels, strict=True)])

    forest = ExtraTreesRegressor(200, random_state=0).fit(ranks(tried), np.arange(len(tried)) < len(failed))
    return np.asarray(forest.predict(ranks(x)))
