"""Patients whose inputs come from a table, such as a lab's own histology or a posterior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, listed
from emulator.simulation.simulator import Simulator
from emulator.study.inputs import normal_scores
from emulator.tables.columns import numeric, refuse_near_misses, respell
from emulator.tables.labels import key


@dataclass(frozen=True, eq=False)
class GivenInputs:
    """A table's rows for one model, in a random order. Patients take them in turn, so that each counts equally."""

    model: Simulator
    rows: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame, model: Simulator, rng: np.random.Generator) -> "GivenInputs":
        """Take the rows of the model's own tissue, if a column `tissue` tells them apart."""
        study = model.population
        scalars = list(dict.fromkeys([*study.inputs, *study.uncertain.fixed]))
        table = respell(table, [*scalars, "tissue"])
        refuse_near_misses(table, scalars)
        if "tissue" in table:
            found, table = table["tissue"].unique(), table[table["tissue"].map(key) == key(study.label)]
            if table.empty:
                raise InputError(f"no row has the tissue '{study.label}'. The tissues are: {listed(found)}.")
        if not (names := [name for name in scalars if name in table and table[name].notna().any()]):
            raise InputError(f"no column is an input of '{study.name}', which has: {listed(study.inputs, 30)}.")
        rows = pd.DataFrame(numeric(table, names, allow_blank=True), table.index, names)
        model(rows.reindex(columns=scalars).fillna(study.uncertain.fixed | study.uncertain.medians))  # refuses by row
        return cls(model, rows[[name for name in names if name in study.inputs]].iloc[rng.permutation(len(rows))])

    def patients(self, start: int, z: FloatArray, covariance: FloatArray) -> pd.DataFrame:
        """Return the inputs of the next patients. `z` are their scores as drawn, with this covariance.

        An input that a row lacks keeps its draw, moved by what the given ones say of it: z + K (z_given − z).
        """
        uncertain = self.model.population.uncertain
        given = self.rows.iloc[(start + np.arange(len(z))) % len(self.rows)].reset_index(drop=True)
        if uncertain.is_correlated:
            values = given.reindex(columns=list(uncertain.varied)).to_numpy().T
            scores = np.transpose(
                [normal_scores(d.probability(x)) for d, x in zip(uncertain.varied.values(), values, strict=True)]
            )
            for known in np.unique(~np.isnan(scores), axis=0):
                rows = (np.isnan(scores) != known).all(axis=1)
                gain = np.linalg.pinv(covariance[known][:, known]) @ covariance[known]
                z[rows] += (scores - z)[rows][:, known] @ gain
        drawn = uncertain.at(ndtr(z))
        return drawn.assign(**{str(name): column.fillna(drawn[name]) for name, column in given.items()})
