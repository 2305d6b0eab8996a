"""Running every analysis, on all cores, and gathering the tables."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from emulator.building import RUNS
from emulator.cohorts import cohort_chunks
from emulator.comparisons import Comparison, Member, comparisons
from emulator.distributions import Uniform
from emulator.errors import Caution, InputError, caution
from emulator.experiments import paper
from emulator.experiments.field import median_patient, potential_field
from emulator.experiments.questions import Questions
from emulator.experiments.sources import Source, Sources, loaded
from emulator.gp.emulator import Emulator
from emulator.measurement import MeasurementError
from emulator.ownership import results_folder
from emulator.progress import Progress, quietly
from emulator.report.page import write_report
from emulator.report.results import StudyResults
from emulator.studies import PAPER_STUDIES
from emulator.tables import write_table

Task = tuple[dict[str, str], Callable[[], paper.Tables]]  # the columns that label a task's tables, and the task

_TABLES = (
    "validation validation_runs sensitivity interactions convergence main_effects frequencies published_prcc spectra "
    "potential auc roc_curves scores patients protocol learning features placements fascia fascia_limits offset"
)
_ALWAYS = {"auc": ["feature", "auc", "low", "high"], "scores": ["classifier", "level", "auc", "accuracy"]}


def run_study(
    studies: Sequence[Source] = PAPER_STUDIES,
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
    out, given = Path(out), [loaded(source) for source in studies]
    if repeated := [name for name, count in Counter(each.name for each in given).items() if count > 1]:
        raise InputError(f"Two studies are named '{repeated[0]}'. Rename one of the files.")
    sources = Sources(
        folder=out / "emulators",
        runs=runs or RUNS,
        shipped=not (from_scratch or runs),
        seed=seed,
        overwrite=overwrite,
        progress=progress,
    )
    sources.at_hand += [each for each in given if isinstance(each, Emulator) and each.has_spectrum()]
    files = ["report.html", *(f"{name}.csv" for name in _TABLES.split())]
    with results_folder(out, "study", files, inputs=studies, overwrite=overwrite) as folder:
        results = _analysed([sources.member(each) for each in given], sources, error, seed, progress)
        for name, table in results.tables.items():
            write_table(table, folder / f"{name}.csv")
        write_report(results, folder, progress)
    return results


def _analysed(
    members: list[Member], sources: Sources, error: MeasurementError, seed: int, progress: Progress
) -> StudyResults:
    groups = comparisons(members)
    for model, study in members:
        model.warn_of_poor_outputs()
        if not any(study is other for group in groups for _, other in group.members):
            caution(f"No study of another tissue shares a comparison with '{study.name}', so it has no ROC analysis.")

    tasks = [task for group in groups for task in _questions(group, sources, error, seed)]
    tasks += [({"study": member[1].name}, partial(paper.one_study, member, seed)) for member in members]
    for group in groups:
        jobs = [partial(paper.protocol, group, repeat, seed) for repeat in range(paper.PROTOCOL_COHORTS)]
        tasks += [({"comparison": group.name}, job) for job in (partial(paper.separation, group, seed), *jobs)]
    found: dict[str, list[pd.DataFrame]] = {}
    for tables in progress(
        Parallel(-1, return_as="generator")(delayed(_labelled)(*task) for task in tasks), len(tasks), "Analysing"
    ):
        for name, table in tables.items():
            found.setdefault(name, []).append(table)
    tables = {name: pd.DataFrame(columns=["comparison", *columns]) for name, columns in _ALWAYS.items()}
    tables |= {name: pd.concat(parts, ignore_index=True) for name, parts in found.items()}

    poor = {group.name: "; ".join(s for model, _ in group.members for s in model.poor.values()) for group in groups}
    for table in (table for table in tables.values() if "comparison" in table and any(poor.values())):
        notes = table.get("note", pd.Series("", table.index)) + "; " + table["comparison"].map(poor)
        table["note"] = notes.str.strip("; ")

    shown = [study for _, study in members if not study.outputs]
    richest = max(shown, key=lambda study: ("d_para_mm" in study.inputs, len(study.inputs)), default=None)
    patient = median_patient(richest) if richest else None
    if richest and patient:
        tables["potential"] = potential_field(patient, richest.frequencies_hz[0])
    return StudyResults(
        tables=tables, studies=tuple(study for _, study in members), patient=patient, error=error, seed=seed
    )


def _questions(comparison: Comparison, sources: Sources, error: MeasurementError, seed: int) -> Iterator[Task]:
    next(cohort_chunks(comparison.members, 1))  # which refuses studies that cannot be compared, before the long work
    by_fascia: dict[float, Comparison] = {}
    by_offset: dict[float, Comparison] = {}
    members = comparison.members

    def fixing(among: Sequence[Member], name: str, value: float) -> Comparison:
        changed = [
            (model, study.with_inputs(**{name: value}) if name in study.varied else study) for model, study in among
        ]
        return comparison.with_members(changed)

    if comparison.has_spectrum and all("d_fascia_mm" in study.varied for _, study in members):
        lows, highs = zip(*(study.ranges["d_fascia_mm"] for _, study in members), strict=True)
        if max(lows) < min(highs):
            if max(lows) > 0:
                by_fascia[0.0] = comparison.with_members(
                    [sources.variant(m, "no-fascia", d_fascia_mm=0.0) for m in members]
                )
            grid = np.interp(np.linspace(0, 1, 10) ** 2, [0, 1], [max(lows), min(highs)])
            by_fascia |= {value: fixing(members, "d_fascia_mm", value) for value in grid.tolist()}
    if comparison.has_spectrum and any("d_para_mm" in study.inputs for _, study in members):
        glands, sliding = ["d_para_mm" in study.inputs for _, study in members], Uniform(low=0, high=2)
        try:
            for _, study in compress(members, glands):
                study.with_inputs(probe_offset_mm=sliding)
        except InputError as fault:
            caution(f"There is no curve of the probe's offset. {fault}")
        else:
            slid = [
                sources.variant(m, "offset", probe_offset_mm=sliding) if gland else m
                for m, gland in zip(members, glands, strict=True)
            ]
            by_offset = {value: fixing(slid, "probe_offset_mm", value) for value in np.linspace(0, 2, 9).tolist()}
    for each in (None, error) if comparison.has_spectrum else (None,):
        labels = {"comparison": comparison.name, "measurement": "with error" if each else "noise-free"}
        yield labels, partial(Questions(comparison, each, seed).answers, by_fascia, by_offset)


def _labelled(labels: dict[str, str], task: Callable[[], paper.Tables]) -> paper.Tables:
    with warnings.catch_warnings(action="ignore", category=Caution):  # the tables' notes carry them
        tables = task()
    return {name: table.assign(**labels)[[*labels, *table.columns]] for name, table in tables.items() if len(table)}
