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
from emulator.report.words import comparison_words, input_words, joined, tissue_words
from emulator.sensitivity.analysis import DRAWS
from emulator.sensitivity.estimators import draw_margins
from emulator.separability import auc, classify, roc
from emulator.study.study import THICKNESSES

ROC_PATIENTS, CLASSIFIED_PATIENTS = 250_000, 2000


def answer(comparison: Comparison, seed: int) -> Tables:
    """ROC curves of the indices, with intervals that include emulator error, and classifiers on them."""
    quick = [model.select(model.indices).thinned(0.005) for model in comparison.members]  # which moves no AUC by 1e-4
    patients = pd.concat(cohort_chunks(quick, ROC_PATIENTS, seed=seed), ignore_index=True)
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
    own, *drawn = (
        [auc(a[~np.isnan(a)], b[~np.isnan(b)]) for a, b in zip(*pair, strict=True)]
        for pair in zip(positive, negative, strict=True)
    )
    return draw_margins(np.array(own), np.array(drawn))


def warnings(r: StudyResults) -> Iterator[str]:
    for group in r.distinct("auc", "comparison"):
        studies = [study.uncertain for study in r.studies if study.model and (study.comparison or "main") == group]
        for name in THICKNESSES.values():
            if len({str(each.varied.get(name) or float(each.fixed.get(name, 0))) for each in studies}) > 1:
                yield (
                    f"In the {group} comparison, {input_words(name)} differs between the studies. The AUCs partly "
                    "detect that, and not the tissue."
                )


def findings(r: StudyResults) -> Iterator[str]:
    for group in r.distinct("auc", "comparison"):
        rows = r.rows("auc", comparison=group)
        best = max(rows.to_dict("records"), key=lambda row: abs(row["auc"] - 0.5))
        sentence = (
            f"{comparison_words(group)}, and with no measurement error, the best single guide is "
            f"{r.words(best['feature'], group)}, which is higher in {tissue_words(best['higher'])} (AUC "
            f"{max(best['auc'], 1 - best['auc']):.3f}). A classifier on all {len(rows)} reaches "
            f"{r.rows('scores', comparison=group)['auc'].max():.3f}."
        )
        if len(noisy := r.rows("features", comparison=group, measurement="with error")):
            areas = noisy[noisy["classifier"] != BAYES].set_index("feature")["auc"]
            sentence += (
                f" With measurement error that is {areas['indices']:.3f}, or {areas['complex spectrum']:.3f} on "
                "the whole spectrum."
            )
        if "note" in rows and rows["note"].iloc[0]:
            sentence += " These figures rest on poorly emulated outputs."
        yield sentence
    beside = (
        r.rows("auc").dropna(subset="published_in_vivo") if "published_in_vivo" in r.tables["auc"] else pd.DataFrame()
    )
    for index, rows in beside.groupby("feature", sort=False) if len(beside) else ():
        measured = rows["published_in_vivo"].iloc[0]
        if ((rows["auc"] - 0.5) * (measured - 0.5) < 0).all():
            yield (
                f"In surgery {r.words(str(index), rows['comparison'].iloc[0])} pointed the other way: its AUC was "
                f"{measured:.2f}, where this model gives "
                f"{joined([f'{each:.2f}' for each in rows['auc'].round(2).unique()])}."
            )


def disagreements(r: StudyResults) -> Iterator[str]:
    areas = r.rows("auc")
    for row in areas.dropna(subset="published").to_dict("records") if "published" in areas else ():
        ours, theirs, where = (
            row["auc"],
            row["published"],
            f"{r.words(row['feature'], row['comparison'])} ({comparison_words(row['comparison']).lower()})",
        )
        if abs(theirs - ours) > (margin := 1.96 * published.standard_error(ours, 100, 100)):
            yield (
                f"The AUC of {where} is {ours:.3f} against the paper's {theirs:.3f}, further apart than 100 patients "
                f"a tissue would explain (±{margin:.3f})."
            )
        if (ours - 0.5) * (row["published_in_vivo"] - 0.5) < 0:
            in_vivo = row["published_in_vivo"]
            yield (f"The AUC of {where} is {ours:.3f}, but in surgery it ran the other way: {in_vivo:.3f}.")
