"""One spectrum against every hypothesis: which it supports, and what it says of the inputs."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtr, softmax

from emulator.core.arrays import BoolArray, FloatArray
from emulator.inference.likelihood import MISFIT_P
from emulator.inference.marginals import VAGUE
from emulator.inference.sampler import Sampler
from emulator.study.study import THICKNESSES, Study

ADEQUATE, _WANTED, _ROUNDS = 100, 250, 16  # effective draws needed and aimed at, and the rounds allowed for that
_RELEVANT = 1e-3  # the least probability of a tissue at which its own inputs are still estimated


class Posterior:
    """Equally probable hypotheses, each sampled as far as some result needs it."""

    def __init__(self, samplers: Sequence[Sampler], y: FloatArray) -> None:
        self._y, self._points = y, len(y)
        self._studies = [sampler.hypothesis.study for sampler in samplers]
        self._samplers = samplers
        self._all = np.ones(len(samplers), bool)
        self._has = {name: np.array([_has(s, name) for s in self._studies]) for name in inferred(self._studies)}
        due = set(range(len(samplers)))
        while due:
            for k in sorted(due):
                self._samplers[k].refine()
            due = self._due()

    def _due(self) -> set[int]:
        samplers = self._samplers
        if all(s.misfit.min() > 10 * self._points + 200 and s.rounds > 1 for s in samplers):
            return set()  # nothing comes near, and more draws would not change that
        best = max(s.log_evidence for s in samplers)
        due = {
            k for k, s in enumerate(samplers) if s.rounds < 3 and s.effective_size < 30 and s.log_evidence > best - 15
        }
        groups = (self._scatter(among) for among in (self._all, *self._estimable().values()))
        due |= {int(scatter.argmax()) for scatter in groups if scatter.sum() > 1 / _WANTED}
        return {k for k in due if samplers[k].rounds < _ROUNDS}

    def _shares(self, among: BoolArray) -> FloatArray:
        return np.asarray(softmax(np.where(among, [s.log_evidence for s in self._samplers], -np.inf)))

    def _scatter(self, among: BoolArray) -> FloatArray:
        """Return each hypothesis's part of one over the effective size of their pooled draws."""
        return np.asarray(self._shares(among) ** 2 / [s.effective_size for s in self._samplers])

    def _estimable(self) -> dict[str, BoolArray]:
        share = self._shares(self._all)
        return {
            n: has
            for n, has in self._has.items()
            if has.any() and (n in THICKNESSES.values() or share @ has > _RELEVANT)
        }

    @property
    def fitted(self) -> FloatArray:
        """The posterior mean of the model's log spectrum, at the measured frequencies."""
        means = [s.weights @ s.log_spectra @ s.likelihood.mapping for s in self._samplers]
        return np.asarray(self._shares(self._all) @ means)

    def summary(self) -> dict[str, object]:
        """Return the results by column. What rests on an inadequate sample is withheld, never returned."""
        share, size = self._shares(self._all), 1 / self._scatter(self._all).sum()
        p_value = share @ [s.weights @ chdtrc(self._points, s.misfit) for s in self._samplers]
        row: dict[str, object] = {
            "fits_model": bool(p_value >= MISFIT_P),
            "fit_p_value": p_value,
            "effective_samples": size,
        }
        if p_value < MISFIT_P:
            return row | {"note": "no study could have produced this spectrum"}
        if size < ADEQUATE:
            return row | {"note": "the sampler did not converge: is the noise set too low?"}
        row |= {column: min(1.0, share @ have) for column, have in probabilities(self._studies).items()}
        vague, withheld = [], []
        for name, among in self._estimable().items():
            if self._scatter(among).sum() > 1 / ADEQUATE:
                withheld.append(name)
                continue
            parts = [
                (w, s, *_marginal(s, name))
                for w, s in zip(self._shares(among), self._samplers, strict=True)
                if w > 1e-6
            ]
            values, weights = np.hstack([(values, w * s.weights) for w, s, values, _ in parts])
            limits = np.quantile(values, [0.5, 0.05, 0.95], weights=weights, method="inverted_cdf")
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), limits, strict=True))
            if sum(w * narrowing for w, *_, narrowing in parts) > VAGUE:
                vague.append(name)
        return row | {
            "undetermined": ", ".join(vague),
            "note": f"too few draws for {', '.join(withheld)}" * bool(withheld),
        }

    def gain_density(self, sd: float, grid: FloatArray) -> FloatArray:
        """Return the posterior density of a log gain of this `sd`, which is part of the likelihood's covariance."""
        density = np.zeros(len(grid))
        for share, sampler in zip(self._shares(self._all), self._samplers, strict=True):
            direction = sd**2 * sampler.likelihood.whitener.sum(axis=0)
            means = sampler.likelihood.residuals(self._y, sampler.log_spectra) @ direction
            variance = max(sd**2 - direction @ direction, (grid[1] - grid[0]) ** 2)
            density += (
                share * np.exp(-((grid[:, None] - means) ** 2) / (2 * variance)) @ sampler.weights / np.sqrt(variance)
            )
        return density


def probabilities(studies: Sequence[Study]) -> dict[str, list[bool]]:
    """Name the column of each tissue and each layer, and tell which studies have it."""
    labels = sorted({study.label for study in studies})
    tissues = {f"p_tissue_{x}" if x in THICKNESSES else f"p_{x}": [s.label == x for s in studies] for x in labels}
    return tissues | {f"p_{name}": [_has(s, scalar) for s in studies] for name, scalar in _layers(studies).items()}


def inferred(studies: Sequence[Study]) -> list[str]:
    """Name the inputs that get a posterior."""
    return list(dict.fromkeys([*_layers(studies).values(), *(name for s in studies for name in s.uncertain.varied)]))


def _layers(studies: Sequence[Study]) -> dict[str, str]:
    """Return the layers that some study has, and the one that the paper asks about."""
    return {name: x for name, x in THICKNESSES.items() if name == "fascia" or any(_has(s, x) for s in studies)}


def _has(study: Study, name: str) -> bool:
    fixed = study.uncertain.fixed
    return name in study.uncertain.varied or (name in fixed and (name not in THICKNESSES.values() or fixed[name] > 0))


def _marginal(sampler: Sampler, name: str) -> tuple[FloatArray, float]:
    """Return an input's draws, and their sd over the prior's on the scale on which the prior is uniform."""
    study = sampler.hypothesis.study
    if name not in study.uncertain.varied:
        return np.full(len(sampler.z), study.uncertain.fixed[name]), 0.0
    u = study.uncertain.coupled(ndtr(sampler.z))[:, list(study.uncertain.varied).index(name)]
    return study.uncertain.varied[name].quantile(u), float(
        np.sqrt(12 * sampler.weights @ (u - sampler.weights @ u) ** 2)
    )
