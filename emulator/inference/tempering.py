"""Sequential Monte Carlo: from the prior to a target that may be narrow, curved and in many pieces.

The target is prior × exp(tilt(score, T)) at the temperature T = 1. The temperature falls in steps that leave a third of
the sample's weight. After each, short Markov chains start from the weighted sample, and their states are the next one
(Dau and Chopin, "Waste-free sequential Monte Carlo", J. R. Stat. Soc. B 84:114, 2022).

There are two samples, and each one's chains move by a mixture that is fitted to the other. A mixture fitted to the
chains' own starts would drive them out of rare modes, and one sample restores a mode that the other has lost.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from emulator.core.arrays import FloatArray, IntArray
from emulator.core.progress import Progress, quietly
from emulator.core.threads import on_all_cores
from emulator.inference.mixture import Mixture
from emulator.inference.prior import Prior
from emulator.inference.shear import Shear

Score = Callable[[FloatArray], FloatArray]  # of inputs, a row each. Lower is better, and NaN is impossible
Tilt = Callable[[FloatArray, float], FloatArray]

_CHAINS, _KEPT_STATES = 2048, 4  # in each sample. With half as many chains, sixteen modes in ten inputs come out uneven
_KEPT_WEIGHT = 1 / 3
_MOST_STAGES = 100
# The correlation with their starts at which chains stop, and the most steps for that: in a stage, and at the end.
_BETWEEN, _FINALLY = (0.4, 64), (0.12, 256)
# The steps past which the last stage is run twice. Slow chains fill a thin arm more slowly still, and their correlation
# hardly shows it, as the arm holds little of any input's variance.
_SLOW = 40


def annealed(scores: FloatArray, temperature: float) -> FloatArray:
    """For a score that is minus the log likelihood."""
    return -scores / temperature


def bounded(scores: FloatArray, temperature: float) -> FloatArray:
    """For the region where the score is at most 1."""
    return np.where(scores <= temperature, 0.0, -np.inf)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    inputs: FloatArray  # equally weighted draws, in a random order
    effective_size: float  # for the input that moves slowest
    log_evidence: float  # the logarithm of the prior's mean of exp(tilt)
    reached: bool  # if not, the draws are the nearest that it came to the target

    def reweighted(self, log_weights: FloatArray, rng: np.random.Generator) -> Sample:
        weights = softmax(log_weights)
        return replace(
            self,
            inputs=rng.permutation(self.inputs[_systematic(weights, len(weights), rng)]),
            effective_size=self.effective_size / float(len(weights) * weights @ weights),
            log_evidence=self.log_evidence + logsumexp(log_weights) - np.log(len(weights)),
        )


def temper(
    score: Score,
    prior: Prior,
    tilt: Tilt,
    rng: np.random.Generator,
    worst: float = np.inf,
    progress: Progress = quietly,
    *,
    rough: bool = False,
) -> Sample:
    """Sample the target, or give up once the scores have plainly settled above `worst`.

    A `rough` sample skips the last stage, which only makes the draws independent, and so has no effective size.
    """
    pair = [_Chains(score, prior, tilt, own) for own in rng.spawn(2)]
    temperature, log_evidence, memory = np.inf, 0.0, 1.0

    def stage(temperature: float, effort: tuple[float, int]) -> tuple[float, float]:
        log_weights = [tilt(each.scores, temperature) - each.tilts for each in pair]
        weights = [softmax(each) for each in log_weights]
        resampled = [each.states[_systematic(w, len(w), rng)] for each, w in zip(pair, weights, strict=True)]
        for each, own, other in zip(pair, weights, list(on_all_cores(_imitation, resampled))[::-1], strict=True):
            each.start(own, *other, temperature)
        memories = on_all_cores(partial(_Chains.mix, forgotten=effort[0], most_steps=effort[1]), pair)
        return float(logsumexp(log_weights) - np.log(np.size(log_weights))), max(memories)

    possible = all(np.isfinite(each.scores).any() for each in pair)
    for _ in progress(range(_MOST_STAGES * possible), None, "Sampling"):
        earlier = temperature
        temperature = max(_next_temperature(each.scores, each.tilts, tilt, earlier) for each in pair)
        log_evidence += stage(temperature, _BETWEEN)[0]
        scores = np.concatenate([each.scores for each in pair])
        # In a bowl of 50 inputs or fewer, the floor is under six of these gaps below the sample's least.
        hopeless = scores.min() - 6 * (scores.mean() - scores.min()) > worst
        if temperature == 1 and not rough:
            memory = stage(temperature, _FINALLY)[1]
            if max(each.steps for each in pair) > _SLOW:
                memory = stage(temperature, _FINALLY)[1]
        if temperature == 1 or temperature > 0.999 * earlier or hopeless:
            break
    points = rng.permutation(np.vstack([each.states[_KEPT_STATES - 1 :: _KEPT_STATES] for each in pair]))
    return Sample(
        inputs=prior.inputs(points),
        effective_size=len(points) * (1 - memory) / (1 + memory),  # as if each draw began where another ended
        log_evidence=log_evidence if temperature == 1 else -np.inf,
        reached=temperature == 1,
    )


def _imitation(points: FloatArray) -> tuple[Shear, Mixture]:
    shear = Shear.fitted(points)
    return shear, Mixture.fitted(shear.flat(points))


def _next_temperature(scores: FloatArray, tilts: FloatArray, tilt: Tilt, temperature: float) -> float:
    """Bisect, in the logarithm, for the lowest that keeps enough of the weight."""
    possible = np.isfinite(scores)
    scores, tilts = scores[possible], tilts[possible]

    def is_gentle(log_t: float) -> bool:
        if np.isinf(top := (logs := tilt(scores, np.exp(log_t)) - tilts).max()):
            return False
        weights = np.exp(np.maximum(logs - top, -50))
        return bool(weights.sum() ** 2 >= _KEPT_WEIGHT * len(scores) * (weights @ weights))

    low, high = 0.0, min(np.log(temperature), 200)
    if is_gentle(low):
        return 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (low, middle) if is_gentle(middle) else (middle, high)
    return float(np.exp(high))


def _systematic(weights: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    shares = weights.cumsum()
    return np.asarray(shares.searchsorted((np.arange(count) + 1 - rng.random()) / count * shares[-1]))


class _Chains:
    """Metropolis chains, side by side, whose moves come from a mixture that imitates their target."""

    def __init__(self, score: Score, prior: Prior, tilt: Tilt, rng: np.random.Generator) -> None:
        self._score, self._prior, self._tilt, self._rng = score, prior, tilt, rng
        self.states = prior.points(_CHAINS * _KEPT_STATES, rng)  # chain by chain
        self.scores, self.tilts = self._scored(self.states), np.zeros(len(self.states))
        self._angle, self._jumping = 1.0, 0.5  # of a local move, and the share of moves that forget the point

    def _scored(self, points: FloatArray) -> FloatArray:
        scores = self._score(self._prior.inputs(points))
        return np.where(np.isnan(scores), np.inf, scores)

    def start(self, weights: FloatArray, shear: Shear, mixture: Mixture, temperature: float) -> None:
        chosen = _systematic(weights, _CHAINS, self._rng)
        self._points, self._scores = self.states[chosen], self.scores[chosen]
        self._shear, self._mixture, self._temperature, self._flat = (
            shear,
            mixture,
            temperature,
            shear.flat(self._points),
        )
        self._memberships, log_mixture = mixture.memberships(self._flat)
        self._excess = self._prior.log_density(self._points) + self._tilt(self._scores, temperature) - log_mixture

    def mix(self, forgotten: float, most_steps: int) -> float:
        """Step until the chains' correlation with their starts is `forgotten`, keep some states, and return it."""
        first, recent, memory, self.steps = self._points, list[tuple[FloatArray, FloatArray]](), 1.0, 0
        while len(recent) < _KEPT_STATES or (memory > forgotten and self.steps < most_steps):
            for _ in range(1 + self.steps // 8):
                self._step()
                self.steps += 1
            recent.append((self._points, self._scores))
            memory = _memory(first, self._points)
        kept = [recent[round(k)] for k in np.linspace(-1, len(recent) - 1, _KEPT_STATES + 1)[1:]]
        self.states = np.stack([points for points, _ in kept], axis=1).reshape(-1, first.shape[1])
        self.scores = np.stack([scores for _, scores in kept], axis=1).ravel()
        self.tilts = self._tilt(self.scores, self._temperature)
        return memory

    def _step(self) -> None:
        """The moves keep the mixture, so they are accepted by the ratio of target / mixture."""
        jumps = self._rng.random(_CHAINS) < self._jumping
        angles = np.where(jumps, np.pi / 2, np.minimum(self._angle * 2 ** self._rng.uniform(-1, 1, _CHAINS), 1.5))
        proposed = self._shear.curved(flat := self._mixture.moved(self._flat, self._memberships, angles, self._rng))
        log_prior, scores = self._prior.log_density(proposed), np.full(_CHAINS, np.inf)
        if (inside := np.isfinite(log_prior)).any():
            scores[inside] = self._scored(proposed[inside])
        memberships, log_mixture = self._mixture.memberships(flat)
        excess = log_prior + self._tilt(scores, self._temperature) - log_mixture
        taken = excess - self._excess > -self._rng.exponential(size=_CHAINS)
        self._points = np.where(taken[:, None], proposed, self._points)
        self._flat = np.where(taken[:, None], flat, self._flat)
        self._scores = np.where(taken, scores, self._scores)
        self._excess[taken], self._memberships[:, taken] = excess[taken], memberships[:, taken]
        # Local moves aim to be taken three times in ten, and each kind is used by how far it carries the chains.
        self._angle = float(np.clip(self._angle * np.exp(taken[~jumps].mean() - 0.3), 1e-3, 1.2))
        far, near = taken[jumps].mean(), (taken * (1 - np.cos(angles)))[~jumps].mean()
        self._jumping = float(np.clip((far**2 + 1e-9) / (far**2 + near**2 + 2e-9), 0.1, 0.7))


def _memory(first: FloatArray, last: FloatArray) -> float:
    """Return the largest correlation of any input with its own earlier value. Chains that are all alike have 1."""
    a, b = first - first.mean(axis=0), last - last.mean(axis=0)
    return float((((a * b).mean(axis=0) + 1e-300) / (a.std(axis=0) * b.std(axis=0) + 1e-300)).max().clip(0, 1))
