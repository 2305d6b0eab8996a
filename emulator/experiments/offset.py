"""What if the probe is off the gland's centre?"""

from collections.abc import Iterator

import numpy as np

from emulator.cohorts.comparisons import Comparison
from emulator.core.errors import InputError, caution
from emulator.experiments.trial import Tables, Trial, Variant, fixing
from emulator.report.results import StudyResults
from emulator.study.distributions import Uniform

INPUT = "probe_offset_mm"


def points(comparison: Comparison, variant: Variant) -> dict[float, Comparison]:
    glands = [model for model in comparison.members if "d_para_mm" in model.population.inputs]
    sliding = {INPUT: Uniform(low=0, high=2)}
    try:
        for model in glands:
            model.population.with_inputs(**sliding)
    except InputError as fault:
        caution(f"There is no curve of the probe's offset. {fault}")
        return {}
    slid = comparison.with_members(variant(m, "offset", sliding) if m in glands else m for m in comparison.members)
    return fixing(slid, INPUT, np.linspace(0, 2, 9).tolist()) if glands else {}


def answer(trial: Trial) -> Tables:
    return {"offset": trial.curve(INPUT, trial.training)} if trial.curves.get(INPUT) else {}


def findings(r: StudyResults) -> Iterator[str]:
    phrases = []
    for group in r.distinct("offset", "comparison"):
        rows = r.rows("offset", comparison=group, measurement="with error", feature="classifier on indices")
        phrases.append(f"from {rows['auc'].iloc[0]:.3f} to {rows['auc'].iloc[-1]:.3f} ({group})")
    if phrases:
        yield (
            f"Sliding the probe {r.rows('offset')['probe_offset_mm'].max():g} mm off the gland's centre takes the AUC "
            f"of a classifier on noisy indices {' and '.join(phrases)}."
        )
