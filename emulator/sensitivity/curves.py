"""How estimates settle as samples grow, and how each input moves an output on average."""

import numpy as np
import pandas as pd
from scipy.stats import qmc

from emulator.sensitivity.estimators import rank_correlations, saltelli_design, sobol_indices
from emulator.sensitivity.indices import CORRELATIONS, SOBOL
from emulator.sensitivity.problem import Problem

_REPEATS = {50: 100, 100: 200, 200: 50, 400: 40, 800: 40, 1600: 40}  # most at the 100 runs that the paper had


def convergence(problem: Problem, seed: int = 0) -> pd.DataFrame:
    """Return the median and central 95% of the estimates from repeated studies of `samples` runs each.

    Correlations come from Latin hypercubes. Sobol indices spend the same runs on a crossed design.
    """
    d, rng, parts = len(problem.inputs), np.random.default_rng(seed), []
    methods = CORRELATIONS if problem.uncertain.is_correlated else CORRELATIONS + SOBOL
    keys = pd.MultiIndex.from_product([methods, problem.inputs, problem.outputs], names=["method", "input", "output"])
    for samples, repeats in _REPEATS.items():
        if (base := samples // (d + 2)) < 2:
            continue
        cubes = np.array(
            [problem.uncertain.coupled(qmc.LatinHypercube(d, rng=rng).random(samples)) for _ in range(repeats)]
        )
        crossed = np.array([saltelli_design(qmc.LatinHypercube(2 * d, rng=rng).random(base), False) for _ in range(40)])
        correlations = [np.vstack(rank_correlations(x, y)) for x, y in zip(cubes, problem(cubes), strict=True)]
        sobol = [[sobol_indices(y, d) for y in problem(crossed)]] if methods != CORRELATIONS else []
        spread = np.hstack(
            [np.quantile(estimates, [0.5, 0.025, 0.975], axis=0) for estimates in (correlations, *sobol)]
        )
        parts.append(pd.DataFrame(spread.reshape(3, -1).T, keys, ["value", "low", "high"]).assign(samples=samples))
    return pd.concat(parts).reset_index()[["output", "input", "method", "samples", "value", "low", "high"]]


def main_effects(problem: Problem, seed: int = 0) -> pd.DataFrame:
    """Return each output's `mean` over the other inputs, with one input held `at` each of 21 of its quantiles."""
    d, probability = len(problem.inputs), np.linspace(0.005, 0.995, 21)
    others, parts = problem.uncertain.coupled(qmc.Sobol(d, rng=np.random.default_rng(seed)).random(256)), []
    for k, (name, distribution) in enumerate(problem.uncertain.varied.items()):
        means = problem(np.where(np.arange(d) == k, probability[:, None, None], others)).mean(axis=1)
        keys = {"input": name, "probability": probability, "at": distribution.quantile(probability)}
        parts += [
            pd.DataFrame({"output": output, **keys, "mean": m})
            for output, m in zip(problem.outputs, means.T, strict=True)
        ]
    return pd.concat(parts, ignore_index=True)
