"""Training a classifier and its thresholds on some rows, and calling others, one by one and by vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from emulator.core import limits
from emulator.core.arrays import FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.core.schema import Record
from emulator.separability import steps
from emulator.separability.classifiers import QUICK
from emulator.separability.samples import Samples
from emulator.separability.sampling import deal_folds, sample_groups, sample_rows
from emulator.separability.votes import balanced_threshold, group_scores, sensitive_threshold
from emulator.tables.labels import first_rows

ROW = ""  # in place of a rule, for a row's own call
_INNER_FOLDS = 4


class Vote(NamedTuple):
    scores: FloatArray  # units × classes
    thresholds: FloatArray  # on the second of two classes
    called: IntArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Calls:
    """One classifier's view of some rows: each class's probability, and by each rule the threshold for its unit."""

    probability: FloatArray
    thresholds: dict[str, FloatArray]

    def take(self, rows: IntArray) -> Calls:
        thresholds = {rule: threshold[rows] for rule, threshold in self.thresholds.items()}
        return Calls(probability=self.probability[rows], thresholds=thresholds)

    @property
    def rules(self) -> list[str]:
        return [rule for rule in self.thresholds if rule != ROW]

    def vote(self, rule: str = ROW, units: IntArray | None = None) -> Vote:
        """Of two classes, the second is called past its threshold. Of more, the best is, and the mean settles a tie."""
        scores = ties = self.probability
        thresholds, count = self.thresholds[rule], self.probability.shape[1]
        if rule != ROW and units is not None:
            own = np.eye(count)[self.vote().called] if rule in ("percentage", "count") else scores
            scores, ties = (
                np.transpose([group_scores(p, units, how) for p in each.T])
                for each, how in ((own, rule), (scores, "mean"))
            )
            thresholds = thresholds[first_rows(units)]
        called = (scores + 1e-9 * ties).argmax(axis=1) if count > 2 else 1 * (scores[:, 1] > thresholds)
        return Vote(scores, thresholds, called)


class Trained(Record):
    """`known` are the classes that it has seen, and `thresholds` go by rule."""

    steps: list[steps.Step]
    known: list[int]
    thresholds: dict[str, float]

    def __call__(self, values: FloatArray, classes: int) -> Calls:
        probability = np.zeros((len(values), classes))
        if len(values):
            probability[:, self.known] = steps.run(self.steps, values)
        return Calls(
            probability=probability, thresholds={rule: np.full(len(values), t) for rule, t in self.thresholds.items()}
        )


def train(
    name: str, model: Pipeline, training: Samples, rules: Sequence[str], sensitivity: float | None, seed: int
) -> Trained:
    """Fit a copy of the model, and set its thresholds on the same groups.

    A classifier is surer of its own rows than of new ones. That moves both classes' scores alike, and so leaves a
    balanced threshold in place, but one for a `sensitivity` needs the scores of rows that were held out.
    """
    rng, count = np.random.default_rng(seed), len(training.names)
    bound = len(training.values) if name in QUICK else limits.SLOW_TRAINING_ROWS

    def fitted(part: Samples) -> Trained:
        rows = sample_rows(part.classes, bound, rng)
        try:
            found = clone(model).fit(part.values[rows], part.classes[rows])
        except np.linalg.LinAlgError as error:
            raise InputError(f"{name} cannot be fitted, as the features do not vary within a class.") from error
        return Trained(
            steps=steps.of(found), known=found.classes_.tolist(), thresholds=dict.fromkeys([ROW, *rules], 0.5)
        )

    whole = fitted(training)
    if count > 2 or not (rules or sensitivity):
        return whole
    voters = training.take(sample_groups(training.classes, training.groups, 2 * bound, rng))
    truth, thresholds = voters.is_positive[first_rows(voters.units)], dict(whole.thresholds)
    if sensitivity:
        fold, probability = deal_folds(voters.classes, voters.groups, _INNER_FOLDS, rng), np.empty(len(voters.values))
        for held in (fold == k for k in np.unique(fold)):
            probability[held] = fitted(voters.take(np.flatnonzero(~held)))(voters.values[held], 2).probability[:, 1]
        thresholds[ROW] = sensitive_threshold(probability[voters.is_positive], sensitivity)
    else:
        probability = whole(voters.values, 2).probability[:, 1]
    for rule in rules:
        own = (probability > thresholds[ROW]).astype(float) if rule in ("percentage", "count") else probability
        scores = group_scores(own, voters.units, rule)
        thresholds[rule] = (
            sensitive_threshold(scores[truth], sensitivity) if sensitivity else balanced_threshold(scores, truth)
        )
    return whole.model_copy(update={"thresholds": thresholds})
