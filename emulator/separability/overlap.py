"""Refusing a blind table that holds rows or patients of the training table."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc
from sklearn.neighbors import NearestNeighbors

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, listed
from emulator.separability.samples import Samples
from emulator.tables.copies import beyond_chance, row_numbers
from emulator.tables.labels import first_rows, key

_SAMPLE = 2000  # rows of each table, in the search for near copies


def require_blind(training: Samples, table: pd.DataFrame, values: FloatArray) -> list[str]:
    """Return notes on what the two tables share harmlessly."""
    _refuse_copies(training, table, values)
    ranks = pd.DataFrame(np.vstack([training.values, values])).rank(pct=True).fillna(0.5)
    known, new = ranks[: -len(values)], ranks[-len(values) :]
    names = [name for name in training.identifiers.columns if name in table]
    notes = [note for name in names if (note := _on_namesakes(training, table[name], known, new))]
    _refuse_near_copies(training, table, known.to_numpy(), new.to_numpy())
    return notes


def _refuse_copies(training: Samples, table: pd.DataFrame, values: FloatArray) -> None:
    """Refuse a copy of a training row, or a virtual patient with the same true inputs who was measured anew."""
    views = [(training.values, values)]
    if inputs := [name for name in training.hidden.columns if name in table and table[name].dtype.kind in "fi"]:
        views.append((training.hidden[inputs].to_numpy(float), table[inputs].to_numpy(float)))
    for known, new in views:
        fraction, exponent = np.frexp(both := np.vstack([known, new]))
        numbers = row_numbers(np.ldexp(np.round(fraction * 2**20), exponent))  # a file may have kept fewer digits
        twins = np.bincount(numbers[: len(known)], minlength=len(both))[numbers[len(known) :]]
        if beyond_chance(both, int(twins.sum()), len(known) * len(new)):
            raise InputError(
                f"row {table.index[twins > 0][0]} was trained on, so this table is not blind "
                f"({np.count_nonzero(twins):,} of its {len(new):,} rows were). Remove those rows or, if `cohort` "
                "made both tables, give this one another --seed."
            )


def _refuse_near_copies(training: Samples, table: pd.DataFrame, known: FloatArray, new: FloatArray) -> None:
    """Refuse if far more rows lie very near a training patient than other training patients do."""
    search = NearestNeighbors(n_neighbors=1).fit(known := known[first_rows(training.groups)[:_SAMPLE]])
    apart = search.kneighbors()[0][:, 0]
    near = np.median(apart) / 4
    close, chance = search.kneighbors(new[:_SAMPLE])[0][:, 0] < near, ((apart < near).sum() + 1) / (len(known) + 2)
    if close.mean() > 3 * chance and bdtrc(int(close.sum()) - 1, len(close), chance) < 1e-8:
        raise InputError(
            f"{close.sum():,} rows, from row {table.index[int(close.argmax())]} on, are near copies of rows that were "
            "trained on, so this table is not blind. Keep each patient to one table."
        )


def _on_namesakes(training: Samples, names: pd.Series, known: pd.DataFrame, new: pd.DataFrame) -> str:
    """Refuse patients of the training table, unless both tables number theirs from the start and the rows differ."""
    theirs = training.identifiers[names.name].map(key, na_action="ignore").to_numpy()
    known, new = known.groupby(theirs).mean(), new.groupby(names.map(key, na_action="ignore").to_numpy()).mean()
    if (shared := new.index.intersection(known.index)).empty:
        return ""
    # Rank each one's distance from its namesake among those from the other patients of the namesake's class.
    classes, places = pd.Series(training.classes).groupby(theirs).mean(), []
    for name in shared[:200]:
        distances = np.square(known[classes == classes[name]] - new.loc[name]).sum(axis=1)
        places.append((distances <= distances[name]).mean())
    alike = chdtrc(2 * len(places), -2 * np.log(places).sum()) < 1e-4  # Fisher's combination
    numbered_anew = min(known.index, key=lambda name: (len(name), name)) in shared or not training.hidden.empty
    if alike or not (numbered_anew or names.name != training.group):
        raise InputError(
            f"these values of {names.name} were trained on, so this table is not blind: {listed(shared)}. Keep each "
            "to one table or, if they are others, give them names of their own."
        )
    return f"Values of {names.name} in both tables: {len(shared):,}. They must not be the same subjects."
