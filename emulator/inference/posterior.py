"""One spectrum against every hypothesis: which it supports, and what it says of the inputs."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, softmax

from emulator.core.arrays import FloatArray
from emulator.inference.marginals import CENTRAL, VAGUE
from emulator.inference.neighbours import Neighbours
from emulator.study.study import THICKNESSES, Study

_RELEVANT = 1e-3  # the least probability of a tissue at which its own inputs are still estimated
_NEGLIGIBLE = 1e-4  # a share of a posterior


class Posterior:
    """Equally probable hypotheses, each with its draws."""

    def __init__(self, parts: Sequence[Neighbours]) -> None:
        waiting = list(parts)
        while waiting:  # refining the best may show that it was flattered, and then the next matters
            waiting.sort(key=lambda part: part.log_evidence)
            if waiting[-1].log_evidence < max(part.log_evidence for part in parts) + np.log(_NEGLIGIBLE):
                break
            waiting.pop().refine()
        self._parts, self._evidence = parts, np.array([part.log_evidence for part in parts])
        self.shares: FloatArray = softmax(self._evidence)

    def _likely(self, among: Sequence[bool] | bool = True) -> list[tuple[float, Neighbours]]:
        shares = softmax(np.where(among, self._evidence, -np.inf))
        return [(share, part) for share, part in zip(shares, self._parts, strict=True) if share > _NEGLIGIBLE]

    @property
    def fitted(self) -> FloatArray:
        return np.average([part.fitted for _, part in self._likely()], 0, [share for share, _ in self._likely()])

    @property
    def p_value(self) -> float:
        return float(sum(share * part.p_value for share, part in self._likely()))

    @property
    def effective_size(self) -> float:
        return float(1 / sum(share**2 * part.weights @ part.weights for share, part in self._likely()))

    def summary(self, having: dict[str, list[bool]], inputs: dict[str, list[bool]]) -> dict[str, object]:
        """Return the results by column, given which hypotheses have each of `probabilities`, and of `inferred`."""
        row: dict[str, object] = {column: min(1.0, self.shares @ have) for column, have in having.items()}
        vague = []
        for name, has in inputs.items():
            if not any(has) or (name not in THICKNESSES.values() and self.shares @ has <= _RELEVANT):
                continue
            parts = [(share, part.weights, *_marginal(part, name)) for share, part in self._likely(has)]
            values, weights = np.hstack([(values, share * weights) for share, weights, values, _ in parts])
            order = values.argsort()
            places = (total := weights[order].cumsum()).searchsorted(np.multiply(list(CENTRAL.values()), total[-1]))
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), values[order[places]], strict=True))
            if sum(share * narrowing for share, *_, narrowing in parts) > VAGUE:
                vague.append(name)
        return row | {"undetermined": ", ".join(vague)}

    def gain_density(self, direction: FloatArray, sd: float, grid: FloatArray) -> FloatArray:
        """Return the posterior density of a log gain of this `sd`, which is part of the likelihood's covariance."""
        density = np.zeros(len(grid))
        for share, part in self._likely():
            loading = sd**2 * direction @ part.likelihood.whitener
            means, variance = part.residuals @ loading, max(sd**2 - loading @ loading, (grid[1] - grid[0]) ** 2)
            bells = np.exp(np.maximum(-((grid[:, None] - means) ** 2) / (2 * variance), -50))
            density += share * bells @ part.weights / np.sqrt(variance)
        return density


def probabilities(studies: Sequence[Study]) -> dict[str, list[bool]]:
    """Name the column of each tissue and each layer, and tell which studies have it."""
    labels = sorted({study.label for study in studies})
    tissues = {f"p_tissue_{x}" if x in THICKNESSES else f"p_{x}": [s.label == x for s in studies] for x in labels}
    return tissues | {f"p_{name}": [_has(s, scalar) for s in studies] for name, scalar in _layers(studies).items()}


def inferred(studies: Sequence[Study]) -> dict[str, list[bool]]:
    """Name the inputs that get a posterior, and tell which studies have each."""
    names = [*_layers(studies).values(), *(name for study in studies for name in study.uncertain.varied)]
    return {name: [_has(study, name) for study in studies] for name in names}


def _layers(studies: Sequence[Study]) -> dict[str, str]:
    """Return the layers that some study has, and the one that the paper asks about."""
    return {name: x for name, x in THICKNESSES.items() if name == "fascia" or any(_has(s, x) for s in studies)}


def _has(study: Study, name: str) -> bool:
    fixed = study.uncertain.fixed
    return name in study.uncertain.varied or (name in fixed and (name not in THICKNESSES.values() or fixed[name] > 0))


def _marginal(part: Neighbours, name: str) -> tuple[FloatArray, float]:
    """Return an input's draws, and their sd over the prior's on the scale on which the prior is uniform."""
    varied = (uncertain := part.hypothesis.study.uncertain).varied
    if name not in varied:
        return np.full(len(part.weights), uncertain.fixed[name]), 0.0
    u = ndtr(part.z[:, list(varied).index(name)])
    return varied[name].quantile(u), float(np.sqrt(12 * part.weights @ (u - part.weights @ u) ** 2))
