"""Converged indices of a function, with intervals for both sampling error and emulator error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import qmc

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution
from emulator.core.progress import Progress, quietly
from emulator.sensitivity.estimators import (
    draw_margins,
    rank_correlations,
    saltelli_design,
    shapley_design,
    shapley_effects,
    sobol_indices,
)
from emulator.sensitivity.problem import Problem

CORRELATIONS, SOBOL = ("prcc", "spearman"), ("sobol_first", "sobol_total")
SCRAMBLES = 8
MOST_SAMPLES = 4_000_000
_MOST_VALUES = 40_000_000  # samples × outputs held at once


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Independent scrambles of a Sobol sequence double until every index is known to ±`tolerance`, at 95%."""

    tolerance: float = 0.005
    most_samples: int = MOST_SAMPLES
    seed: int = 0
    progress: Progress = quietly

    def __post_init__(self) -> None:
        if not self.tolerance > 0:
            raise InputError(f"The tolerance must be above 0, not {self.tolerance}.")


def correlation_table(problem: Problem, sampling: Sampling) -> pd.DataFrame:
    """Return PRCC and Spearman's coefficient for each output and input."""
    keys = [(name, method, "") for method in CORRELATIONS for name in problem.inputs]
    coupled = problem.uncertain.coupled
    scheme = _Scheme(
        keys, 1, lambda x: coupled(x)[None], lambda x, y: np.vstack(rank_correlations(coupled(x), y[0])), -1, 2048
    )
    return _converged(problem, scheme, sampling).drop(columns="other")


def variance_table(problem: Problem, sampling: Sampling, pairs: bool = True) -> pd.DataFrame:
    """Return Sobol indices or, for correlated inputs, which have none, Shapley effects."""
    if not problem.uncertain.is_correlated:
        return _sobol_table(problem, sampling, pairs)
    design = partial(shapley_design, correlation=problem.uncertain.latent_correlation)
    keys = [(name, "shapley", "") for name in problem.inputs]
    return _converged(problem, _Scheme(keys, 3, design, shapley_effects, 0, 512), sampling)


def _sobol_table(problem: Problem, sampling: Sampling, pairs: bool) -> pd.DataFrame:
    """Return first-order and total indices, and second-order ones in the rows that name an `other` input."""
    keys = [(name, method, "") for method in SOBOL for name in problem.inputs]
    keys += [(name, "sobol_second", other) for name, other in combinations(problem.inputs, 2) if pairs]
    d = len(problem.inputs)
    scheme = _Scheme(keys, 2, lambda points: saltelli_design(points, pairs), lambda _, y: sobol_indices(y, d), 0, 512)
    return _converged(problem, scheme, sampling)


def level(coefficient: pd.Series[float]) -> pd.Series[str]:
    """Grade correlations as Matella et al. (2024) do: low below 0.4, high from 0.7."""
    size = coefficient.abs()
    return pd.Series(np.select([size >= 0.7, size >= 0.4, size >= 0], ["high", "medium", "low"], ""), size.index)


@dataclass(frozen=True)
class _Scheme:
    keys: list[tuple[str, str, str]]  # the input, method and other input of each row of estimates
    copies: int  # of the inputs, in a point of the sequence
    design: Callable[[FloatArray], FloatArray]  # points → blocks × points × inputs
    estimate: Callable[[FloatArray, FloatArray], FloatArray]  # points, and outputs on their design → rows × outputs
    floor: float
    start: int  # points in the first step, and for each posterior draw


