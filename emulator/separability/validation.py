"""Cross-validation in which nothing is learnt from the rows being scored, nor from others of their group."""

from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from emulator.core import limits
from emulator.core.arrays import IntArray, Names, as_list
from emulator.core.errors import InputError, listed, suggest
from emulator.core.progress import Progress, quietly
from emulator.core.threads import on_all_cores
from emulator.separability.calls import ROW, Calls, train
from emulator.separability.classifiers import FUSIONS, PAPER, QUICK, make_classifier
from emulator.separability.ranks import auc
from emulator.separability.ratios import require_few_features
from emulator.separability.samples import Samples, labelled
from emulator.separability.sampling import deal_folds, sample_groups, sample_rows
from emulator.separability.scoring import (
    Classes,
    beside,
    confusion_table,
    curve_table,
    reliability_table,
    row_columns,
    score_table,
    vote_table,
)
from emulator.separability.transforms import quiet_fits
from emulator.separability.votes import RULES, fair_rules
from emulator.tables import opened
from emulator.tables.labels import repeats
from emulator.tables.roles import Group

FEWEST_GROUPS = 4  # in a class: KNN needs five training rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Classification:
    """Tidy tables of held-out results, with 95% intervals. docs/separability.md describes their columns."""

    scores: pd.DataFrame
    predictions: pd.DataFrame
    votes: pd.DataFrame  # empty unless some group has several rows of one class
    confusion: pd.DataFrame
    curves: pd.DataFrame
    reliability: pd.DataFrame
    samples: Samples
    classes: Classes
    models: dict[str, Pipeline]  # unfitted
    sensitivity: float | None
    rule: str
    seed: int
    notes: tuple[str, ...]
    kept: list[Any] = field(default_factory=list, repr=False)  # the classifiers, once they are fitted to all rows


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
    reduction: str | None = None,
    categorical: Names = (),
    prevalence: float | None = None,
    sensitivity: float | None = None,
    rule: str = "mean",
    folds: int = 5,
    seed: int = 0,
    progress: Progress = quietly,
) -> Classification:
    """Cross-validate classifiers of the positive class against the rest, or of all the classes if there are several.

    Folds go by `group`. Votes go by `unit` within it, or else by its classes, so that each of a patient's two glands
    gets its own. `vote` and `blend` fuse the other classifiers named, or `svm`, `knn` and `rf` if fewer than two are.

    `prevalence` restates probabilities and predictive values for that share of positives. `sensitivity` sets each
    threshold, on training groups alone, to find that share of them. `rule` is that of a new row's `NAME_vote`.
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
            given, label=label, positive=positive, features=features, exclude=exclude, group=group, unit=unit,
            categorical=categorical, clinical=not ratios,
        )  # fmt: skip
    require_share("prevalence", prevalence, len(whole.names))
    require_share("sensitivity", sensitivity, len(whole.names))
    if ratios and whole.categories:
        raise InputError(f"a category has no ratios. Leave out {listed(whole.categories)}, or --ratios.")
    if ratios:
        require_few_features(len(whole.features))
    elif "qda" in names:
        limits.require_at_most(len(whole.features), limits.QDA_FEATURES, "features for qda", "Try logistic.")

    rng = np.random.default_rng(seed)
    samples = _bounded(whole, rng)
    fold = fold_numbers(samples, folds, rng)
    count, rows, rules = int(fold.max()) + 1, len(fold), fair_rules(samples)
    if rule not in (rules or ["mean"]):
        raise InputError(f"these rows cannot vote by the rule '{rule}'. {suggest(rule, rules or ['mean'])}")
    classes = Classes(samples.names, float(samples.is_positive.mean()), prevalence)
    calls = {
        name: Calls(
            probability=np.empty((rows, len(samples.names))),
            thresholds={each: np.empty(rows) for each in (ROW, *rules)},
        )
        for name in models
    }

    def one(job: tuple[str, int]) -> None:
        name, held = job[0], fold == job[1]
        trained = train(name, models[name], samples.take(np.flatnonzero(~held)), rules, sensitivity, seed)
        part = trained(samples.values[held], len(samples.names))
        calls[name].probability[held] = part.probability
        for each, threshold in part.thresholds.items():
            calls[name].thresholds[each][held] = threshold

    jobs = list(product(models, range(count)))
    with quiet_fits():
        list(progress(on_all_cores(one, jobs), len(jobs), "Cross-validating"))

    notes = [f"{count}-fold cross-validation" + (f", as a class is too small for {folds}." if count < folds else ".")]
    if rows < len(whole.values):
        notes.append(f"Scores come from a random sample of {rows:,} of the {len(whole.values):,} rows.")
    slow = [name for name in models if name not in QUICK]
    if slow and rows - np.bincount(fold).min() > limits.SLOW_TRAINING_ROWS:
        notes.append(f"Each fit of {listed(slow)} trains on a random sample of {limits.SLOW_TRAINING_ROWS:,} rows.")
    if samples.divided_by_label and repeats(samples.units):
        notes.append(
            f"A vote pools the rows of one class in a {samples.group}, so it presumes that you know which belong "
            "together, as with two glands."
            if rules
            else f"No votes: a {samples.group} has nuclei of several classes. If a column parts them, give --unit."
        )
    if rules and rules != RULES and len(samples.names) == 2:
        notes.append("The count and top rules need --unit here: the size of a group's classes would give them away.")
    if fused := [name for name in models if name in FUSIONS]:
        notes.append(f"Members of {' and '.join(fused)}: {listed(members)}.")
    if ratios and (signed := ((samples.values > 0).any(axis=0) & (samples.values < 0).any(axis=0)).sum()):
        notes.append(f"Features with both signs: {signed:,}. For ratios, values of the rarer sign count as blanks.")
    if (
        sensitivity
        and (found := len(np.unique(samples.groups[samples.is_positive]))) * (1 - 1 / count) < 1 / (1 - sensitivity) - 1
    ):
        notes.append(f"{found} positives are too few to set a threshold for a sensitivity of {sensitivity:g}.")
    scores = score_table(calls, classes, samples.classes, samples.groups, samples.units)
    if sensitivity:
        means = (f"{name} {classes.restated(each.thresholds[ROW]).mean():.3g}" for name, each in calls.items())
        notes.append(
            f"A row's threshold for a sensitivity of {sensitivity:g}, averaged over folds: {', '.join(means)}."
        )
        if len(all_in := scores[scores["specificity"] == 0]):
            names = [f"{name} {rule}".strip() for name, rule in zip(all_in["classifier"], all_in["rule"], strict=True)]
            notes.append(f"For that, these must call everyone, as too many positives score lowest: {listed(names)}.")
    if prevalence:
        notes.append(f"Probabilities, predictive values and accuracy are restated for a prevalence of {prevalence:g}.")
    columns = {"row": samples.keys.index, "fold": fold + 1, **row_columns(calls, classes)}
    if sensitivity:
        columns |= {f"{name}_threshold": classes.restated(each.thresholds[ROW]) for name, each in calls.items()}
    return Classification(
        scores=scores,
        predictions=beside(samples.keys, columns),
        votes=vote_table(calls, classes, samples.keys, samples.units),
        confusion=confusion_table(calls, classes, samples.classes),
        curves=curve_table(calls, classes, samples.classes),
        reliability=reliability_table(calls, classes, samples.classes, samples.groups),
        samples=samples,
        classes=classes,
        sensitivity=sensitivity,
        rule=rule,
        models=models,
        seed=seed,
        notes=tuple(notes),
    )


def require_share(name: str, value: float | None, classes: int) -> None:
    if value is not None and not 0 < value < 1:
        raise InputError(f"the {name} must be between 0 and 1, not {value:g}: 5% is 0.05.")
    if value is not None and classes > 2:
        raise InputError(f"a {name} is that of one class. Name it with --positive.")


def paper_protocol(
    table: pd.DataFrame | str | Path, *, label: str, positive: object | None = None, features: Names = (), seed: int = 0
) -> pd.DataFrame:
    """Score `svm`, `knn` and `rf` by our reading of Matella et al. (2024): unscaled features, and 20 folds.

    Returns `classifier, auc, accuracy`.
    """
    rng = np.random.default_rng(seed)
    with opened(table, categorical=True) as given:
        samples = labelled(given, label=label, positive=positive, features=features)
    limits.require_at_most(len(samples.values), limits.SLOW_TRAINING_ROWS, "rows for the paper's protocol")
    if len(samples.names) > 2:
        raise InputError(f"the paper's protocol is for two classes. Name one of {listed(samples.names)} as `positive`.")
    if np.isnan(samples.values).any():
        raise InputError("the paper's protocol cannot use blank cells. Drop those rows, or use `classify`.")
    folds, x, y, rows = fold_numbers(samples, 20, rng), samples.values, samples.is_positive, []
    for name in PAPER:
        model, found = make_classifier(name, paper=True, seed=seed)[-1], []
        for held in (folds == fold for fold in np.unique(folds)):
            model.fit(x[~held], y[~held])
            scores = model.decision_function(x[held]) if name == "svm" else model.predict_proba(x[held])[:, 1] - 0.5
            found.append((auc(scores[y[held]], scores[~y[held]]), np.mean((scores > 0) == y[held])))
        rows.append((name, *np.mean(found, axis=0)))
    return pd.DataFrame(rows, columns=["classifier", "auc", "accuracy"])


def fold_numbers(samples: Samples, folds: int, rng: np.random.Generator) -> IntArray:
    """Deal the groups into `folds`, or into fewer so that each holds every class."""
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {folds}.")
    fewest, name = min(
        (len(np.unique(samples.groups[samples.classes == k])), name) for k, name in enumerate(samples.names)
    )
    if fewest < FEWEST_GROUPS:
        what = "rows" if not samples.grouped else f"groups by {samples.group}" if samples.group else "distinct rows"
        raise InputError(f"cross-validation needs {FEWEST_GROUPS} {what} in each class, and '{name}' has {fewest}.")
    fold = deal_folds(samples.classes, samples.groups, min(folds, fewest), rng)
    if len(fold) - np.bincount(fold).max() < 5:
        raise InputError(f"{folds} folds leave fewer than 5 rows to train on. Ask for more with --folds.")
    return fold


def _bounded(samples: Samples, rng: np.random.Generator) -> Samples:
    """Sample whole groups from a large table, and thin their rows only if the fewest groups are still too large."""
    samples = samples.take(sample_groups(samples.classes, samples.groups, limits.CLASSIFIED_ROWS, rng))
    if len(samples.values) > 2 * limits.CLASSIFIED_ROWS:
        return samples.take(sample_rows(samples.classes, limits.CLASSIFIED_ROWS, rng))
    return samples
