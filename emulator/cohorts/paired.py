"""The same patients, and the same errors of measurement, under different conditions.

A difference between two such cohorts is then the condition's, and not the luck of the draw.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import qmc

from emulator.cohorts.patients import measured, needed_outputs
from emulator.cohorts.worlds import Worlds
from emulator.core.arrays import FloatArray
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError


@dataclass(frozen=True, eq=False)
class PairedPatients:
    """`count` patients of each member, spread evenly by a Sobol sequence, with the outputs `columns`."""

    members: Sequence[Simulator]
    columns: Sequence[str]
    count: int
    error: MeasurementError | None
    seed: int

    @cached_property
    def _cubes(self) -> list[FloatArray]:
        sizes = [len(model.population.uncertain.varied) for model in self.members]
        sequences = (qmc.Sobol(max(d, 1), rng=np.random.default_rng([self.seed, k])) for k, d in enumerate(sizes))
        points = (each.random_base2(int(np.ceil(np.log2(self.count)))) for each in sequences)
        return [cube[: self.count, :d] for cube, d in zip(points, sizes, strict=True)]

    def over_all_worlds(
        self, models: Sequence[Simulator] = (), held: Sequence[Mapping[str, float]] = ()
    ) -> pd.DataFrame:
        """Return them as their studies stand, or through other `models` with some inputs `held`, one for each."""
        parts = [
            self._standing(k) if model is self.members[k] and not its else self._through(k, model, its)
            for k, (model, its) in enumerate(zip(models or self.members, held or [{}] * len(self.members), strict=True))
        ]
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def _standing(self) -> Callable[[int], pd.DataFrame]:
        """A member that a sweep does not affect is the same at every value."""
        return cache(lambda k: self._through(k, self.members[k], {}))

    def _through(self, k: int, model: Simulator, held: Mapping[str, float]) -> pd.DataFrame:
        uncertain = self.members[k].population.uncertain
        inputs = uncertain.at(uncertain.coupled(self._cubes[k])).reindex(range(self.count))
        return self._measured(k, model, inputs.assign(**held))

    def in_world(self, worlds: Worlds, world: int) -> pd.DataFrame:
        parts = [
            self._measured(k, model, model.population.uncertain.at(ndtr(worlds.scores(k, world, self._cubes[k]))))
            for k, model in enumerate(self.members)
        ]
        return pd.concat(parts, ignore_index=True)

    def _measured(self, k: int, model: Simulator, inputs: pd.DataFrame) -> pd.DataFrame:
        fixed = {name: model.population.uncertain.fixed[name] for name in model.inputs if name not in inputs}
        table = model.select(needed_outputs(model, list(self.columns), self.error))(inputs.assign(**fixed))
        if self.error and model.instrument:
            table = measured(table, model.instrument, self.error, np.random.default_rng([self.seed, k, 1]))
        values = table[list(self.columns)].to_numpy(float)  # in one block, for speed
        return pd.DataFrame(values, table.index, list(self.columns)).assign(tissue=self.members[k].population.label)
