"""Which worlds give the statistics that were published?

A world costs a cohort of each tissue, and too few worlds fit for rejection to find them. So the statistics are
themselves emulated over the unknowns, in waves that close in on the worlds that fit.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emulator.cohorts.worlds import Worlds
from emulator.core.arrays import FloatArray
from emulator.core.errors import Caution, InputError
from emulator.core.progress import Progress
from emulator.emulation.training import fit_emulator
from emulator.experiments.summaries import Summaries
from emulator.inference.forward import Forward
from emulator.inference.matching import Match
from emulator.study.distributions import Normal
from emulator.study.study import Study

_MOST_WAVES = 5
_GOOD_ENOUGH = 0.4  # the emulator's sd over an observation's. It then widens the posterior by 8%
_REACH = 4.0  # sds, to which the unknowns go


@dataclass(frozen=True, eq=False)
class WorldFit:
    """The inputs of `match` are independent scores, which `worlds` turns into worlds."""

    match: Match
    prior: Worlds
    values: FloatArray  # of each statistic, in every world that was tried

    def worlds(self, scores: FloatArray) -> Worlds:
        return self.prior.from_independent(scores)


def fit_worlds(summaries: Summaries, discrepancy_sd: float, seed: int, progress: Progress) -> WorldFit:
    studies = [model.population for model in summaries.members]
    unknowns = len(Worlds(studies, 1).require_unknowns().names)
    prior = Worlds(studies, size := max(60, 10 * unknowns), seed)
    keys = summaries.rows[["statistic", "output", "tissue", "against"]]
    rows = summaries.rows.assign(output=keys.agg(" ".join, axis="columns").str.strip(), tissue="")
    # One statistic of one tissue depends on the same unknowns whatever its output, so those share a process.
    groups = [list(each.unique()) for _, each in rows["output"].groupby([keys[n] for n in keys.columns.drop("output")])]
    normal = Normal(mean=0, sd=1, low=-_REACH, high=_REACH)
    study = Study(
        name="worlds", inputs={f"z{k}": normal for k in range(unknowns)}, outputs=tuple(rows["output"].unique())
    )
    scores, runs = prior.independent.clip(-_REACH, _REACH), pd.DataFrame()
    for wave in range(_MOST_WAVES):
        worlds, stream = prior.from_independent(scores), _MOST_WAVES * seed + wave
        values = summaries.in_worlds(worlds, stream, progress)
        for row in rows.index[np.isnan(values).mean(axis=0) > 0.5]:
            raise InputError(f"row {row}: in most worlds, no patient has that output.")
        new = pd.DataFrame(np.hstack([scores, values]), columns=[*study.inputs, *rows["output"]])
        runs = pd.concat([runs, new.loc[:, ~new.columns.duplicated()]], ignore_index=True)
        with warnings.catch_warnings(action="ignore", category=Caution):
            model = fit_emulator(runs, list(study.inputs), groups, name="worlds", study=study, seed=seed)
        forward = Forward.of([model], rows)
        likelihood = forward.likelihood(rows, discrepancy_sd, summaries.correlation(worlds, stream))
        match = Match(forward, likelihood, rows["value"].to_numpy(), seed, progress)
        scores = match.nearest[: size // 2]
        if wave and (np.median(match.predicted(scores, True)[1], axis=0) < _GOOD_ENOUGH * match.measurement_sd).all():
            break
    return WorldFit(match, prior, runs[rows["output"]].to_numpy())
