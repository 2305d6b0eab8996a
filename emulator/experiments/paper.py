"""What the paper did, at full size: sensitivity for each study, and separability for each comparison."""

import numpy as np
import pandas as pd

from emulator import published
from emulator.analysis import DRAWS, sensitivity_analysis
from emulator.arrays import FloatArray
from emulator.cohorts import cohort, cohort_chunks, spectrum_band
from emulator.comparisons import Comparison, Member
from emulator.sensitivity.estimators import draw_margins
from emulator.separability import auc, classify, paper_protocol, roc

Tables = dict[str, pd.DataFrame]

ROC_PATIENTS, CLASSIFIED_PATIENTS, PROTOCOL_COHORTS = 250_000, 2000, 10


def one_study(member: Member, seed: int) -> Tables:
    model, study = member
    found = sensitivity_analysis(model, study, seed=seed)
    tables = {
        "validation": model.validation.assign(training_runs=len(model.runs)),
        "validation_runs": model.select(*model.indices).leave_one_out,
        "sensitivity": found.indices,
        "interactions": found.interactions,
        "convergence": found.convergence,
        "main_effects": found.main_effects,
        "frequencies": found.frequencies,
        "published_prcc": found.published,
    }
    if model.has_spectrum():
        patients = cohort(model, 10_000, study=study, spectrum=True, seed=seed)
        tables["spectra"] = pd.concat([spectrum_band(patients, study, part) for part in "ZX"]).drop(columns="study")
    return tables


def separation(comparison: Comparison, seed: int) -> Tables:
    """ROC curves of the indices, with intervals that include emulator error, and classifiers on them."""
    patients = pd.concat(cohort_chunks(comparison.members, ROC_PATIENTS, seed=seed), ignore_index=True)
    found = roc(patients, label="tissue", positive=comparison.positive)
    table = found.auc
    below, above = _emulator_error(comparison, list(table["feature"]), seed)
    table["low"] = (table["auc"] - np.hypot(table["auc"] - table["low"], below)).clip(0, 1)
    table["high"] = (table["auc"] + np.hypot(table["high"] - table["auc"], above)).clip(0, 1)
    if name := _paper_name(comparison):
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


def protocol(comparison: Comparison, repeat: int, seed: int) -> Tables:
    """The paper's classifiers on one cohort of its size."""
    patients = pd.concat(cohort_chunks(comparison.members, 100, seed=seed + 1 + repeat), ignore_index=True)
    table = paper_protocol(patients, label="tissue", positive=comparison.positive, seed=seed).assign(cohort=repeat + 1)
    if name := _paper_name(comparison):
        table[["published_auc", "published_accuracy"]] = [
            published.CLASSIFIERS[name][each] for each in table["classifier"]
        ]
    return {"protocol": table}


def _paper_name(comparison: Comparison) -> str | None:
    names = {(published.paper_name(study), study.label == comparison.positive) for _, study in comparison.members}
    pairs = {"no-fascia": "", "fascia": "-fascia"}
    return next(
        (name for name, end in pairs.items() if names == {(f"thyroid{end}", False), (f"parathyroid{end}", True)}), None
    )


def _emulator_error(comparison: Comparison, features: list[str], seed: int) -> FloatArray:
    """Return how far 95% of the posterior draws move each AUC down and up, on the same patients."""
    sides: dict[bool, list[FloatArray]] = {True: [], False: []}
    for k, (model, study) in enumerate(comparison.members):
        model = model.select(*features)
        inputs = study.at(np.random.default_rng([seed, k]).random((5000, len(study.varied))))
        sides[study.label == comparison.positive].append(
            np.dstack([model(inputs), model.draws(DRAWS, seed + k)(inputs)])
        )
    positive, negative = np.vstack(sides[True]).T, np.vstack(sides[False]).T
    own, *drawn = (list(map(auc, *pair)) for pair in zip(positive, negative, strict=True))
    return draw_margins(np.array(own), np.array(drawn))
