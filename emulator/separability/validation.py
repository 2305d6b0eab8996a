"""Cross-validation in which nothing is learnt from the rows being scored, nor from others of their group."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, cross_validate
from sklearn.pipeline import Pipeline

from emulator.core import limits
from emulator.core.arrays import IntArray, Names, as_list
from emulator.core.errors import InputError, listed
from emulator.core.progress import Progress, quietly
from emulator.separability.calls import Calls, beside, row_columns, score_table, train_and_call, vote_table
from emulator.separability.classifiers import FUSIONS, PAPER, QUICK, make_classifier
from emulator.separability.ratios import require_few_features
from emulator.separability.samples import Samples, labelled
from emulator.separability.sampling import deal_folds, sample_groups, sample_rows
from emulator.separability.votes import RULES, fair_rules
from emulator.tables import opened
from emulator.tables.roles import Group

FEWEST_GROUPS = 4  # in a class: KNN needs five training rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Classification:
    """Tidy tables of held-out results, with 95% intervals. docs/separability.md describes their columns."""

    scores: pd.DataFrame
    predictions: pd.DataFrame
    votes: pd.DataFrame  # empty unless some group has several rows of one class
    samples: Samples
    models: dict[str, Pipeline]  # unfitted
    seed: int
    notes: tuple[str, ...]


def classify(
    table: pd.DataFrame | str | Path,
    *,
    label: str,
    positive: object | None = None,
    features: Names = (),
    exclude: Names = (),
    group: Group = None,
    unit: str | None = None,
    classifiers: Names = (),
    ratios: bool = False,
    reduction: str = "pls",
    folds: int = 5,
    seed: int = 0,
    progress: Progress = quietly,
) -> Classification:
    """Cross-validate classifiers of the positive class against the rest.

    Folds go by `group`. Votes go by `unit` within it, or else by its classes, so that each of a patient's two glands
    gets its own. `vote` and `blend` fuse the other classifiers named, or `svm`, `knn` and `rf` if fewer than two are.
    """
    names = list(
        dict.fromkeys(
            name.strip().lower() for name in as_list(classifiers) or (("mlp", "svm", "rf") if ratios else PAPER)
        )
    )
    singles = [name for name in names if name not in FUSIONS]
    members = singles if len(singles) > 1 else PAPER
    models = {
        name: make_classifier(name, ratios=ratios, reduction=reduction, members=members, seed=seed)
        for name in sorted(names, key=FUSIONS.__contains__)
    }
    with opened(table, categorical=True) as given:
        whole = labelled(
            given, label=label, positive=positive, features=features, exclude=exclude, group=group, unit=unit
        )
    if ratios:
        require_few_features(len(whole.features))
    elif "qda" in names:
        limits.require_at_most(len(whole.features), limits.QDA_FEATURES, "features for qda", "Try logistic.")

    rng = np.random.default_rng(seed)
    samples = _bounded(whole, rng)
    fold = fold_numbers(samples, folds, rng)
    count, rows, rules = int(fold.max()) + 1, len(fold), fair_rules(samples)
    calls = {
        name: Calls(probability=np.empty(rows), thresholds={rule: np.empty(rows) for rule in rules}) for name in models
    }
    jobs = list(product(models, range(count)))
    for name, k in progress(jobs, len(jobs), "Cross-validating"):
        held = fold == k
        part = train_and_call(
            name, models[name], samples.take(np.flatnonzero(~held)), samples.values[held], rules, seed
        )
        calls[name].probability[held] = part.probability
        for rule, threshold in part.thresholds.items():
            calls[name].thresholds[rule][held] = threshold

    notes = [f"{count}-fold cross-validation" + (f", as a class is too small for {folds}." if count < folds else ".")]
    if rows < len(whole.values):
        notes.append(f"Scores come from a random sample of {rows:,} of the {len(whole.values):,} rows.")
    slow = [name for name in models if name not in QUICK]
    if slow and rows - np.bincount(fold).min() > limits.SLOW_TRAINING_ROWS:
        notes.append(f"Each fit of {listed(slow)} trains on a random sample of {limits.SLOW_TRAINING_ROWS:,} rows.")
    if rules and rules != RULES:
        notes.append("The count and top rules need --unit here: the size of a group's classes would give them away.")
    if fused := [name for name in models if name in FUSIONS]:
        notes.append(f"Members of {' and '.join(fused)}: {listed(members)}.")
    if ratios and (signed := ((samples.values > 0).any(axis=0) & (samples.values < 0).any(axis=0)).sum()):
        notes.append(f"Features with both signs: {signed:,}. For ratios, values of the rarer sign count as blanks.")
    return Classification(
        scores=score_table(calls, samples.is_positive, samples.groups, samples.units),
        predictions=beside(samples.keys, {"row": samples.keys.index, "fold": fold + 1, **row_columns(calls, samples)}),
        votes=vote_table(calls, samples.keys, samples.units, samples),
        samples=samples,
        models=models,
        seed=seed,
        notes=tuple(notes),
    )


def paper_protocol(
    table: pd.DataFrame | str | Path, *, label: str, positive: object | None = None, features: Names = (), seed: int = 0
) -> pd.DataFrame:
    """Score `svm`, `knn` and `rf` as Matella et al. (2024) did: unscaled features, and the mean over 20 folds.

    Returns `classifier, auc, accuracy`.
    """
    rng = np.random.default_rng(seed)
    with opened(table, categorical=True) as given:
        samples = labelled(given, label=label, positive=positive, features=features)
    limits.require_at_most(len(samples.values), limits.SLOW_TRAINING_ROWS, "rows for the paper's protocol")
    if np.isnan(samples.values).any():
        raise InputError("the paper's protocol cannot use blank cells. Drop those rows, or use `classify`.")
    split = PredefinedSplit(fold_numbers(samples, 20, rng))
    rows = []
    for name in PAPER:
        model = make_classifier(name, paper=True, seed=seed)
        found = cross_validate(model, samples.values, samples.is_positive, cv=split, scoring=("roc_auc", "accuracy"))
        rows.append((name, found["test_roc_auc"].mean(), found["test_accuracy"].mean()))
    return pd.DataFrame(rows, columns=["classifier", "auc", "accuracy"])


def fold_numbers(samples: Samples, folds: int, rng: np.random.Generator) -> IntArray:
    """Deal the groups into `folds`, or into fewer so that each holds both classes."""
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {folds}.")
    sides = {samples.positive: samples.is_positive, samples.negative: ~samples.is_positive}
    fewest, name = min((len(np.unique(samples.groups[rows])), name) for name, rows in sides.items())
    if fewest < FEWEST_GROUPS:
        what = "rows" if not samples.grouped else f"groups by {samples.group}" if samples.group else "distinct rows"
        raise InputError(f"cross-validation needs {FEWEST_GROUPS} {what} in each class, and '{name}' has {fewest}.")
    fold = deal_folds(samples.is_positive, samples.groups, min(folds, fewest), rng)
    if len(fold) - np.bincount(fold).max() < 5:
        raise InputError(f"{folds} folds leave fewer than 5 rows to train on. Ask for more with --folds.")
    return fold


def _bounded(samples: Samples, rng: np.random.Generator) -> Samples:
    """Sample whole groups from a large table, and thin their rows only if the fewest groups are still too large."""
    samples = samples.take(sample_groups(samples.is_positive, samples.groups, limits.CLASSIFIED_ROWS, rng))
    if len(samples.values) > 2 * limits.CLASSIFIED_ROWS:
        return samples.take(sample_rows(samples.is_positive, limits.CLASSIFIED_ROWS, rng))
    return samples
