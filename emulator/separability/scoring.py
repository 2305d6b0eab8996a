"""Tables of calls, and of how good they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray, IntArray
from emulator.separability.calls import Calls
from emulator.separability.curves import thinned_curve
from emulator.separability.diagnostics import diagnose, observed_share
from emulator.separability.ranks import Ranking
from emulator.tables.columns import keep_observed
from emulator.tables.labels import first_rows

_BINS = 10


@dataclass(frozen=True)
class Classes:
    """Of two, the second is positive. `share` is its part of the training rows, and `prevalence` of the clinic's."""

    names: Sequence[str]
    share: float
    prevalence: float | None

    @property
    def scored(self) -> dict[int, dict[str, str]]:
        """The classes that are set against the rest, each with the column that says so."""
        return {1: {}} if len(self.names) == 2 else {k: {"class": name} for k, name in enumerate(self.names)}

    def restated(self, probability: FloatArray) -> FloatArray:
        """By Bayes' rule, the odds change as the prior odds do."""
        if self.prevalence is None:
            return probability
        positive = probability * self.prevalence / self.share
        return positive / (positive + (1 - probability) * (1 - self.prevalence) / (1 - self.share))


def score_table(
    calls: Mapping[str, Calls], classes: Classes, truth: IntArray, groups: IntArray, units: IntArray
) -> pd.DataFrame:
    """Return the diagnostic indices of each classifier: on rows, then on units by each rule."""
    rows = []
    for name, called in calls.items():
        for rule in called.thresholds:
            vote, heads = called.vote(rule, units), first_rows(units) if rule else slice(None)
            for k, which in classes.scored.items():
                indices = diagnose(
                    truth[heads] == k, vote.scores[:, k], vote.called == k, groups[heads], classes.prevalence
                )
                rows.append({"classifier": name, **which, "level": "group" if rule else "row", "rule": rule, **indices})
    return pd.DataFrame(rows)


def confusion_table(calls: Mapping[str, Calls], classes: Classes, truth: IntArray) -> pd.DataFrame:
    """Count the rows of each class that get each call."""
    count = len(classes.names)
    counts = [np.bincount(truth * count + each.vote().called, minlength=count**2) for each in calls.values()]
    keys = pd.MultiIndex.from_product([calls, classes.names, classes.names], names=["classifier", "class", "call"])
    return pd.DataFrame({"count": np.concatenate(counts)}, keys).reset_index()


def curve_table(calls: Mapping[str, Calls], classes: Classes, truth: IntArray) -> pd.DataFrame:
    parts = []
    for name, called in calls.items():
        for k, which in classes.scored.items():
            curve = thinned_curve(Ranking.of(classes.restated(called.probability[:, k]), truth == k))
            parts.append(pd.DataFrame({"classifier": name, **which, **curve}))
    return pd.concat(parts, ignore_index=True)


def reliability_table(calls: Mapping[str, Calls], classes: Classes, truth: IntArray, groups: IntArray) -> pd.DataFrame:
    """Cut the rows into tenths by their probability, and set its mean beside the share that are positive."""
    rows = []
    for name, called in calls.items():
        for k, which in classes.scored.items():
            probability, is_own = classes.restated(called.probability[:, k]), truth == k
            weights = np.where(is_own, classes.restated(np.array(0.5)), 1 - classes.restated(np.array(0.5)))
            edges = np.unique(
                np.quantile(probability, np.linspace(0, 1, np.clip(len(truth) // 15, 2, _BINS) + 1)[1:-1])
            )
            for inside in (bins == each for bins in [edges.searchsorted(probability)] for each in np.unique(bins)):
                observed = classes.restated(np.array(observed_share(is_own[inside], groups[inside])))
                mean = np.average(probability[inside], weights=weights[inside])
                limits = dict(zip(("observed", "low", "high"), observed, strict=True))
                rows.append({"classifier": name, **which, "probability": mean, **limits, "rows": inside.sum()})
    return pd.DataFrame(rows)


def row_columns(calls: Mapping[str, Calls], classes: Classes) -> dict[str, FloatArray]:
    """Return `NAME_probability` and `NAME_call`. Of several classes, that is the called one's, and each has its own."""
    columns, names = {}, np.array(classes.names, object)
    for name, called in calls.items():
        several = len(names) > 2
        columns[f"{name}_probability"] = (
            called.probability.max(axis=1) if several else classes.restated(called.probability[:, 1])
        )
        columns[f"{name}_call"] = names[called.vote().called]
        columns |= {
            f"{name}_probability_{each}": p for each, p in zip(names, called.probability.T, strict=True) if several
        }
    return columns


def vote_table(calls: Mapping[str, Calls], classes: Classes, keys: pd.DataFrame, units: IntArray) -> pd.DataFrame:
    """Return a row for each classifier, rule and unit, with its score, threshold and call."""
    heads, sizes, names, parts = keys.iloc[first_rows(units)], np.bincount(units), np.array(classes.names, object), []
    for name, called in calls.items():
        for rule in called.rules:
            vote = called.vote(rule, units)
            score, threshold = (
                (vote.scores[:, 1], vote.thresholds) if len(names) == 2 else (vote.scores.max(axis=1), np.nan)
            )
            columns = {"classifier": name, "rule": rule, "rows": sizes, "score": score, "threshold": threshold}
            parts.append(beside(heads, {**columns, "call": names[vote.called]}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def beside(table: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
    """Add columns to a user's table, and lose none of its own."""
    return pd.concat([keep_observed(table, columns), pd.DataFrame(dict(columns), index=table.index)], axis=1)
