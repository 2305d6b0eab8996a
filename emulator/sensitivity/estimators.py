"""Sensitivity indices from samples. Outputs lie along the last axis, and a constant one gets NaN."""

import warnings

import numpy as np
from SALib.analyze.sobol import first_order, total_order
from scipy.special import ndtr

from emulator.core.arrays import FloatArray, is_constant
from emulator.study.inputs import normal_scores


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
        views = [_one_way(a, b, ab, ba), _one_way(b, a, ba, ab)] if len(ba) else [_one_way(a, b, ab, ba)]
    return np.where(constant, np.nan, np.mean(views, axis=0))


def _one_way(a: FloatArray, b: FloatArray, ab: FloatArray, ba: FloatArray) -> FloatArray:
    """A and B can swap roles, which gives a second estimate from the same samples.

    Sⱼₖ = E(BAⱼ ABₖ − A B) / V − Sⱼ − Sₖ, as in SALib (Saltelli, Comput. Phys. Commun. 145:280, 2002). That works
    out V and each Sⱼ again for every pair, so here one product serves them all.
    """
    first, total = (np.array([order(a, mixed, b) for mixed in ab]) for order in (first_order, total_order))
    j, k = np.triu_indices(len(ba), 1)
    products = (ba.transpose(2, 0, 1) @ ab.transpose(2, 1, 0))[:, j, k].T - np.vecdot(a.T, b.T)
    closed = products / (len(a) * np.var([a, b], axis=(0, 1)).clip(1e-300))
    return np.vstack([first, total, closed - first[j] - first[k]])


def shapley_design(points: FloatArray, correlation: FloatArray) -> FloatArray:
    """Return d + 1 blocks of probabilities from 3d coordinates: two draws, and an order of the inputs.

    Block l keeps the first l inputs of that order from the first draw, and draws the rest given them. In that order
    the Cholesky factor is triangular, so swapping the later independent normals does just that.
    """
    first, second, keys = np.split(points, 3, axis=1)
    order, d = keys.argsort(axis=1), keys.shape[1]
    factor = np.linalg.cholesky(correlation[order[:, :, None], order[:, None, :]])
    kept = (np.arange(d) < np.arange(d + 1)[:, None])[:, None]
    own, other = (np.take_along_axis(normal_scores(each), order, axis=1) for each in (first, second))
    scores = np.matvec(factor, np.where(kept, own, other))
    return np.asarray(ndtr(np.take_along_axis(scores, order.argsort(axis=1)[None], axis=2)))


def shapley_effects(points: FloatArray, y: FloatArray) -> FloatArray:
    """Return each input's share of the variance, inputs × outputs, from the outputs on `shapley_design`.

    Knowing the inputs u leaves the variance ½ E(y − y_u)², where y_u shares only those. An input's effect is how much
    less it leaves, on average over the orders (after Goda, Reliab. Eng. Syst. Saf. 213:107702, 2021).
    """
    places = np.split(points, 3, axis=1)[2].argsort(axis=1).argsort(axis=1).T
    gains = -np.diff(np.square((y - y[-1]) / np.maximum(np.ptp(y[-1], axis=0), 1e-300)), axis=0)
    effects = np.take_along_axis(gains, places[:, :, None], axis=0).mean(axis=1)
    return np.asarray(np.where(is_constant(y), np.nan, effects / np.maximum(effects.sum(axis=0), 1e-300)))


def draw_margins(own: FloatArray, drawn: FloatArray) -> FloatArray:
    """Return how far below and above an estimate the central 95% of its values in posterior draws (axis 0) lie."""
    low, high = np.quantile(drawn, [0.025, 0.975], axis=0, method="weibull")
    return np.asarray(np.maximum([own - low, high - own], 0))
