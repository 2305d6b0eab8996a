"""Fitting a kernel's hyperparameters with GPy, by the marginal likelihood under weak priors."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import GPy
import numpy as np
from scipy.optimize import Bounds, minimize

from emulator.core.arrays import FloatArray, IntArray
from emulator.gp.kernel import Kernel, Shape, Term

_JITTER = 1e-11  # of the terms' variance. GPy's own is a fixed 1e-8, more than a good emulator's whole error

Structure = Literal["scaled", "warped", "rotated", "additive", "two-scale"]


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    """A kernel as unconstrained numbers, in named blocks, each with a Gaussian prior.

    `noise` and `trend` are logarithms. So are each term's `variance k` and `rates k` (inverse length scales).
    `mixing k` is B in the metric diag(rates) × (I + B). `inputs` lists the inputs that each term sees.
    """

    shape: Shape
    inputs: tuple[IntArray, ...]
    blocks: dict[str, FloatArray]

    @classmethod
    def start(cls, dimensions: int, shape: Shape, rate: float = -1.2, noise: float = -6.0) -> "Hyperparameters":
        blocks = {"noise": [noise], "trend": [-1.0], "variance 0": [0.0], "rates 0": [rate] * dimensions}
        return cls(shape, (np.arange(dimensions),), {name: np.array(block) for name, block in blocks.items()})

    def extended(self, structure: Structure) -> "Hyperparameters":
        """Return the same kernel, or nearly, with more freedom."""
        d, blocks, inputs = len(self.inputs[0]), dict(self.blocks), list(self.inputs)
        if structure == "warped":
            blocks.setdefault("warp", np.zeros(d))
        elif structure == "rotated":
            blocks["mixing 0"] = np.zeros(d * d)
        elif structure == "two-scale":
            inputs.append(inputs[0])
            blocks |= {name.replace("0", "1"): block for name, block in blocks.items() if name.endswith(" 0")}
            blocks |= {"variance 1": blocks["variance 0"] - 7, "rates 1": blocks["rates 0"] + 0.7}
        elif structure == "additive":
            for k in range(d):
                inputs.append(np.array([k]))
                blocks |= {f"variance {k + 1}": np.array([-2.0]), f"rates {k + 1}": np.array([-0.3])}
            blocks |= {"variance 0": np.array([-1.0]), "rates 0": np.full(d, -1.2), "noise": np.array([-7.0])}
        return replace(self, inputs=tuple(inputs), blocks=blocks)

    @property
    def vector(self) -> FloatArray:
        return np.concatenate(list(self.blocks.values()))

    def at(self, vector: FloatArray) -> "Hyperparameters":
        ends = np.cumsum([len(block) for block in self.blocks.values()])
        blocks = {name: vector[end - len(b) : end] for (name, b), end in zip(self.blocks.items(), ends, strict=True)}
        return Hyperparameters(self.shape, self.inputs, blocks)

    def kernel(self) -> Kernel:
        d, terms = len(self.inputs[0]), []
        for k, inputs in enumerate(self.inputs):
            metric = np.zeros((d, len(inputs)))
            metric[inputs] = np.diag(rates := np.exp(self.blocks[f"rates {k}"]))
            if f"mixing {k}" in self.blocks:
                metric += rates[:, None] * self.blocks[f"mixing {k}"].reshape(d, d) * (1 - np.eye(d))
            terms.append(Term(self.shape, float(np.exp(self.blocks[f"variance {k}"][0])), metric))
        trend, noise = (float(np.exp(self.blocks[name][0])) for name in ("trend", "noise"))
        floor = _JITTER * (trend + sum(term.variance for term in terms))
        return Kernel(self.blocks.get("warp", np.zeros(d)), trend, tuple(terms), noise + floor)


_PRIORS = {  # mean, sd, and the bounds of the search
    "noise": (-6, 20, -28, 1),
    "trend": (0, 4, -15, 8),
    "variance": (0, 5, -20, 10),
    "rates": (-1.5, 2, -9, 4),
    "warp": (0, 0.5, -2, 2),
    "mixing": (0, 0.5, -20, 20),
}


def fit(start: Hyperparameters, t: FloatArray, y: FloatArray, steps: int = 200) -> Hyperparameters:
    """Return the most probable hyperparameters for standardised inputs `t` and outputs `y`, a column each."""
    sizes = [len(block) for block in start.blocks.values()]
    mean, sd, low, high = np.repeat([_PRIORS[name.split()[0]] for name in start.blocks], sizes, axis=0).T
    exact = GPy.inference.latent_function_inference.ExactGaussianInference(jitter=0)
    model = GPy.core.GP(t, y, _GPyKernel(start), GPy.likelihoods.Gaussian(variance=0.0), inference_method=exact)
    model.update_model(False)

    def cost(vector: FloatArray) -> tuple[float, FloatArray]:
        model.kern.vector[:] = vector
        model.parameters_changed()
        z = (vector - mean) / sd  # outputs that share a kernel are much alike, so together they count as one
        return z @ z / 2 - model.log_likelihood() / y.shape[1], z / sd - model.kern.vector.gradient / y.shape[1]

    options: Any = {"maxfun": steps, "maxcor": 30, "ftol": 3e-6}
    result = minimize(
        cost, start.vector.clip(low, high), jac=True, method="L-BFGS-B", bounds=Bounds(low, high), options=options
    )
    return start.at(result.x)


class _GPyKernel(GPy.kern.Kern):
    """`Kernel` as GPy sees it: the covariance of the runs, and the chain rule back to the hyperparameters."""

    def __init__(self, layout: Hyperparameters) -> None:
        super().__init__(len(layout.inputs[0]), None, "emulator")
        self.layout = layout
        self.vector = GPy.Param("vector", layout.vector)
        self.link_parameter(self.vector)

    def K(self, X: FloatArray, X2: None = None) -> FloatArray:
        kernel = self._kernel = self.layout.at(np.array(self.vector)).kernel()
        u = self._u = kernel.warped(np.asarray(X))
        self._arguments = [term.left(u) @ term.right(u) for term in kernel.terms]
        self._correlations = [term.correlation(s.copy()) for term, s in zip(kernel.terms, self._arguments, strict=True)]
        covariance: FloatArray = (kernel.trend * u) @ u.T + kernel.trend
        for term, correlation in zip(kernel.terms, self._correlations, strict=True):
            covariance += term.variance * correlation
        covariance.flat[:: len(u) + 1] += kernel.noise
        return covariance

    def update_gradients_full(self, dL_dK: FloatArray, X: FloatArray, X2: None = None) -> None:
        kernel, u, t = self._kernel, self._u, np.asarray(X)
        by_u = 2 * kernel.trend * (dL_dK @ u)
        by_noise = np.trace(dL_dK)
        gradient = {
            "noise": by_noise * np.exp(self.vector[0]),
            "trend": kernel.trend * (dL_dK.sum() + _JITTER * by_noise) + np.vdot(u, by_u) / 2,
        }
        for k, (term, inputs) in enumerate(zip(kernel.terms, self.layout.inputs, strict=True)):
            pull = dL_dK * term.slope(self._arguments[k], self._correlations[k])
            z = u @ term.metric
            by_z = 2 * term.variance * (pull @ z - pull.sum(axis=1)[:, None] * z)
            by_u += by_z @ term.metric.T
            by_metric, metric = u[:, inputs].T @ by_z, term.metric[inputs]
            gradient[f"variance {k}"] = term.variance * (np.vdot(dL_dK, self._correlations[k]) + _JITTER * by_noise)
            gradient[f"rates {k}"] = (by_metric * metric).sum(axis=1)
            gradient[f"mixing {k}"] = by_metric * np.diag(metric)[:, None] * (1 - np.eye(len(inputs)))
        small = np.abs(kernel.warp) < 1e-6
        by_warp = np.where(small, t**2 / 2, (t * np.exp(kernel.warp * t) - u) / np.where(small, 1, kernel.warp))
        gradient["warp"] = (by_u * by_warp).sum(axis=0)
        self.vector.gradient = np.concatenate([np.ravel(gradient[name]) for name in self.layout.blocks])
