"""How well does each index, and a classifier on them all, tell the tissues apart?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from emulator.cohorts.comparisons import Comparison
from emulator.cohorts.patients import cohort_chunks
from emulator.core.arrays import FloatArray
from emulator.experiments import published
from emulator.experiments.trial import Tables
from emulator.report.results import BAYES, StudyResults
from emulator.sensitivity.analysis import DRAWS
from emulator.sensitivity.estimators import draw_margins
from emulator.separability import auc, classify, roc

ROC_PATIENTS, CLASSIFIED_PATIENTS = 250_000, 2000


def answer(comparison: Comparison, seed: int) -> Tables:
    """ROC curves of the indices, with intervals that include emulator error, and classifiers on them."""
    patients = pd.concat(cohort_chunks(comparison.members, ROC_PATIENTS, seed=seed), ignore_index=True)
    found = roc(patients, label="tissue", positive=comparison.positive)
    table = found.auc
    below, above = _emulator_error(comparison, list(table["feature"]), seed)
    table["low"] = (table["auc"] - np.hypot(table["auc"] - table["low"], below)).clip(0, 1)
    table["high"] = (table["auc"] + np.hypot(table["high"] - table["auc"], above)).clip(0, 1)
    if name := published.paper_comparison(comparison):
        table["published"] = table["feature"].map(published.AUC[name])
        table["published_in_vivo"] = table["feature"].map(published.AUC_IN_VIVO)
    by_study = patients.groupby("study", observed=True)
    scores = classify(
        by_study.head(CLASSIFIED_PATIENTS), label="tissue", positive=comparison.positive, seed=seed
    ).scores
    return {
        "auc": table.assign(positive=comparison.positive),
        "roc_curves": found.curves,
        "scores": scores,
        "patients": by_study.head(400)[["study", "tissue", *table["feature"]]],
    }


def _emulator_error(comparison: Comparison, features: list[str], seed: int) -> FloatArray:
    """Return how far 95% of the posterior draws move each AUC down and up, on the same patients."""
    sides: dict[bool, list[FloatArray]] = {True: [], False: []}
    for k, model in enumerate(comparison.members):
        model, study = model.select(features), model.population
        inputs, draws = study.uncertain.sample(5000, np.random.default_rng([seed, k])), model.draws(DRAWS, seed + k)
        assert draws
        sides[study.label == comparison.positive].append(np.dstack([model(inputs), draws(inputs)]))
    positive, negative = np.vstack(sides[True]).T, np.vstack(sides[False]).T
    own, *drawn = (list(map(auc, *pair)) for pair in zip(positive, negative, strict=True))
    return draw_margins(np.array(own), np.array(drawn))


def findings(r: StudyResults) -> Iterator[str]:
    for group in r.distinct("auc", "comparison"):
        best = max(r.rows("auc", comparison=group).to_dict("records"), key=lambda row: abs(row["auc"] - 0.5))
        sentence = (
            f"In the {group} comparison the best single index is {best['feature']}, which is higher in "
            f"{best['higher']} (AUC {max(best['auc'], 1 - best['auc']):.3f}). A classifier on all the indices "
            f"reaches {r.rows('scores', comparison=group)['auc'].max():.3f}."
        )
        if len(noisy := r.rows("features", comparison=group, measurement="with error")):
            areas = noisy[noisy["classifier"] != BAYES].set_index("feature")["auc"]
            sentence += f" With measurement error that is {areas['indices']:.3f}"
            if areas.max() - areas["indices"] > 0.005:
                sentence += f", and the best features, the {areas.idxmax()}, reach {areas.max():.3f}"
            sentence += "."
        if "note" in (rows := r.rows("auc", comparison=group)) and rows["note"].iloc[0]:
            sentence += " These figures rest on poorly emulated outputs."
        yield sentence


def disagreements(r: StudyResults) -> Iterator[str]:
    areas = r.rows("auc")
    for row in areas.dropna(subset="published").to_dict("records") if "published" in areas else ():
        ours, theirs, where = row["auc"], row["published"], f"{row['feature']} in the {row['comparison']} comparison"
        if abs(theirs - ours) > (margin := 1.96 * _standard_error(ours, 100)):
            yield (
                f"The AUC of {where} is {ours:.3f} against the paper's {theirs:.3f}, further apart than 100 patients "
                f"a tissue would explain (±{margin:.3f})."
            )
        if (ours - 0.5) * (row["published_in_vivo"] - 0.5) < 0:
            in_vivo = row["published_in_vivo"]
            yield (f"The AUC of {where} is {ours:.3f}, but in surgery it ran the other way: {in_vivo:.3f}.")


def _standard_error(area: float, patients: int) -> float:
    """Hanley and McNeil's approximation, for classes of equal size."""
    area = max(area, 1 - area)
    spread = area / (2 - area) + 2 * area**2 / (1 + area) - 2 * area**2
    return float(((area * (1 - area) + (patients - 1) * spread) / patients**2) ** 0.5)
