"""Calls for a second table, by classifiers that have seen only the first."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from emulator.arrays import FloatArray
from emulator.columns import respell
from emulator.errors import InputError, listed
from emulator.separability.calls import beside, row_columns, score_table, train_and_call, vote_table
from emulator.separability.samples import Samples, a_sample_a_row, feature_values, group_numbers
from emulator.separability.validation import Classification
from emulator.separability.votes import fair_rules
from emulator.tables import opened
from emulator.tables.copies import beyond_chance, row_numbers
from emulator.tables.labels import is_written_once, key, levels, renumber, subdivide


@dataclass(frozen=True, kw_only=True, eq=False)
class BlindCalls:
    predictions: pd.DataFrame  # the table, with `NAME_probability` and `NAME_call` for each classifier
    votes: pd.DataFrame  # empty without groups
    scores: pd.DataFrame  # empty without labels
    notes: tuple[str, ...]


def call_blind(trained: Classification, table: pd.DataFrame | str | Path) -> BlindCalls:
    """Fit the classifiers to all the rows that were cross-validated, and call every row of another table.

    Its labels, where it has them, score the calls. They change no probability and no threshold. A row or a
    patient that was trained on is refused.
    """
    with opened(table) as rows:
        return _called(trained, a_sample_a_row(rows, trained.samples.features[0]))


def _called(trained: Classification, table: pd.DataFrame) -> BlindCalls:
    samples, notes = trained.samples, []
    if table.empty:
        raise InputError("there are no rows to call.")
    named = respell(table, [*samples.keys.columns, *samples.hidden.columns])
    values = feature_values(named, samples.features)
    if (empty := np.isnan(values).all(axis=1)).any():
        raise InputError(
            f"row {table.index[int(empty.argmax())]}: every feature is blank, so there is nothing to call."
        )
    keys = named[[name for name in samples.keys.columns if name in named]]
    _refuse_seen_rows(samples, named, values)
    if samples.group is not None and samples.group in keys:
        if is_written_once(keys[samples.group]):
            keys = keys.assign(**{samples.group: keys[samples.group].ffill()})
        notes += _on_shared_groups(samples, keys[samples.group], values)

    classes, names = levels(keys[samples.label]) if samples.label in keys else (np.full(len(table), -1), [])
    seen = {key(name) for name in (samples.positive, *samples.negatives)}
    is_positive = np.isin(classes, [k for k, name in enumerate(names) if key(name) == key(samples.positive)])
    known = np.flatnonzero(np.isin(classes, [k for k, name in enumerate(names) if key(name) in seen]))
    if unseen := [name for name in names if key(name) not in seen]:
        notes.append(f"Blind rows called but not scored, as training had no such class: {listed(unseen)}.")

    groups = group_numbers(keys, samples.group if samples.group in keys else None)
    units = subdivide(groups, classes + 1)
    if samples.unit is not None and samples.unit in keys:
        units = subdivide(units, group_numbers(keys, samples.unit))
    rules: tuple[str, ...] = ()
    if samples.group is not None and samples.group in keys:
        rules = fair_rules(samples)
        if rules and samples.divided and samples.unit not in keys and (samples.unit or len(known) < len(table)):
            rules = ()
            notes.append(f"No blind votes: a {samples.group} can hold several glands. Tell them apart with --unit.")

    calls = {
        name: train_and_call(name, model, samples, values, rules, trained.seed)
        for name, model in trained.models.items()
    }
    scores = pd.DataFrame()
    if len(known):
        scored = {name: called.take(known) for name, called in calls.items()}
        scores = score_table(scored, is_positive[known], groups[known], renumber(units[known]))
    return BlindCalls(
        predictions=beside(table, row_columns(calls, samples)),
        votes=vote_table(calls, keys, units, samples),
        scores=scores,
        notes=tuple(notes),
    )


def _refuse_seen_rows(training: Samples, table: pd.DataFrame, values: FloatArray) -> None:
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


def _on_shared_groups(training: Samples, groups: pd.Series, values: FloatArray) -> list[str]:
    """Refuse patients of the training table, unless both tables number theirs from the start and the rows differ."""
    ranks = pd.DataFrame(np.vstack([training.values, values])).rank(pct=True).fillna(0.5)
    known, new = (
        part.groupby(names.map(key, na_action="ignore").to_numpy()).mean()
        for part, names in ((ranks[: -len(values)], training.keys[groups.name]), (ranks[-len(values) :], groups))
    )
    if (shared := new.index.intersection(known.index)).empty:
        return []
    # Rank each one's distance from its namesake among those from the other patients of the namesake's class.
    classes = pd.Series(training.is_positive).groupby(training.keys[groups.name].map(key).to_numpy()).mean()
    places = []
    for name in shared[:200]:
        distances = np.square(known[classes == classes[name]] - new.loc[name]).sum(axis=1)
        places.append((distances <= distances[name]).mean())
    alike = chdtrc(2 * len(places), -2 * np.log(places).sum()) < 1e-4  # Fisher's combination
    numbered_anew = min(known.index, key=lambda name: (len(name), name)) in shared or not training.hidden.empty
    if alike or not numbered_anew:
        raise InputError(
            f"these values of {groups.name} were trained on, so this table is not blind: {listed(shared)}. Keep each "
            f"{groups.name} to one table or, if they are others, give them names of their own."
        )
    return [f"Values of {groups.name} in both tables: {len(shared):,}. They must not be the same subjects."]
