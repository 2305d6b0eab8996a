"""A kernel as the numbers that are fitted, and their priors."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from emulator.core.arrays import FloatArray, IntArray
from emulator.gp.kernel import Kernel, Shape, Term

JITTER = 1e-11  # of the terms' variance, to keep the matrix positive in rounding

Structure = Literal["scaled", "warped", "rotated", "additive", "two-scale", "fine-scale"]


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
    def start(cls, dimensions: int, shape: Shape, rate: float = -1.2, noise: float = -6.0) -> Hyperparameters:
        blocks = {"noise": [noise], "trend": [-1.0], "variance 0": [0.0], "rates 0": [rate] * dimensions}
        return cls(shape, (np.arange(dimensions),), {name: np.array(block) for name, block in blocks.items()})

    def extended(self, structure: Structure) -> Hyperparameters:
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
        elif structure == "fine-scale":  # a second scale with no rotation of its own, for when that costs too much
            inputs.append(inputs[0])
            blocks |= {"variance 1": blocks["variance 0"] - 5, "rates 1": blocks["rates 0"] + 1}
        elif structure == "additive":
            for k in range(d):
                inputs.append(np.array([k]))
                blocks |= {f"variance {k + 1}": np.array([-2.0]), f"rates {k + 1}": np.array([-0.3])}
            blocks |= {"variance 0": np.array([-1.0]), "rates 0": np.full(d, -1.2), "noise": np.array([-7.0])}
        return replace(self, inputs=tuple(inputs), blocks=blocks)

    @property
    def vector(self) -> FloatArray:
        return np.concatenate(list(self.blocks.values()))

    def at(self, vector: FloatArray) -> Hyperparameters:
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
        floor = JITTER * (trend + sum(term.variance for term in terms))
        return Kernel(self.blocks.get("warp", np.zeros(d)), trend, tuple(terms), noise + floor)

    def prior(self) -> FloatArray:
        """Return each number's prior mean and sd, and the bounds of the search."""
        sizes = [len(block) for block in self.blocks.values()]
        return np.repeat([_PRIORS[name.split()[0]] for name in self.blocks], sizes, axis=0).T


_PRIORS = {
    "noise": (-6, 20, -28, 1),
    "trend": (0, 4, -15, 8),
    "variance": (0, 5, -20, 10),
    "rates": (-1.5, 2, -9, 4),
    "warp": (0, 0.5, -2, 2),
    "mixing": (0, 0.5, -20, 20),
}
