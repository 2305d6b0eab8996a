"""Calls for a second table, by classifiers that have seen only the first."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core.errors import InputError, listed
from emulator.separability.calls import beside, row_columns, score_table, train_and_call, vote_table
from emulator.separability.overlap import require_blind
from emulator.separability.samples import a_sample_a_row, feature_values, group_numbers
from emulator.separability.validation import Classification
from emulator.separability.votes import fair_rules
from emulator.spectra.instrument import instrument_of, require_one_instrument
from emulator.tables import opened
from emulator.tables.columns import respell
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
    samples = trained.samples
    if table.empty:
        raise InputError("there are no rows to call.")
    instruments = [("this table", instrument_of(table)), ("the training table", samples.instrument)]
    require_one_instrument(instruments, "Take both on one band, with one probe.")
    named = respell(table, [*samples.keys.columns, *samples.identifiers.columns, *samples.hidden.columns])
    values = feature_values(named, samples.features)
    if (empty := np.isnan(values).all(axis=1)).any():
        raise InputError(
            f"row {table.index[int(empty.argmax())]}: every feature is blank, so there is nothing to call."
        )
    if samples.group is not None and samples.group in named and is_written_once(named[samples.group]):
        named = named.assign(**{samples.group: named[samples.group].ffill()})
    keys, notes = named[[name for name in samples.keys.columns if name in named]], require_blind(samples, named, values)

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
