"""The study's questions. Each is a module that makes its tables, and puts its finding into words."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from emulator.cohorts.comparisons import Comparison, comparisons
from emulator.cohorts.patients import cohort_chunks
from emulator.core.errors import Caution, caution
from emulator.experiments import (
    accuracy,
    fascia,
    features,
    in_vivo,
    influence,
    learning,
    offset,
    placements,
    protocol,
    separation,
    surgery,
)
from emulator.experiments.sweep import Find
from emulator.experiments.trial import Tables, Trial
from emulator.report.results import StudyResults
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError
from emulator.study.study import MANY_INPUTS

_OF_A_TRIAL = (learning.answer, features.answer, placements.answer, fascia.answer, offset.answer)
_FINDINGS = (separation.findings, fascia.findings, offset.findings, learning.findings, influence.findings)
_DISAGREEMENTS = (influence.disagreements, separation.disagreements, protocol.disagreements)


def tasks(members: Sequence[Simulator], find: Find, error: MeasurementError, seed: int) -> list[Callable[[], Tables]]:
    """Return the work, in pieces that may run side by side, the longest first."""
    groups = comparisons(members)
    for model in members:
        model.warn_of_poor_outputs()
        if not any(model in group.members for group in groups):
            name = model.population.name
            caution(f"No study of another tissue shares a comparison with '{name}', so it has no ROC analysis.")
    uncertain = [group for group in groups if surgery.has_unknowns(group)]
    # With so many inputs the paper's analyses take minutes a study, and their single numbers would be false precision.
    spared = [g for g in uncertain if any(len(study.uncertain.varied) > MANY_INPUTS for study in g.studies)]
    groups = [group for group in groups if group not in spared]
    work: list[Callable[[], Tables]] = []
    for group in uncertain:
        pair, plans = surgery.sweeps(group, find)
        worlds, conditions = (
            partial(surgery.over_worlds, error=error, seed=seed),
            partial(surgery.over_conditions, plans=plans, error=error, seed=seed),
        )
        steps = ((worlds, group), (partial(in_vivo.answer, error=error, seed=seed), group), (conditions, pair))
        work += [partial(_labelled, [answer], its, comparison=group.name) for answer, its in steps]
    work += [task for group in groups for task in _trials(group, find, error, seed)]
    for model in members:
        of_model: list[Callable[..., Tables]] = [accuracy.answer, partial(influence.spectra, seed=seed)]
        of_model += [] if any(model in group.members for group in spared) else [partial(influence.answer, seed=seed)]
        work.append(partial(_labelled, of_model, model, study=model.population.name))
    for group in groups:
        answers = [partial(separation.answer, seed=seed)]
        answers += [partial(protocol.answer, repeat=repeat, seed=seed) for repeat in range(protocol.COHORTS)]
        work += [partial(_labelled, [answer], group, comparison=group.name) for answer in answers]
    return work


def in_words(results: StudyResults) -> StudyResults:
    """Add the findings. Those that allow for the unknowns come first, or else the first five of the others."""
    others = [sentence for find in _FINDINGS for sentence in find(results)]
    opening = list(surgery.findings(results))
    return replace(
        results,
        warnings=[*accuracy.warnings(results), *separation.warnings(results)],
        findings=opening or others[:5],
        details=others if opening else others[5:],
        calibrated=list(in_vivo.findings(results)),
        accuracy=next(accuracy.findings(results)),
        disagreements=[sentence for find in _DISAGREEMENTS for sentence in find(results)],
    )


def _trials(comparison: Comparison, find: Find, error: MeasurementError, seed: int) -> Iterator[Callable[[], Tables]]:
    next(cohort_chunks(comparison.members, 1))  # which refuses studies that cannot be compared, before the long work
    sweeps = {each.INPUT: each.plan(comparison, find) for each in (fascia, offset) if comparison.has_spectrum}
    for each in (None, error) if comparison.has_spectrum else (None,):
        measurement = "with error" if each else "noise-free"
        trial = Trial(comparison, each, seed, sweeps)
        yield partial(_labelled, _OF_A_TRIAL, trial, comparison=comparison.name, measurement=measurement)


def _labelled(answers: Sequence[Callable[..., Tables]], subject: object, /, **labels: str) -> Tables:
    with warnings.catch_warnings(action="ignore", category=Caution):  # the tables' notes carry them
        tables = {name: table for answer in answers for name, table in answer(subject).items()}
    return {name: table.assign(**labels)[[*labels, *table.columns]] for name, table in tables.items() if len(table)}
