"""Putting every question to some studies, on all cores, and writing the tables and the report."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from emulator.cohorts.comparisons import comparisons
from emulator.core.errors import InputError
from emulator.core.ownership import results_folder
from emulator.core.progress import Progress, quietly
from emulator.core.threads import in_processes
from emulator.experiments import questions
from emulator.experiments.field import median_patient, potential_field
from emulator.report.page import write_report
from emulator.report.results import StudyResults
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError
from emulator.study.files import PAPER_STUDIES, SURGERY_STUDIES
from emulator.study.study import MANY_INPUTS
from emulator.tables import write_table
from emulator.tables.columns import with_note
from emulator.workflows.building import build_emulator
from emulator.workflows.sources import Source, Sources, loaded

_TABLES = (
    "validation validation_runs sensitivity interactions convergence main_effects frequencies published_prcc spectra "
    "potential auc roc_curves scores patients protocol learning features placements fascia fascia_limits offset "
    "worlds robustness drivers unknowns sweep best_frequencies measured calibrated calibrated_check calibrated_worlds "
    "calibrated_robustness calibrated_frequencies"
)
_ALWAYS = {"auc": ["feature", "auc", "low", "high"], "scores": ["classifier", "level", "auc", "accuracy"]}


def run_study(
    studies: Source | Sequence[Source] = (*PAPER_STUDIES, *SURGERY_STUDIES),
    *,
    out: str | Path,
    from_scratch: bool = False,
    runs: int | None = None,
    error: MeasurementError = MeasurementError(),  # noqa: B008 (it is immutable)
    overwrite: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> StudyResults:
    """Analyse some studies or saved emulators, and write the tables, the figures and `report.html` into `out`.

    A study uses a built-in emulator if one covers it. Any other is solved and trained, in `out/emulators`, and so is
    every study with `from_scratch` or a number of `runs`. A stopped call resumes from the runs there.
    """
    studies = [studies] if isinstance(studies, Source) else studies
    out, given = Path(out), [loaded(source) for source in studies]
    if repeated := [name for name, count in Counter(each.name for each in given).items() if count > 1]:
        raise InputError(f"Two studies are named '{repeated[0]}'. Rename one of the files.")
    at_hand = [each for each in given if isinstance(each, Simulator) and each.has_spectrum]
    build = partial(build_emulator, folder=out / "emulators", runs=runs, seed=seed, overwrite=overwrite)
    sources = Sources(partial(build, progress=progress), shipped=not (from_scratch or runs), at_hand=at_hand)
    files = ["report.html", *(f"{name}.csv" for name in _TABLES.split())]
    with results_folder(out, "study", files, inputs=studies, overwrite=overwrite) as folder:
        results = _analysed([sources.member(each) for each in given], sources, error, seed, progress)
        for name, table in results.tables.items():
            write_table(table, folder / f"{name}.csv")
        write_report(results, folder, progress)
    return results


def _analysed(
    members: list[Simulator], sources: Sources, error: MeasurementError, seed: int, progress: Progress
) -> StudyResults:
    tasks, found = questions.tasks(members, sources.at_values, error, seed), dict[str, list[pd.DataFrame]]()
    studies, patient = tuple(model.population for model in members), None
    if shown := [study for study in studies if study.model]:
        richest = max(
            shown, key=lambda study: (len(study.inputs) <= MANY_INPUTS, "d_para_mm" in study.inputs, len(study.inputs))
        )
        tasks.insert(
            len(tasks) // 2, partial(_potential, patient := median_patient(richest), richest.frequencies_hz[0])
        )
    for tables in progress(in_processes(tasks), len(tasks), "Analysing"):
        for name, table in tables.items():
            found.setdefault(name, []).append(table)
    tables = {name: pd.DataFrame(columns=["comparison", *columns]) for name, columns in _ALWAYS.items()}
    tables |= {name: pd.concat(parts, ignore_index=True) for name, parts in found.items()}

    poor = {
        g.name: "; ".join(note for model in g.members for note in model.poor.values()) for g in comparisons(members)
    }
    if any(poor.values()):
        tables |= {name: with_note(t, t["comparison"].map(poor)) for name, t in tables.items() if "comparison" in t}

    explored = set(tables["robustness"]["comparison"]) if "robustness" in tables else set()
    sections = {study.label: median_patient(study) for study in shown if (study.comparison or "main") in explored}
    return questions.in_words(
        StudyResults(tables=tables, studies=studies, patient=patient, sections=sections, error=error, seed=seed)
    )


def _potential(patient: Any, frequency_hz: float) -> dict[str, pd.DataFrame]:
    return {"potential": potential_field(patient, frequency_hz)}
