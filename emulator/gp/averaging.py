"""Which candidates to average, and with what shares."""

import numpy as np
from scipy.special import softmax

from emulator.core.arrays import FloatArray
from emulator.gp.candidates import Candidate
from emulator.gp.process import blended

# A candidate's share falls as this power of its held-out error. A higher one is nearly a choice of the best, which on a
# hundred noisy runs is mostly luck.
_SHARPNESS = 5.0
# One run in a corner can decide the held-out error of an exact simulator, and there the likelihood says more. Its power
# rises by this for each factor e by which the error is under a seventh of the spread, for four such factors.
_TRUST = 3.0
_MOST_MEMBERS, _CLOSE = 4, 0.02  # of the squared error, within which a few members stand for all


def chosen(candidates: list[Candidate], y: FloatArray) -> tuple[list[Candidate], FloatArray]:
    """Return a few candidates, weightiest first, and their shares. Each stands for those that predict as it does."""
    error, surprise = np.transpose([(each.error, each.surprise) for each in candidates])
    spread = y.std(axis=0).clip(1e-100)
    logged = np.array([each.y_scaling.sign.any() for each in candidates])
    trust = _TRUST * np.clip(np.log(spread).mean() - error.min() - 2, 0, 4)
    for family in (logged == each for each in set(logged)):  # the likelihood favours logarithms for the small values
        surprise[family] -= surprise[family][(_SHARPNESS * error + trust * surprise)[family].argmin()]
    weights = softmax(-_SHARPNESS * error - trust * surprise)
    order = [k for k in np.argsort(-weights, kind="stable") if weights[k] > 0.01]
    candidates, weights = [candidates[k] for k in order], weights[order]

    def held_out(members: list[int], shares: FloatArray) -> FloatArray:
        scalings, means = zip(*((candidates[k].y_scaling, candidates[k].held_out) for k in members), strict=True)
        return np.asarray(scalings[0].backward(blended(scalings, means, shares, y).mean) / spread)

    alone = np.array([held_out([k], np.ones(1)).ravel() for k in range(len(order))]).clip(-1e50, 1e50)
    distances, whole = np.square(alone[:, None] - alone).sum(axis=2), held_out(list(range(len(order))), weights)

    def shares(members: list[int]) -> FloatArray:
        return np.asarray(np.bincount(distances[:, members].argmin(axis=1), weights, len(members)) / weights.sum())

    def gap(members: list[int]) -> float:
        return float(np.square(held_out(members, shares(members)) - whole).mean())

    members, close = [0], _CLOSE * np.square(whole - y / spread).mean()
    most = _MOST_MEMBERS if y.shape[1] == 1 else 1  # a whole spectrum is wanted by the million
    while len(members) < min(most, len(order)) and gap(members) > close:
        members = min(([*members, k] for k in range(len(order)) if k not in members), key=gap)
    return [candidates[k] for k in members], shares(members)
