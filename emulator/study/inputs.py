"""The inputs of a simulator, each fixed or drawn from a distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.study.distributions import Distribution


@dataclass(frozen=True)
class UncertainInputs:
    """`stated` are those that a study lists, and `defaults` what its simulator takes for any other."""

    stated: Mapping[str, float | Distribution]
    defaults: Mapping[str, float] = field(default_factory=dict)

    @property
    def varied(self) -> dict[str, Distribution]:
        return {name: value for name, value in self.stated.items() if not isinstance(value, float)}

    @property
    def fixed(self) -> dict[str, float]:
        return {name: value for name, value in {**self.defaults, **self.stated}.items() if isinstance(value, float)}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: (v, v) if isinstance(v, float) else (v.low, v.high) for name, v in self.stated.items()}

    def at(self, probabilities: FloatArray) -> pd.DataFrame:
        """Map points of the unit cube, with a column for each varied input, to a table of all the stated inputs."""
        return pd.DataFrame(self.columns_at(probabilities))

    def columns_at(self, probabilities: FloatArray) -> dict[str, FloatArray]:
        columns = iter(probabilities.T)
        return {
            name: np.full(len(probabilities), value) if isinstance(value, float) else value.quantile(next(columns))
            for name, value in self.stated.items()
        }

    def sample(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        return self.at(rng.random((count, len(self.varied))))

    @property
    def medians(self) -> dict[str, float]:
        return {name: value.item() for name, value in self.columns_at(np.full((1, len(self.varied)), 0.5)).items()}
