"""Where to run a simulator next: where its emulator is least sure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.arrays import FloatArray
from emulator.core.threads import one_blas_thread
from emulator.emulation.emulator import Emulator
from emulator.emulation.loading import EmulatorSource, load_emulator
from emulator.emulation.scores import relative_rms
from emulator.gp.process import Process
from emulator.simulation.design import hypercube

_RISK = 0.1  # the chance of failure at which a candidate is passed over


def next_runs(model: EmulatorSource, runs: int, seed: int = 0) -> pd.DataFrame:
    """Return the inputs of the `runs` runs that would teach an emulator most, the most useful first.

    Candidates are drawn from the study's distributions. Each choice is the one with the largest variance, summed over
    the indices as shares of their spread, given the runs so far and the choices before it. That needs no outputs, so a
    whole batch can be solved at once. The column `design` marks these runs, which are not a fair sample. Candidates
    near runs that failed are passed over.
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
    for model in models:
        candidates = likely_to_succeed(model, candidates)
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


def expected_errors(model: Emulator, seed: int = 0) -> dict[str, float]:
    """Return each output's RMS relative error: that on the held-out runs or, if larger, that which its sds imply.

    A few held-out runs seldom include the corners where most of the squared error lies, but the sds know of them.
    """
    points = likely_to_succeed(model, hypercube(model.under(assume_independent=True).population, 4000, seed))
    median, sd = np.moveaxis(model.summaries(model.checked(points))[:, :, :2], -1, 0)
    stated = [relative_rms(sd[known, k], median[known, k]) for k, known in enumerate(np.isfinite(median).T)]
    return dict(zip(model.outputs, np.fmax(stated, model.validation["relative_rmse"]).tolist(), strict=True))


def likely_to_succeed(model: Emulator, candidates: pd.DataFrame) -> pd.DataFrame:
    """Drop the candidates that resemble failed runs."""
    risk = model.failure_risk(candidates)
    limit = max(_RISK, np.quantile(risk, 0.25))  # some are left even if runs fail at random
    return candidates.iloc[np.flatnonzero(risk <= limit)]


def _require_few(runs: int) -> None:
    limits.require_at_most(runs, limits.ADAPTIVE_RUNS, "runs in one adaptive batch", "Retrain between batches.")


class _Variance:
    """A process's variance at the candidates, lowered by one step of Cholesky's method for each run that is chosen."""

    def __init__(self, process: Process, candidates: FloatArray, runs: int) -> None:
        self.kernel, self.u = process.lead.kernel, process.lead.warped(candidates)
        self.known = len(process.x)
        self.rows = np.vstack([process.lead.whitened(self.u), np.zeros((runs, len(self.u)))])
        self.variance = self.kernel.variance(self.u) - np.square(self.rows).sum(axis=0)
        stated = np.square(process.mean_and_sd(candidates)[1]).mean(axis=1)
        self.weight = stated / (np.maximum(self.variance, 0) + self.kernel.noise)

    def observe(self, k: int) -> None:
        rows = self.rows[: self.known]
        covariance = self.kernel.between(self.u[[k]], self.u)[0] - rows[:, k] @ rows
        self.rows[self.known] = covariance / np.sqrt(max(self.variance[k], 0) + self.kernel.noise)
        self.variance -= self.rows[self.known] ** 2
        self.known += 1
