"""What if the probe is off the gland's centre?"""

from collections.abc import Iterator

from emulator.cohorts.comparisons import Comparison
from emulator.core.errors import InputError, caution
from emulator.experiments.sweep import Find, Sweep
from emulator.experiments.trial import Tables, Trial
from emulator.report.results import StudyResults
from emulator.report.words import comparison_words, joined

INPUT = "probe_offset_mm"


def plan(comparison: Comparison, find: Find) -> Sweep | None:
    try:
        slides = any(study.depends_on(INPUT) for study in comparison.studies)
        return Sweep.of(comparison.members, INPUT, (), find) if slides else None
    except InputError as fault:
        caution(f"There is no curve of the probe's offset. {fault}")
        return None


def answer(trial: Trial) -> Tables:
    return {"offset": trial.curve(INPUT, sweep, trial.training)} if (sweep := trial.sweeps.get(INPUT)) else {}


def findings(r: StudyResults) -> Iterator[str]:
    for group in r.distinct("offset", "comparison"):
        rows = r.rows("offset", comparison=group, measurement="with error")
        phrases = [
            f"from {own['auc'].iloc[0]:.2f} to {own['auc'].iloc[-1]:.2f} for {r.words(str(feature), group)}"
            for feature, own in rows[rows["classifier"] != ""].groupby("feature", sort=False)
        ]
        yield (
            f"{comparison_words(group)}, and with measurement error, sliding the probe {rows[INPUT].max():g} mm "
            "off the "
            f"gland's centre takes the AUC {joined(phrases)}."
        )
