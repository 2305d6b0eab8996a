"""Training a classifier and its votes on some rows, calling others, and scoring the calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from emulator.core import limits
from emulator.core.arrays import BoolArray, FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.separability.classifiers import QUICK
from emulator.separability.diagnostics import diagnose
from emulator.separability.samples import Samples
from emulator.separability.sampling import sample_groups, sample_rows
from emulator.separability.votes import balanced_threshold, group_scores
from emulator.tables.columns import keep_observed
from emulator.tables.labels import first_rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Calls:
    """One classifier's view of some rows: a probability for each, and by each rule the threshold for its unit."""

    probability: FloatArray
    thresholds: dict[str, FloatArray]  # empty where there are no votes

    def take(self, rows: IntArray) -> "Calls":
        thresholds = {rule: threshold[rows] for rule, threshold in self.thresholds.items()}
        return Calls(probability=self.probability[rows], thresholds=thresholds)

    def votes(self, units: IntArray) -> dict[str, tuple[FloatArray, FloatArray]]:
        """Return, by rule, each unit's score and threshold."""
        first = first_rows(units)
        return {rule: (group_scores(self.probability, units, rule), t[first]) for rule, t in self.thresholds.items()}


def train_and_call(
    name: str, model: Pipeline, training: Samples, values: FloatArray, rules: Sequence[str], seed: int
) -> Calls:
    """Fit a copy of the model, set the thresholds of its votes on the same groups, and apply it to other values."""
    rng = np.random.default_rng(seed)
    bound = len(training.values) if name in QUICK else limits.SLOW_TRAINING_ROWS
    rows = sample_rows(training.is_positive, bound, rng)
    try:
        fitted = clone(model).fit(training.values[rows], training.is_positive[rows])
    except np.linalg.LinAlgError as error:
        raise InputError(f"{name} cannot be fitted, as the features do not vary within a class.") from error
    thresholds = {}
    if rules:
        voters = training.take(sample_groups(training.is_positive, training.groups, 2 * bound, rng))
        probability = fitted.predict_proba(voters.values)[:, 1]
        truth = voters.is_positive[first_rows(voters.units)]
        for rule in rules:
            threshold = balanced_threshold(group_scores(probability, voters.units, rule), truth)
            thresholds[rule] = np.full(len(values), threshold)
    return Calls(probability=fitted.predict_proba(values)[:, 1], thresholds=thresholds)


def score_table(calls: Mapping[str, Calls], is_positive: BoolArray, groups: IntArray, units: IntArray) -> pd.DataFrame:
    """Return the diagnostic indices of each classifier: on rows, then on units by each rule."""
    first = first_rows(units)
    rows = []
    for name, called in calls.items():
        indices = diagnose(is_positive, called.probability, called.probability > 0.5, groups)
        rows.append({"classifier": name, "level": "row", "rule": "", **indices})
        for rule, (scores, thresholds) in called.votes(units).items():
            indices = diagnose(is_positive[first], scores, scores > thresholds, groups[first])
            rows.append({"classifier": name, "level": "group", "rule": rule, **indices})
    return pd.DataFrame(rows)


def row_columns(calls: Mapping[str, Calls], samples: Samples) -> dict[str, object]:
    """Return `NAME_probability` and `NAME_call` for each classifier."""
    columns: dict[str, object] = {}
    for name, called in calls.items():
        columns[f"{name}_probability"] = called.probability
        columns[f"{name}_call"] = np.where(called.probability > 0.5, samples.positive, samples.negative)
    return columns


def vote_table(calls: Mapping[str, Calls], keys: pd.DataFrame, units: IntArray, samples: Samples) -> pd.DataFrame:
    """Return a row for each classifier, rule and unit, with its score, threshold and call."""
    heads, sizes = keys.iloc[first_rows(units)], np.bincount(units)
    parts = []
    for name, called in calls.items():
        for rule, (scores, thresholds) in called.votes(units).items():
            call = np.where(scores > thresholds, samples.positive, samples.negative)
            columns = {"classifier": name, "rule": rule, "rows": sizes, "score": scores, "threshold": thresholds}
            parts.append(beside(heads, {**columns, "call": call}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def beside(table: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
    """Add columns to a user's table, and lose none of its own."""
    return pd.concat([keep_observed(table, columns), pd.DataFrame(dict(columns), index=table.index)], axis=1)
