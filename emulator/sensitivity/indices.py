"""Converged indices of a function, with intervals for both sampling error and emulator error."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import qmc

from emulator.arrays import FloatArray
from emulator.errors import InputError, caution
from emulator.progress import Progress, quietly
from emulator.sensitivity.estimators import rank_correlations, saltelli_design, sobol_indices
from emulator.sensitivity.problem import Problem

METHODS = ("prcc", "spearman", "sobol_first", "sobol_total")
SCRAMBLES = 8
MOST_SAMPLES = 4_000_000
_MOST_VALUES = 40_000_000  # samples × outputs held at once


@dataclass(frozen=True, kw_only=True, eq=False)
class Indices:
    """`samples` counts evaluations of the function, and `sampling_error` is the widest 95% half-width that they left."""

    indices: pd.DataFrame
    interactions: pd.DataFrame
    samples: int
    sampling_error: float
    converged: bool


def converged_indices(
    problem: Problem,
    *,
    tolerance: float = 0.005,
    pairs: bool = True,
    most_samples: int = MOST_SAMPLES,
    seed: int = 0,
    progress: Progress = quietly,
) -> Indices:
    """Double independent scrambles of a Sobol sequence until every index is known to ±`tolerance`."""
    if not tolerance > 0:
        raise InputError(f"The tolerance must be above 0, not {tolerance}.")
    d = len(problem.inputs)
    cost = SCRAMBLES * ((2 if pairs else 1) * d + 2)
    budget = min(most_samples, _MOST_VALUES // len(problem.outputs)) // cost
    if budget < 16:
        raise InputError(f"{d} inputs need at least {16 * cost:,} samples.")
    rngs = np.random.default_rng(seed).spawn(SCRAMBLES + 1)
    sequences = [qmc.Sobol(2 * d, rng=rng) for rng in rngs]
    base, size = [np.empty((2, 0, d))] * SCRAMBLES, 0
    values = [np.empty((cost // SCRAMBLES, 0, len(problem.outputs)))] * SCRAMBLES
    while True:
        more = size or min(256, 2 ** int(np.log2(budget)))
        for k in progress(range(SCRAMBLES), SCRAMBLES, f"Sampling {(size + more) * cost:,} points"):
            design = saltelli_design(sequences[k].random(more), pairs)
            base[k], values[k] = np.hstack([base[k], design[:2]]), np.hstack([values[k], problem(design)])
        size += more
        estimates = np.array([_estimate(x, y) for x, y in zip(base, values, strict=True)])
        error = stdtrit(SCRAMBLES - 1, 0.975) * estimates.std(axis=0, ddof=1) / np.sqrt(SCRAMBLES)
        worst = float(np.nan_to_num(error).max())
        if worst <= tolerance or 2 * size > budget:
            break
    if worst > tolerance:
        caution(f"Sampling stopped at {size * cost:,} samples with errors up to ±{worst:.2g}, short of ±{tolerance:g}.")

    below, above = _emulator_error(problem, saltelli_design(sequences[-1].random(512), pairs))
    floor = np.where(np.arange(len(error)) < 2 * d, -1, 0)[:, None]
    value = estimates.mean(axis=0)
    columns = {"value": value, "low": value - np.hypot(error, below), "high": value + np.hypot(error, above)}
    columns = {name: column.clip(floor, 1) for name, column in columns.items()} | {"sampling_error": error}

    def tidy(rows: slice, keys: list[tuple[str, str]], names: list[str]) -> pd.DataFrame:
        table = pd.DataFrame(
            [(output, *key) for output, key in product(problem.outputs, keys)], columns=["output", *names]
        )
        return table.assign(**{name: column[rows].T.ravel() for name, column in columns.items()}, samples=size * cost)

    indices = tidy(slice(4 * d), [(name, method) for method in METHODS for name in problem.inputs], ["input", "method"])
    interactions = tidy(slice(4 * d, None), list(combinations(problem.inputs, 2)) if pairs else [], ["input", "other"])
    indices, interactions = (
        table.assign(
            note=np.select(
                [table["value"].isna(), table["sampling_error"] > tolerance], ["constant", "not converged"], ""
            )
        )
        for table in (with_levels(indices), interactions)
    )
    return Indices(
        indices=indices,
        interactions=interactions,
        samples=size * cost,
        sampling_error=worst,
        converged=worst <= tolerance,
    )


def level(coefficient: "pd.Series[float]") -> "pd.Series[str]":
    """Grade correlations as Matella et al. (2024) do: low below 0.4, high from 0.7."""
    size = coefficient.abs()
    return pd.Series(np.select([size >= 0.7, size >= 0.4, size >= 0], ["high", "medium", "low"], ""), size.index)


def with_levels(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(level=level(table["value"].where(table["method"].isin(METHODS[:2]))))


def _estimate(base: FloatArray, y: FloatArray) -> FloatArray:
    """Return every index, a row each in the order of METHODS and then the pairs."""
    return np.vstack(
        [*rank_correlations(np.vstack(list(base)), np.vstack(list(y[:2]))), *sobol_indices(y, base.shape[-1])]
    )


def _emulator_error(problem: Problem, design: FloatArray) -> tuple[FloatArray | float, FloatArray | float]:
    """Return how far below and above the emulator's indices those of 95% of its draws lie, on the same samples."""
    if problem.draws is None:
        return 0.0, 0.0
    own = _estimate(design[:2], problem(design))
    drawn = problem.draws(problem.study.at(np.vstack(list(design)))).reshape(*design.shape[:2], own.shape[1], -1)
    by_output = [_estimate(design[:2], drawn[:, :, k]) for k in range(own.shape[1])]
    low, high = np.quantile(by_output, [0.025, 0.975], axis=-1, method="weibull").mT
    return np.maximum(own - low, 0), np.maximum(high - own, 0)
