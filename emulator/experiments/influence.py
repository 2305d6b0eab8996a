"""Which inputs shape each study's spectrum?"""

from collections.abc import Iterator

import pandas as pd

from emulator.cohorts.patients import cohort_chunks, spectrum_band
from emulator.experiments.trial import Tables
from emulator.report.results import StudyResults
from emulator.report.words import input_words, output_words
from emulator.sensitivity.analysis import sensitivity_analysis
from emulator.simulation.simulator import Simulator


def answer(model: Simulator, seed: int) -> Tables:
    found = sensitivity_analysis(model, seed=seed)
    tables = {"sensitivity": found.indices, "published_prcc": found.published}
    tables |= {name: getattr(found, name) for name in ("interactions", "convergence", "main_effects", "frequencies")}
    return tables


def spectra(model: Simulator, seed: int) -> Tables:
    if not model.has_spectrum:
        return {}
    patients = pd.concat(cohort_chunks([model], 10_000, spectrum=True, seed=seed))
    return {"spectra": pd.concat([spectrum_band(patients, model, part) for part in "ZX"]).drop(columns="study")}


def findings(r: StudyResults) -> Iterator[str]:
    """Name the one input that weighs most on any index, in each study."""
    for study in r.studies if len(indices := r.rows("sensitivity")) else ():
        own = indices[(indices["study"] == study.name) & indices["method"].isin(["sobol_first", "shapley"])]
        for row in (
            own[own["output"].isin(r.indices(study.name)) & (own["note"] == "")].nlargest(1, "value").to_dict("records")
        ):
            yield (
                f"In the {study.name} study, {input_words(row['input'])} explains {row['value']:.0%} of the variation "
                f"in {output_words(row['output'], study.instrument)}."
            )


def disagreements(r: StudyResults) -> Iterator[str]:
    if len(prcc := r.rows("published_prcc")):
        counts = prcc["disagreement"].value_counts()
        gaps = {method: (prcc[method] - prcc["published"]).abs().mean() for method in ("prcc", "spearman")}
        yield (
            f"Of {len(prcc)} published coefficients, {counts.get('opposite sign', 0)} have the opposite sign to our "
            f"PRCC. Ours has a higher level in {counts.get('our PRCC has a higher level', 0)} and a lower one in "
            f"{counts.get('our PRCC has a lower level', 0)}. On average they differ from our PRCC by "
            f"{gaps['prcc']:.2f}, and from our Spearman coefficient by {gaps['spearman']:.2f}."
        )
