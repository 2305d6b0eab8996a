"""The search for transforms and a kernel, which leaves a list of fitted candidates."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from emulator.core.arrays import BoolArray, FloatArray, rms
from emulator.gp.fitting import Fit, fit
from emulator.gp.hyperparameters import Hyperparameters, Structure
from emulator.gp.kernel import Shape
from emulator.gp.scaling import Scaling

FEW, MANY, MOST = 200, 500, 2000  # the runs on which transforms, structure and final values are chosen
_GLIMPSE = 60
# Hyperparameters flatter the runs that they were fitted to. Without a penalty like Akaike's, rich kernels fit noise.
_OPTIMISM = 1.6
_WORTH_A_TERM = 0.1  # in log likelihood a run, or about a tenth of the error. A second term doubles a prediction's cost


@dataclass(frozen=True, eq=False)
class Start:
    x_scaling: Scaling
    y_scaling: Scaling
    parameters: Hyperparameters

    def extended(self, structure: Structure) -> Start:
        return self.at(self.parameters.extended(structure))

    def shaped(self, shape: Shape) -> Start:
        return self.at(replace(self.parameters, shape=shape))

    def at(self, parameters: Hyperparameters) -> Start:
        return Start(self.x_scaling, self.y_scaling, parameters)

    def fitted(self, x: FloatArray, y: FloatArray, rows: slice | BoolArray = slice(MOST), steps: int = 80) -> Candidate:
        """Fit the hyperparameters to some rows, and condition on them all."""
        t, standard = self.x_scaling.forward(x), self.y_scaling.forward(y)
        found = fit(self.parameters, t[rows], standard[rows], steps)
        found = found if len(found.t) == len(t) else Fit(found.parameters, t, standard)
        precision = found.precision()
        held_out = standard - found.weights / precision  # Rasmussen and Williams, 2006, eq. 5.12
        miss = np.abs(self.y_scaling.backward(held_out) - y).clip(1e-100, 1e100)
        stretch = np.where(self.y_scaling.sign, np.abs(y), 1) * np.maximum(self.y_scaling.spread, 1e-100)
        optimism = _OPTIMISM * len(found.parameters.vector) / len(x)
        return Candidate(
            self.x_scaling, self.y_scaling, found.parameters, found.weights, held_out, precision**-0.5,
            error=float(np.log(rms(miss) * miss.mean(axis=0)).mean() / 2 + optimism),
            surprise=float(np.log(stretch).mean() - found.log_likelihood / len(x) + optimism),
        )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Candidate(Start):
    weights: FloatArray
    held_out: FloatArray  # each run's standardised mean given the others, and its sd
    held_out_sd: FloatArray
    error: float  # the logarithm of the held-out error in the outputs' own units, between its RMS and its mean size
    surprise: float  # minus the log likelihood of a run, in those units


ERROR, SURPRISE = attrgetter("error"), attrgetter("surprise")


def _transforms(x: FloatArray, y: FloatArray, loggable: BoolArray, signed: bool) -> list[Start]:
    """Return a start with and without logarithms of the inputs, and of the outputs. The first has the fewest."""
    x_scalings = [Scaling.of(x, loggable & logged) for logged in ([False, True] if loggable.any() else [False])]
    y_scalings = [Scaling.of(y, logged) for logged in ([False, True] if Scaling.of(y, True).sign.any() else [False])]
    start = Hyperparameters.start(x.shape[1], "rational")
    return [Start(xs, ys, start) for xs in x_scalings for ys in (y_scalings[-1:] if signed else y_scalings)]


def quick_search(x: FloatArray, y: FloatArray, loggable: BoolArray, signed: bool = False) -> list[Candidate]:
    """Return a plain model, and a warped one whose transforms are chosen from a few steps on a few runs."""
    starts = _transforms(x, y, loggable, signed)
    glimpsed = min(fit_each(starts, x[:_GLIMPSE], y[:_GLIMPSE], steps=4), key=SURPRISE)
    found = fit_each([glimpsed.extended("warped"), _plain(starts[0])], x[:FEW], y[:FEW])
    return found if len(x) <= FEW else fit_each(found, x[:MANY], y[:MANY], steps=5)


def search(x: FloatArray, y: FloatArray, loggable: BoolArray, signed: bool = False) -> list[Candidate]:
    """Return every candidate that was fitted to the first `MANY` runs. One is a plain ARD-RBF model."""
    starts = _transforms(x, y, loggable, signed)
    simple = fit_each(starts, x[:FEW], y[:FEW])
    roots = dict.fromkeys([min(simple, key=SURPRISE), min(simple, key=ERROR)])
    found = [candidate for root in roots for candidate in _climb(root, x[:MANY], y[:MANY])]
    others = [each for each in simple if each not in roots]
    return found + fit_each([*others, _plain(starts[0])], x[:MANY], y[:MANY])


def _plain(start: Start) -> Start:
    return start.at(Hyperparameters.start(len(start.x_scaling.sign), "rbf", rate=0.3, noise=-5))


def _climb(root: Candidate, x: FloatArray, y: FloatArray) -> list[Candidate]:
    """Fit ever richer kernels, each starting from the most likely one so far."""
    d, tried, runs = x.shape[1], [root], len(root.weights)

    def attempt(*starts: Start) -> Candidate:
        tried.extend(fit_each(starts, x[:runs], y[:runs]))
        return min(tried, key=SURPRISE)

    best = attempt(root.at(Hyperparameters.start(d, "rational", rate=0.3, noise=-3)), root.extended("warped"))
    best = attempt(*(best.shaped(shape) for shape in ("rbf", "matern52", "matern32")))
    if len(x) > runs:
        tried, runs = fit_each(dict.fromkeys([best, min(tried, key=ERROR)]), x, y), len(x)
    simple = best = attempt()
    if d > 1 and d * (d + 2) <= len(x):
        some = max(FEW, 2 * d * (d + 2))
        rotated = sorted(fit_each(_rotations(simple), x[:some], y[:some]), key=SURPRISE)
        tried += rotated if some >= len(x) else fit_each(rotated[:2], x, y)
        best = attempt()
        best = best if "warp" in best.parameters.blocks else attempt(best.extended("warped"))
    if 1 < d <= min(20, len(x) / 6):
        best = attempt(simple.extended("additive"))
    if len(best.parameters.inputs) == 1 and 3 * len(best.parameters.vector) <= len(x):
        best = attempt(best.extended("two-scale"))
    if best is not simple:
        attempt(*(best.shaped(shape) for shape in ("rbf", "rational") if shape != best.parameters.shape))
    return tried


def _rotations(simple: Start) -> list[Start]:
    """Start from its length scales, from equal ones, and from nothing."""
    own, blocks = simple.parameters, simple.parameters.blocks
    even = blocks | {"rates 0": 0 * blocks["rates 0"] + blocks["rates 0"].max() - 0.5, "noise": blocks["noise"] + 4}
    starts = own, Hyperparameters("rational", own.inputs, even), Hyperparameters.start(len(own.inputs[0]), "rational")
    return [simple.at(each).extended("rotated") for each in starts]


def on_every_run(candidate: Candidate, x: FloatArray, y: FloatArray, signed: bool, quick: bool) -> Candidate:
    """Refit a candidate, if there are more runs than the search used."""
    if len(x) <= MANY:
        return candidate
    if quick:
        return candidate.fitted(x, y, steps=0)
    best, d = candidate.fitted(x, y, steps=8), x.shape[1]
    # A rotation of many inputs, or a second scale, has too many hyperparameters to win on a few runs, but may on all.
    if signed and "mixing 0" not in best.parameters.blocks and d * (d + 2) <= len(x):
        best = min([best, *fit_each([best.extended("rotated")], x, y, steps=25)], key=SURPRISE)
    if y.shape[1] > 1 and len(best.parameters.inputs) == 1:  # outputs that share a kernel have no average to help them
        structure: Structure = "two-scale" if 10 * d * d <= len(x) else "fine-scale"
        richer = fit_each([best.extended(structure)], x, y, steps=25)
        best = next((each for each in richer if each.surprise < best.surprise - _WORTH_A_TERM), best)
    return best


def fit_each(starts: Iterable[Start], x: FloatArray, y: FloatArray, steps: int = 80) -> list[Candidate]:
    """Fit each start, passing over any whose matrix cannot be factorised."""
    fitted = []
    for start in starts:
        with suppress(np.linalg.LinAlgError):
            if np.isfinite((candidate := start.fitted(x, y, steps=steps)).error + candidate.surprise):
                fitted.append(candidate)
    return fitted
