"""Where a simulator fails, as learnt from its runs. Trees find the few inputs that failure depends on."""

import numpy as np

from emulator.core.arrays import FloatArray


class FailureRisk:
    """The chance that a run fails at each row of inputs. They count by rank, so that their scales do not matter."""

    def __init__(self, failed: FloatArray, succeeded: FloatArray) -> None:
        from sklearn.ensemble import ExtraTreesRegressor

        tried = np.vstack([failed, succeeded])
        self._levels = [np.unique(column) for column in tried.T]
        has_failed = np.arange(len(tried)) < len(failed)
        self._forest = ExtraTreesRegressor(200, random_state=0).fit(self._ranks(tried), has_failed)

    def __call__(self, x: FloatArray) -> FloatArray:
        return np.asarray(self._forest.predict(self._ranks(x)))

    def _ranks(self, x: FloatArray) -> FloatArray:
        columns = zip(x.T, self._levels, strict=True)
        return np.transpose([np.interp(values, levels, np.arange(len(levels))) for values, levels in columns])
