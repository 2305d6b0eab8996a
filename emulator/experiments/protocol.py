"""What do the paper's classifiers score on cohorts of its size?"""

from collections.abc import Iterator

import pandas as pd

from emulator.cohorts.comparisons import Comparison
from emulator.cohorts.patients import cohort_chunks
from emulator.experiments import published
from emulator.experiments.trial import Tables
from emulator.report.results import StudyResults
from emulator.separability import paper_protocol

COHORTS = 10


def answer(comparison: Comparison, repeat: int, seed: int) -> Tables:
    """The paper's classifiers on one cohort of its size."""
    patients = pd.concat(cohort_chunks(comparison.members, 100, seed=seed + 1 + repeat), ignore_index=True)
    table = paper_protocol(patients, label="tissue", positive=comparison.positive, seed=seed).assign(cohort=repeat + 1)
    if name := published.paper_comparison(comparison):
        table[["published_auc", "published_accuracy"]] = [
            published.CLASSIFIERS[name][each] for each in table["classifier"]
        ]
    return {"protocol": table}


def disagreements(r: StudyResults) -> Iterator[str]:
    protocol = r.rows("protocol")
    for (group, name), rows in (
        protocol.groupby(["comparison", "classifier"], sort=False) if "published_auc" in protocol else ()
    ):
        for column, words in {"auc": "AUC", "accuracy": "accuracy"}.items():
            theirs, low, high = rows[f"published_{column}"].iloc[0], rows[column].min(), rows[column].max()
            if theirs < low - 5e-4 or theirs > high + 5e-4:
                yield (
                    f"The paper's {words} of {theirs:.3f} for {name} in the {group} comparison lies outside our "
                    f"{len(rows)} cohorts' range, {low:.3f} to {high:.3f}."
                )
