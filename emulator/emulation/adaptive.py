"""Where to run a simulator next: where its emulator is least sure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.arrays import FloatArray
from emulator.core.threads import one_blas_thread
from emulator.emulation.emulator import Emulator
from emulator.emulation.loading import EmulatorSource, load_emulator
from emulator.gp.process import Process
from emulator.simulation.design import hypercube


def next_runs(model: EmulatorSource, runs: int, seed: int = 0) -> pd.DataFrame:
    """Return the inputs of the `runs` runs that would teach an emulator most, the most useful first.

    Candidates are drawn from the study's distributions. Each choice is the one with the largest variance, summed over
    the indices as shares of their spread, given the runs so far and the choices before it. That needs no outputs, so a
    whole batch can be solved at once. The column `design` marks these runs, which are not a fair sample.
    """
    _require_few(runs)
    model = load_emulator(model)
    model = model.select(*model.indices)
    # The seed moves on as runs are added, so that the next batch does not meet the same candidates.
    candidates = hypercube(model.under(assume_independent=True).population, max(4000, 5 * runs), seed + len(model.runs))
    return most_telling([model], candidates, runs)


def most_telling(models: Sequence[Emulator], candidates: pd.DataFrame, runs: int) -> pd.DataFrame:
    """Choose among some candidates, for all the outputs of some emulators."""
    _require_few(runs)
    runs, chosen = min(runs, len(candidates)), list[int]()
    with one_blas_thread():
        variances = [
            _Variance(p, model.checked(candidates), runs) for model in models for p in model.processes.values()
        ]
        for _ in range(runs):
            total = np.sum([each.variance * each.weight for each in variances], axis=0)
            total[chosen] = -np.inf
            chosen.append(int(total.argmax()))
            for each in variances:
                each.observe(chosen[-1])
    table = candidates.iloc[chosen].reset_index(drop=True)
    return table if "design" in table else table.assign(design="adaptive")


def _require_few(runs: int) -> None:
    limits.require_at_most(runs, limits.ADAPTIVE_RUNS, "runs in one adaptive batch", "Retrain between batches.")


class _Variance:
    """A process's variance at the candidates, lowered by one step of Cholesky's method for each run that is chosen."""

    def __init__(self, process: Process, candidates: FloatArray, runs: int) -> None:
        self.kernel, self.u = process.kernel, process.warped(candidates)
        self.weight = np.mean(process.inflation**2)
        self.known = len(process.x)
        self.rows = np.vstack([process.whitened(self.u), np.zeros((runs, len(self.u)))])
        self.variance = self.kernel.variance(self.u) - np.square(self.rows).sum(axis=0)

    def observe(self, k: int) -> None:
        rows = self.rows[: self.known]
        covariance = self.kernel.between(self.u[[k]], self.u)[0] - rows[:, k] @ rows
        self.rows[self.known] = covariance / np.sqrt(max(self.variance[k], 0) + self.kernel.noise)
        self.variance -= self.rows[self.known] ** 2
        self.known += 1
