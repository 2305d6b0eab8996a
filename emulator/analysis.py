"""Sensitivity analysis of an emulator, a function or a table of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.design import is_fair
from emulator.errors import InputError, caution
from emulator.gp.emulator import Emulator
from emulator.gp.scores import GOOD_Q2
from emulator.models import Model, load_emulator
from emulator.populations import Change, population
from emulator.progress import Progress, quietly
from emulator.published import beside_published
from emulator.run_columns import choose_columns
from emulator.sensitivity import curves
from emulator.sensitivity.indices import CORRELATIONS, MOST_SAMPLES, Sampling, correlation_table, level, sobol_table
from emulator.sensitivity.problem import Function, Problem
from emulator.sensitivity.runs import correlations
from emulator.studies import Study, load_study, validated
from emulator.tables import opened

DRAWS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class Sensitivity:
    """Indices and interactions. The other tables take more evaluations, and are computed when first asked for."""

    indices: pd.DataFrame
    interactions: pd.DataFrame
    problem: Problem
    model: Emulator | None
    sampling: Sampling

    @property
    def samples(self) -> int:
        """How many evaluations the correlations and the Sobol indices took together."""
        return int(self.indices.groupby("method")["samples"].first()[["prcc", "sobol_total"]].sum())

    @property
    def sampling_error(self) -> float:
        """The widest 95% half-width that sampling left."""
        return float(np.nan_to_num([*self.indices["sampling_error"], *self.interactions["sampling_error"]]).max())

    @property
    def converged(self) -> bool:
        return self.sampling_error <= self.sampling.tolerance

    @property
    def study(self) -> Study:
        return self.problem.study

    @cached_property
    def convergence(self) -> pd.DataFrame:
        return curves.convergence(self.problem, self.sampling.seed)

    @cached_property
    def main_effects(self) -> pd.DataFrame:
        return curves.main_effects(self.problem, self.sampling.seed)

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """Total indices of the real part at each frequency. Empty unless the emulator has the whole spectrum."""
        if not (self.model and self.model.has_spectrum("Z")):
            return pd.DataFrame()
        columns = self.study.spectrum("Z")
        problem = _problem(self.model.select(*columns), self.study, DRAWS // 2, self.sampling.seed)
        table = _noted(sobol_table(problem, self.sampling, pairs=False), problem)
        table = table[table["method"] == "sobol_total"].drop(columns="other").reset_index(drop=True)
        return table.assign(
            frequency_hz=table["output"].map(dict(zip(columns, self.study.frequencies_hz, strict=True)))
        )

    @cached_property
    def published(self) -> pd.DataFrame:
        """The paper's coefficients beside ours. Empty unless this is one of its studies."""
        return beside_published(self.study, self.indices)


def sensitivity_analysis(
    model: Model | Function,
    study: Change | None = None,
    *,
    outputs: Sequence[str] = (),
    tolerance: float = 0.005,
    most_samples: int = MOST_SAMPLES,
    assume_independent: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> Sensitivity:
    """Return PRCC, Spearman and Sobol indices, sampled until each is known to ±`tolerance`.

    `model` is an emulator, or any function from a table of inputs to outputs. A function needs `study`, which may be
    just a mapping from its inputs to distributions. For an emulator, `study` swaps in other distributions, and the
    default outputs are the indices at every scale.
    """
    emulator, outputs = None, [outputs] if isinstance(outputs, str) else outputs
    if isinstance(model, Emulator | str | Path):
        emulator = load_emulator(model)
        chosen = population(emulator, study, assume_independent=assume_independent)
        spectrum = {*chosen.spectrum("Z"), *chosen.spectrum("X")} - set(emulator.indices)
        part = emulator.select(*(outputs or [name for name in emulator.outputs if name not in spectrum]))
        part.warn_of_poor_outputs()
        problem = _problem(part, chosen, DRAWS, seed)
    elif study is None:
        raise InputError("A function needs a study, or a mapping from its inputs to their distributions.")
    else:
        chosen = (
            validated({"inputs": dict(study), "outputs": ["y"]}, "study")
            if isinstance(study, Mapping)
            else load_study(study)
        )
        problem = Problem((lambda table: model(table)[list(outputs)]) if outputs else model, chosen)
    sampling = Sampling(tolerance=tolerance, most_samples=most_samples, seed=seed, progress=progress)
    sobol = _noted(sobol_table(problem, sampling), problem)
    paired = sobol["method"] == "sobol_second"
    indices = pd.concat([_noted(correlation_table(problem, sampling), problem), sobol[~paired].drop(columns="other")])
    indices = indices.sort_values(
        "output", key=lambda names: names.map(problem.outputs.index), kind="stable", ignore_index=True
    )
    indices.insert(6, "level", level(indices["value"].where(indices["method"].isin(CORRELATIONS))))
    interactions = sobol[paired].drop(columns="method").reset_index(drop=True)
    return Sensitivity(indices=indices, interactions=interactions, problem=problem, model=emulator, sampling=sampling)


def correlate(
    runs: pd.DataFrame | str | Path,
    study: Study | str | Path | None = None,
    *,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    exclude: Sequence[str] = (),
    failed: Sequence[float] | None = None,
) -> pd.DataFrame:
    """Return PRCC and Spearman's coefficient, with p-values, from runs alone. Columns are chosen as `train` does."""
    loaded = None if study is None else load_study(study)
    with opened(runs) as table:
        table, inputs, groups = choose_columns(table, loaded, inputs, outputs, exclude, failed=failed)
        if not (fair := is_fair(table)).all():
            caution(f"{(~fair).sum():,} adaptive runs are left out, as they are not a fair sample.")
        return correlations(table[fair], inputs, [output for group in groups for output in group])


def _problem(model: Emulator, study: Study, draws: int, seed: int) -> Problem:
    """A study narrower than the runs may leave an output varying by little more than the emulator's own error."""
    spread = model(study.at(np.random.default_rng(seed).random((2048, len(study.varied))))).var().to_numpy()
    error = model.validation["rmse"].to_numpy() ** 2
    overall = 1 - model.validation["q2"].fillna(1).clip(0, 1).to_numpy()
    return Problem(model, study, model.draws(draws, seed), np.maximum(overall, error / (error + spread + 1e-300)))


def _noted(table: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Mark the outputs that are emulated poorly, and blank those whose variation is only the emulator's error."""
    if not isinstance(model := problem.function, Emulator):
        return table
    share = table["output"].map(pd.Series(problem.unexplained, problem.outputs))
    note = table["output"].map(model.poor).astype("str").fillna("")
    lost = (note == "") & (share > 0.5) & table["value"].notna()
    note[(note == "") & (share > 1 - GOOD_Q2)] = "poorly emulated under this study"
    table = table.assign(note=(table["note"] + "; " + note).str.strip("; "))
    table.loc[lost, ["value", "low", "high", "sampling_error"]] = np.nan
    table.loc[lost, "note"] = "constant, within the emulator's error"
    return table
