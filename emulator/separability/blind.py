"""Calls for a second table, by classifiers that have seen only the first."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core.arrays import BoolArray, IntArray
from emulator.core.errors import InputError, listed
from emulator.separability.calls import ROW, Calls
from emulator.separability.categories import blank_shares, feature_values, unknown_levels
from emulator.separability.kept import Classifiers, ClassifiersSource, load_classifiers
from emulator.separability.overlap import require_blind
from emulator.separability.samples import Samples, a_sample_a_row, group_numbers
from emulator.separability.scoring import beside, confusion_table, row_columns, score_table, vote_table
from emulator.separability.validation import Classification, require_share
from emulator.spectra.instrument import instrument_of, require_one_instrument
from emulator.tables import opened
from emulator.tables.columns import find_column, respell
from emulator.tables.labels import is_written_once, key, levels, renumber, repeats, subdivide
from emulator.tables.names import hint
from emulator.tables.nuclei import length_unit, nuclear_features
from emulator.tables.stems import stems_of


@dataclass(frozen=True, kw_only=True, eq=False)
class BlindCalls:
    predictions: pd.DataFrame  # the table, with `NAME_probability` and `NAME_call` for each classifier, and `note`
    votes: pd.DataFrame  # empty without groups
    scores: pd.DataFrame  # empty without labels, like `confusion`
    confusion: pd.DataFrame
    notes: tuple[str, ...]


def call_blind(trained: Classification, table: pd.DataFrame | str | Path) -> BlindCalls:
    """Fit the classifiers to all the rows that were cross-validated, and call the rows of another table.

    Its labels, where it has them, score the calls. They change no probability and no threshold. A row or a
    patient that was trained on is refused.
    """
    with opened(table) as rows:
        return _called(load_classifiers(trained), rows, trained.samples)


def apply(
    classifiers: ClassifiersSource,
    table: pd.DataFrame | str | Path,
    *,
    group: str | None = None,
    unit: str | None = None,
    prevalence: float | None = None,
) -> BlindCalls:
    """Call a table's rows as `call_blind` does, by saved classifiers, which cannot tell what they were trained on.

    `group`, `unit` and `prevalence` replace those that they were saved with.
    """
    kept = load_classifiers(classifiers)
    if prevalence is not None and len(kept.names) > 2:
        raise InputError("a prevalence is that of one class. Train the classifiers with --positive, to use one.")
    require_share("prevalence", prevalence, 2)
    with opened(table) as rows:
        changes = {name: find_column(rows, column) for name, column in {"group": group, "unit": unit}.items() if column}
        return _called(kept.model_copy(update={**changes, "prevalence": prevalence or kept.prevalence}), rows, None)


def _called(kept: Classifiers, table: pd.DataFrame, training: Samples | None) -> BlindCalls:
    if (table := a_sample_a_row(table, kept.columns[0])).empty:
        raise InputError("there are no rows to call.")
    instruments = [("this table", instrument_of(table)), ("the training table", kept.instrument)]
    require_one_instrument(instruments, "Take both on one band, with one probe.")
    if kept.length_unit and (unit := length_unit(table)) not in (None, kept.length_unit):
        raise InputError(
            f"its lengths are in {unit}, and those of training in {kept.length_unit}. Give both --um-per-pixel."
        )
    if any(name.startswith("embed_") for name in kept.columns) and table.filter(like="embed_").columns.empty:
        raise InputError("the classifiers use a network's features, which it lacks. Measure with --embed.")
    others = [*training.identifiers.columns, *training.hidden.columns] if training else []
    named = respell(table, [*filter(None, (kept.group, kept.unit, kept.label)), *others])
    if kept.group and kept.group not in named and (whole := kept.group.removesuffix(" stem")) in named:
        named = named.assign(**{kept.group: stems_of(named[whole])})
    values = feature_values(named, kept.columns, kept.categories)
    group = kept.group if kept.group in named else next((str(name) for name in named if hint(name) == "subject"), None)
    group = group or ("image" if kept.group and nuclear_features(named.columns) and "image" in named else None)
    if group and is_written_once(named[group]):
        named = named.assign(**{group: named[group].ffill()})
    doubts = kept.familiar.doubts(values, kept.features, blank_shares(values, kept.columns, kept.categories))
    for unknown, note in unknown_levels(named, kept.categories):
        doubts[unknown] = note
    sound = np.flatnonzero(doubts == "")
    notes = require_blind(training, named.iloc[sound], values[sound]) if training and len(sound) else []
    if kept.group and not group:
        notes.append(f"No votes, as there is no column '{kept.group}'. Name the patients' with --group.")
    if len(sound) < len(table):
        notes.append(f"Rows with no call: {len(table) - len(sound):,}. The column `note` says why.")
    if gaps := [
        f"{name} ({n:,})" for name, n in zip(kept.features, np.isnan(values[sound]).sum(axis=0), strict=True) if n
    ]:
        notes.append(f"Blank cells of called rows, which take the training mean: {listed(gaps)}.")

    keys = named[[name for name in dict.fromkeys((group, kept.unit, kept.label)) if name in named]]
    labels, names = levels(keys[kept.label]) if kept.label in keys else (np.full(len(table), -1), [])
    truth = np.array([*(_class_of(name, kept) for name in names), -1])[labels]
    if unseen := [name for k, name in enumerate(names) if (truth[labels == k] < 0).all()]:
        notes.append(f"Blind rows called but not scored, as training had no such class: {listed(unseen)}.")
    groups = group_numbers(keys, group)
    units, voting = _units(kept, keys, group, truth, notes)

    calls = {
        name: _for_votes(model(values[sound], len(kept.names)), voting, repeats(units))
        for name, model in kept.models.items()
    }
    classes, voters = kept.classes, renumber(units[sound])
    columns = pd.DataFrame(row_columns(calls, classes), sound).reindex(range(len(table)))
    for name, called in ((name, called) for name, called in calls.items() if called.rules):
        vote = called.vote(kept.rule if kept.rule in called.rules else "mean", voters).called if len(sound) else sound
        by_unit = pd.Series(np.array(kept.names, object)[vote], pd.unique(units[sound]))
        columns[f"{name}_vote"] = by_unit.where(_mostly(doubts == "", units)[by_unit.index]).reindex(units).to_numpy()
    votes, scores, confusion = pd.DataFrame(), pd.DataFrame(), pd.DataFrame()
    if len(counted := np.flatnonzero(_mostly(doubts == "", units)[units[sound]])):
        rows = sound[counted]
        votes = vote_table(
            {n: c.take(counted) for n, c in calls.items()}, classes, keys.iloc[rows], renumber(units[rows])
        )
    if len(known := np.flatnonzero(truth[sound] >= 0)):
        rows, scored = sound[known], {name: called.take(known) for name, called in calls.items()}
        scores = score_table(scored, classes, truth[rows], groups[rows], renumber(units[rows]))
        confusion = confusion_table(scored, classes, truth[rows])
    added = {str(name): column.to_numpy() for name, column in columns.items()} | {"note": doubts}
    return BlindCalls(
        predictions=beside(table, added), votes=votes, scores=scores, confusion=confusion, notes=tuple(notes)
    )


def _units(
    kept: Classifiers, keys: pd.DataFrame, group: str | None, truth: IntArray, notes: list[str]
) -> tuple[IntArray, bool]:
    """Return what each vote is for, and whether there can be votes. Failing a unit, labels part the glands."""
    groups = group_numbers(keys, group)
    if group is None or kept.unit in keys:
        units = subdivide(groups, group_numbers(keys, kept.unit)) if group else groups
        if _mixed(units, truth):
            raise InputError(f"the {kept.label} differs within one {kept.unit} of one {group}.")
        return units, group is not None
    mixed, known = _mixed(groups, truth), truth >= 0
    if (kept.divided or mixed) and not known.all():
        notes.append(f"No votes: a {group} can hold several glands. Tell them apart with --unit.")
        return groups, False
    if mixed:
        notes.append(f"Each class within a {group} has its own vote. To part them without the labels, add --unit.")
    elif repeats(groups):
        notes.append(f"All the rows of one {group} share one vote. If one has several glands, add --unit.")
    return subdivide(groups, truth) if mixed else groups, True


def _mixed(units: IntArray, truth: IntArray) -> bool:
    return len(np.unique(subdivide(units, truth + 1)[truth >= 0])) > len(np.unique(units[truth >= 0]))


def _class_of(name: str, kept: Classifiers) -> int:
    known = {key(each): 0 for each in kept.negatives}
    return (known | {key(each): k for k, each in enumerate(kept.names)}).get(key(name), -1)


def _for_votes(calls: Calls, voting: bool, repeated: bool) -> Calls:
    """Where training had one row a patient and this table has more, their mean probability is called as a row is."""
    thresholds = calls.thresholds if voting else {ROW: calls.thresholds[ROW]}
    if voting and repeated and not calls.rules:
        thresholds = thresholds | {"mean": thresholds[ROW]}
    return Calls(probability=calls.probability, thresholds=thresholds)


def _mostly(sound: BoolArray, units: IntArray) -> BoolArray:
    """Mark the units that have a call for at least half their rows. The rest of such a unit is no fair sample."""
    return np.asarray(2 * np.bincount(units, sound) >= np.bincount(units))
