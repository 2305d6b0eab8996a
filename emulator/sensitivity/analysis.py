"""Sensitivity analysis of an emulator, a function or a table of runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from emulator.core.arrays import Names, as_list
from emulator.core.errors import caution
from emulator.core.progress import Progress, quietly
from emulator.emulation.loading import Model, RunsSource, named_runs, simulator
from emulator.emulation.run_columns import choose_columns
from emulator.emulation.scores import GOOD_Q2
from emulator.sensitivity import curves
from emulator.sensitivity.indices import CORRELATIONS, MOST_SAMPLES, Sampling, correlation_table, level, variance_table
from emulator.sensitivity.problem import Problem
from emulator.sensitivity.published import beside_published
from emulator.sensitivity.runs import correlations
from emulator.simulation.design import is_fair
from emulator.simulation.simulator import Simulator
from emulator.study.files import Change, StudySource, load_study
from emulator.study.study import Study
from emulator.tables import opened
from emulator.tables.columns import with_note

DRAWS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class Sensitivity:
    """Indices and interactions. The other tables take more evaluations, and are computed when first asked for."""

    indices: pd.DataFrame
    interactions: pd.DataFrame
    problem: Problem
    model: Simulator
    sampling: Sampling

    @property
    def samples(self) -> int:
        """How many evaluations the correlations and the Sobol indices took together."""
        return int(self.indices.groupby("method")["samples"].max()[["prcc", self.method]].sum())

    @property
    def method(self) -> str:
        """The index that ranks the inputs."""
        return "shapley" if self.problem.uncertain.is_correlated else "sobol_total"

    @property
    def sampling_error(self) -> float:
        """The widest 95% half-width that sampling left."""
        return float(np.nan_to_num([*self.indices["sampling_error"], *self.interactions["sampling_error"]]).max())

    @property
    def converged(self) -> bool:
        return self.sampling_error <= self.sampling.tolerance

    @property
    def study(self) -> Study:
        return self.model.population

    @cached_property
    def convergence(self) -> pd.DataFrame:
        return curves.convergence(self.problem, self.sampling.seed)

    @cached_property
    def main_effects(self) -> pd.DataFrame:
        return curves.main_effects(self.problem, self.sampling.seed)

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """Total indices of the real part at each frequency. Empty unless the emulator has the whole spectrum."""
        if not (columns := self.model.spectrum("real")):
            return pd.DataFrame()
        problem = Problem(self.model.select(columns), DRAWS // 2, self.sampling.seed, self.sampling.tolerance)
        table = _noted(variance_table(problem, self.sampling, pairs=False), problem)
        table = table[table["method"] == self.method].drop(columns="other").reset_index(drop=True)
        return table.assign(frequency_hz=table["output"].map({o.name: o.frequency_hz for o in self.model.declared}))

    @cached_property
    def published(self) -> pd.DataFrame:
        """The paper's coefficients beside ours. Empty unless this is one of its studies."""
        return beside_published(self.study, self.indices)


def sensitivity_analysis(
    model: Model,
    study: Change | None = None,
    *,
    outputs: Names = (),
    tolerance: float = 0.005,
    most_samples: int = MOST_SAMPLES,
    assume_independent: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> Sensitivity:
    """Return PRCC, Spearman and Sobol indices, sampled until each is known to ±`tolerance`.

    A study with correlations gets Shapley effects in place of Sobol indices.

    `model` is any simulator, or a function from a table of inputs to outputs. A function needs `study`, which may be
    just a mapping from its inputs to distributions. For the others, `study` swaps in other distributions, and the
    default outputs are the indices at every scale.
    """
    whole = simulator(model, study, assume_independent=assume_independent)
    indices_only = [o.name for o in whole.declared if o.is_index or o.name in whole.indices]
    problem = Problem(whole.select(as_list(outputs) or indices_only), DRAWS, seed, tolerance)
    problem.model.warn_of_poor_outputs()
    sampling = Sampling(tolerance=tolerance, most_samples=most_samples, seed=seed, progress=progress)
    sobol = _noted(variance_table(problem, sampling), problem)
    paired = sobol["method"] == "sobol_second"
    indices = pd.concat([_noted(correlation_table(problem, sampling), problem), sobol[~paired].drop(columns="other")])
    indices = indices.sort_values(
        "output", key=lambda names: names.map(problem.outputs.index), kind="stable", ignore_index=True
    )
    indices.insert(6, "level", level(indices["value"].where(indices["method"].isin(CORRELATIONS))))
    interactions = sobol[paired].drop(columns="method").reset_index(drop=True)
    return Sensitivity(indices=indices, interactions=interactions, problem=problem, model=whole, sampling=sampling)


def correlate(
    runs: RunsSource,
    study: StudySource | None = None,
    *,
    inputs: Names = (),
    outputs: Names = (),
    exclude: Names = (),
    failed: Sequence[float] | None = None,
) -> pd.DataFrame:
    """Return PRCC and Spearman's coefficient, with p-values, from runs alone. Columns are chosen as `train` does."""
    loaded = None if study is None else load_study(study)
    with opened(named_runs(runs)) as table:
        table, inputs, groups = choose_columns(table, loaded, inputs, outputs, exclude, failed=failed)
        if not (fair := is_fair(table)).all():
            caution(f"{(~fair).sum():,} adaptive runs are left out, as they are not a fair sample.")
        return correlations(table[fair], inputs, [output for group in groups for output in group])


def _noted(table: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Mark the outputs that are emulated poorly, and blank those whose variation is only the emulator's error."""
    share = table["output"].map(pd.Series(problem.unexplained, problem.outputs))
    note = table["output"].map(problem.model.poor).astype("str").fillna("")
    lost = (note == "") & (share > 0.5) & table["value"].notna()
    note[(note == "") & (share > 1 - GOOD_Q2)] = "poorly emulated under this study"
    for name, (flat, _) in problem.flat.items():
        if flat:
            note[table["output"] == name] = f"{flat:.1%} have no dispersion, and count as the median"
    table = with_note(table, note)
    table.loc[lost, ["value", "low", "high", "sampling_error"]] = np.nan
    table.loc[lost, "note"] = "constant, within the emulator's error"
    return table
