"""Patients whose inputs come from a table, such as a lab's own histology or a posterior."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution, listed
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
    def of(cls, table: pd.DataFrame, model: Simulator, tissues: Sequence[str], rng: np.random.Generator) -> GivenInputs:
        """Take the rows of the model's own tissue, which is one of the cohort's `tissues`."""
        study = model.population
        scalars = list(dict.fromkeys([*study.inputs, *study.uncertain.fixed]))
        table = respell(table, [*scalars, "tissue"])
        refuse_near_misses(table, scalars)
        table = _own_rows(table, study.label, tissues)
        if not (names := [name for name in scalars if name in table and table[name].notna().any()]):
            raise InputError(f"no column is an input of '{study.name}', which has: {listed(study.inputs, 30)}.")
        if unused := [name for name in table.select_dtypes("number").dropna(axis=1, how="all") if name not in names]:
            caution(f"'{study.name}' takes {listed(names)} from the table. These are not its inputs: {listed(unused)}.")
        rows = pd.DataFrame(numeric(table, names, allow_blank=True), table.index, names)
        whole = rows.reindex(columns=scalars).fillna(study.uncertain.fixed | study.uncertain.medians)
        model(whole)  # which refuses by row
        model.warn_of_failures(whole, "the table's rows")
        return cls(model, rows[[name for name in names if name in study.inputs]].iloc[rng.permutation(len(rows))])

    def patients(self, start: int, z: FloatArray, covariance: FloatArray) -> pd.DataFrame:
        """Return the inputs of the next patients. `z` are their scores as drawn, with this covariance.

        An input that a row lacks keeps its draw, moved by what the given ones say of it: z + K (z_given − z).
        """
        uncertain = self.model.population.uncertain
        given = self.rows.iloc[(start + np.arange(len(z))) % len(self.rows)].reset_index(drop=True)
        if uncertain.is_correlated:
            values = given.reindex(columns=list(uncertain.varied)).to_numpy().T
            places = np.transpose([d.probability(x) for d, x in zip(uncertain.varied.values(), values, strict=True)])
            scores = normal_scores(places.clip(0.001, 0.999))  # a value at the study's bound is rare, not impossible
            for known in np.unique(~np.isnan(scores), axis=0):
                rows = (np.isnan(scores) != known).all(axis=1)
                gain = np.linalg.pinv(covariance[known][:, known]) @ covariance[known]
                z[rows] += (scores - z)[rows][:, known] @ gain
        drawn = uncertain.at(ndtr(z))
        return drawn.assign(**{str(name): column.fillna(drawn[name]) for name, column in given.items()})


def _own_rows(table: pd.DataFrame, tissue: str, tissues: Sequence[str]) -> pd.DataFrame:
    """Return them all, unless a column is named `tissue` or holds the name of one."""
    known, text = set(map(key, tissues)), table.select_dtypes(exclude="number")
    columns = ["tissue"] if "tissue" in table else [name for name in text if known & set(text[name].dropna().map(key))]
    if not columns:
        return table
    labels = table[columns[0]]
    for row in labels.index[labels.isna()][:1]:
        raise InputError(f"row {row}, column '{columns[0]}': the tissue is blank.")
    for row, label in labels.drop_duplicates().items():
        words = [key(label), *re.findall(r"[^\W_]+", key(label))]
        if key(label) not in known and any(get_close_matches(word, [key(tissue)], cutoff=0.8) for word in words):
            raise InputError(
                f"row {row}: is '{label}' the tissue '{tissue}'? Give it that name, or a more distinct one."
            )
    if not (own := labels.map(key) == key(tissue)).any():
        raise InputError(f"no row has the tissue '{tissue}'. The tissues are: {listed(labels.unique())}.")
    if (others := ~labels.map(key).isin(known)).any():
        caution(f"These tissues have no model, so their rows are left out: {listed(labels[others].unique())}.")
    return table[own]
