"""Sensitivity indices from samples. Outputs lie along the last axis, and a constant one gets NaN."""

import warnings
from itertools import combinations

import numpy as np
from SALib.analyze.sobol import first_order, second_order, total_order

from emulator.core.arrays import FloatArray, is_constant


def _ranks(values: FloatArray) -> FloatArray:
    """Return each column's ranks, ties averaged, centred and of unit length."""
    ranks = np.empty(values.shape[::-1])
    for column, result in zip(np.ascontiguousarray(values.T), ranks, strict=True):
        order = column.argsort()
        edges = np.flatnonzero(np.diff(column[order], prepend=-np.inf, append=np.inf))
        result[order] = np.repeat(edges[1:] + edges[:-1] - len(column), np.diff(edges))
    return np.asarray(ranks.T / np.maximum(np.linalg.norm(ranks, axis=1), 1e-300))


def rank_correlations(x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return PRCC and Spearman's coefficient, each inputs × outputs (Marino et al., J. Theor. Biol. 254:178, 2008).

    PRCC correlates what is left of an input's ranks, and of the output's, after regression on the other inputs' ranks.
    """
    a, b = _ranks(x), _ranks(y)
    spearman, precision = a.T @ b, np.linalg.inv(a.T @ a)
    slopes = precision @ spearman
    unexplained = np.maximum(1 - (slopes * spearman).sum(axis=0), 1e-14)
    prcc = slopes / np.sqrt(slopes**2 + np.outer(np.diag(precision), unexplained))
    return np.where(is_constant(y), np.nan, prcc), np.where(is_constant(y), np.nan, spearman)


def saltelli_design(points: FloatArray, pairs: bool) -> FloatArray:
    """Cross the two halves A and B of some points: A, B, A with each input from B, then for `pairs` the reverse."""
    a, b = np.split(points, 2, axis=1)
    swapped = np.eye(a.shape[1], dtype=bool)[:, None]
    return np.concatenate([[a, b], np.where(swapped, b, a), *([np.where(swapped, a, b)] if pairs else [])])


def sobol_indices(y: FloatArray, inputs: int) -> FloatArray:
    """Return rows of first-order, then total, then second-order indices, from the outputs on `saltelli_design`."""
    constant = is_constant(y)
    y = y - y[:2].mean(axis=(0, 1))
    y /= np.where(constant, 1, np.abs(y).max(axis=(0, 1)))  # SALib takes a small variance for none
    y = np.ascontiguousarray(y.mT).mT  # its sums run down the samples
    a, b, ab, ba = y[0], y[1], y[2 : 2 + inputs], y[2 + inputs :]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # SALib's, of constant outputs
        views = [_by_salib(a, b, ab, ba), _by_salib(b, a, ba, ab)] if len(ba) else [_by_salib(a, b, ab, ba)]
    return np.where(constant, np.nan, np.mean(views, axis=0))


def _by_salib(a: FloatArray, b: FloatArray, ab: FloatArray, ba: FloatArray) -> FloatArray:
    """A and B can swap roles, which gives a second estimate from the same samples."""
    first, total = ([order(a, mixed, b) for mixed in ab] for order in (first_order, total_order))
    second = [second_order(a, ab[j], ab[k], ba[j], b) for j, k in combinations(range(len(ba)), 2)]
    return np.array([*first, *total, *second])


def draw_margins(own: FloatArray, drawn: FloatArray) -> FloatArray:
    """Return how far below and above an estimate the central 95% of its values in posterior draws (axis 0) lie."""
    low, high = np.quantile(drawn, [0.025, 0.975], axis=0, method="weibull")
    return np.asarray(np.maximum([own - low, high - own], 0))
