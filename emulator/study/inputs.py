"""The inputs of a simulator, each fixed or drawn from a distribution, and perhaps correlated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import ndtr, ndtri

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, listed, suggest
from emulator.core.schema import Number, Record
from emulator.study.distributions import Distribution


class Correlation(Record):
    """Spearman's coefficient between two inputs."""

    inputs: tuple[str, str]
    rank: Number = Field(gt=-1, lt=1)

    @property
    def latent(self) -> float:
        """The correlation of two normal variables whose ranks have this one."""
        return float(2 * np.sin(np.pi * self.rank / 6))


@dataclass(frozen=True)
class UncertainInputs:
    """`stated` are those that a study lists, and `defaults` what its simulator takes for any other.

    Each varied input is x = F⁻¹(Φ(z)), and the z are jointly normal: a Gaussian copula.
    """

    stated: Mapping[str, float | Distribution]
    defaults: Mapping[str, float] = field(default_factory=dict)
    correlations: Sequence[Correlation] = ()

    @property
    def varied(self) -> dict[str, Distribution]:
        return {name: value for name, value in self.stated.items() if not isinstance(value, float)}

    @property
    def fixed(self) -> dict[str, float]:
        return {name: value for name, value in {**self.defaults, **self.stated}.items() if isinstance(value, float)}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: (v, v) if isinstance(v, float) else (v.low, v.high) for name, v in self.stated.items()}

    @property
    def medians(self) -> dict[str, float]:
        return {name: value.item() for name, value in self.columns_at(np.full((1, len(self.varied)), 0.5)).items()}

    @property
    def latent_correlation(self) -> FloatArray:
        """The correlation matrix of the z. A correlation with an input that has been fixed counts for nothing."""
        names = list(self.varied)
        matrix = np.eye(len(names))
        for each in (each for each in self.correlations if set(each.inputs) <= set(names)):
            i, j = map(names.index, each.inputs)
            matrix[i, j] = matrix[j, i] = each.latent
        return matrix

    @property
    def is_correlated(self) -> bool:
        return bool(self.correlations) and bool(np.triu(self.latent_correlation, 1).any())

    def require_possible(self) -> None:
        for k, each in enumerate(self.correlations):
            for name in (name for name in each.inputs if name not in self.stated):
                raise InputError(f"'{name}' is correlated, but is not under [inputs]. {suggest(name, self.varied)}")
            if len(set(each.inputs)) < 2 or set(each.inputs) in [set(other.inputs) for other in self.correlations[:k]]:
                raise InputError(f"the correlation of {listed(each.inputs)} must be of two inputs, and be given once.")
        if self.is_correlated:
            sizes, directions = np.linalg.eigh(self.latent_correlation)
            if sizes[0] < 1e-9:
                names = [name for name, part in zip(self.varied, directions[:, 0], strict=True) if abs(part) > 0.05]
                raise InputError(
                    f"the correlations of {listed(names)} are impossible together. A pair that is not listed has 0: "
                    "list it too, or weaken the others."
                )

    def coupled(self, cube: FloatArray) -> FloatArray:
        """Turn independent probabilities, a varied input a column, into correlated ones."""
        if not self.is_correlated:
            return cube
        return np.asarray(ndtr(normal_scores(cube) @ np.linalg.cholesky(self.latent_correlation).T))

    def at(self, probabilities: FloatArray) -> pd.DataFrame:
        """Map each varied input's own probabilities, a column each, to a table of all the stated inputs."""
        return pd.DataFrame(self.columns_at(probabilities))

    def columns_at(self, probabilities: FloatArray) -> dict[str, FloatArray]:
        columns = iter(probabilities.T)
        return {
            name: np.full(len(probabilities), value) if isinstance(value, float) else value.quantile(next(columns))
            for name, value in self.stated.items()
        }

    def sample(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        return self.at(self.coupled(rng.random((count, len(self.varied)))))


def normal_scores(probabilities: FloatArray) -> FloatArray:
    return np.asarray(ndtri(probabilities.clip(1e-15, 1 - 1e-15)))