def _converged(problem: Problem, scheme: _Scheme, sampling: Sampling) -> pd.DataFrame:
    dimensions, outputs = scheme.copies * len(problem.inputs), len(problem.outputs)
    blocks = len(scheme.design(np.zeros((1, dimensions))))
    budget = min(sampling.most_samples, _MOST_VALUES // outputs) // (SCRAMBLES * blocks)
    if budget < 16:
        raise InputError(f"{len(problem.inputs)} inputs need at least {16 * SCRAMBLES * blocks:,} samples.")
    *sequences, spare = (
        qmc.Sobol(dimensions, rng=rng) for rng in np.random.default_rng(sampling.seed).spawn(SCRAMBLES + 1)
    )
    points, values = [np.empty((0, dimensions))] * SCRAMBLES, [np.empty((blocks, 0, outputs))] * SCRAMBLES
    value, error = np.empty((2, len(scheme.keys), outputs))
    samples, going, part = np.zeros(outputs, int), np.arange(outputs), problem  # each output stops once it converges
    while True:
        more = len(points[0]) or min(scheme.start, 2 ** int(np.log2(budget)))
        samples[going] = total = (len(points[0]) + more) * SCRAMBLES * blocks
        for k in sampling.progress(range(SCRAMBLES), SCRAMBLES, f"Sampling {total:,} points"):
            new = sequences[k].random(more)
            points[k], values[k] = np.vstack([points[k], new]), np.hstack([values[k], part(scheme.design(new))])
        estimates = np.array(list(map(scheme.estimate, points, values, strict=True)))
        value[:, going] = estimates.mean(axis=0)
        error[:, going] = stdtrit(SCRAMBLES - 1, 0.975) * estimates.std(axis=0, ddof=1) / np.sqrt(SCRAMBLES)
        if not (short := error > sampling.tolerance).any():
            break
        if 2 * len(points[0]) > budget:
            reached, wanted = error[short].max(), sampling.tolerance
            caution(f"Sampling stopped at {total:,} samples, with errors up to ±{reached:.2g} and not ±{wanted:g}.")
            break
        if not (still := np.asarray(short[:, going].any(axis=0))).all():
            going, part, values = going[still], part.of_outputs(still), [each[:, :, still] for each in values]

    affordable = max(64, min(scheme.start, _MOST_VALUES // (100 * blocks * outputs)))
    below, above = _emulator_error(problem, scheme, spare.random(2 ** int(np.log2(affordable))))
    columns = {"value": value, "low": value - np.hypot(error, below), "high": value + np.hypot(error, above)}
    columns = {name: column.clip(scheme.floor, 1) for name, column in columns.items()} | {"sampling_error": error}
    keys = [(output, *key) for output, key in product(problem.outputs, scheme.keys)]
    return pd.DataFrame(keys, columns=["output", "input", "method", "other"]).assign(
        **{name: column.T.ravel() for name, column in columns.items()},
        samples=samples.repeat(len(scheme.keys)),
        note=np.select([np.isnan(value), short], ["constant", "not converged"], "").T.ravel(),
    )


def _emulator_error(problem: Problem, scheme: _Scheme, points: FloatArray) -> FloatArray:
    """Return how far below and above the emulator's indices those of 95% of its draws lie, on the same samples."""
    if problem.draws is None:
        return np.zeros(2)
    design = scheme.design(points)
    own = scheme.estimate(points, problem(design))
    drawn = problem.draws(problem.uncertain.at(np.vstack(list(design)))).reshape(*design.shape[:2], own.shape[1], -1)
    by_output = [scheme.estimate(points, drawn[:, :, k]) for k in range(own.shape[1])]
    margins = draw_margins(own, np.transpose(by_output))
    return np.hypot(margins, _missed_effect(own, problem.unexplained)) if scheme.floor == 0 else margins


def _missed_effect(shares: FloatArray, unexplained: FloatArray) -> FloatArray:
    """Return how far below and above a share of the variance S an effect that the kernel missed could take it.

    Draws trust the kernel. But the error, with the part u = 1 − Q² of the variance, may belong to any input: its own
    share s is anywhere from 0 to 1, and the simulator's is (1 − u) S + u s.
    """
    shares = shares.clip(0, 1)
    return np.array([unexplained * shares, unexplained * (1 - shares)])
