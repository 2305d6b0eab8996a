"""The study's questions. Each is a module that makes its tables, and puts its finding into words."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from emulator.cohorts.comparisons import Comparison, comparisons
from emulator.cohorts.patients import cohort_chunks
from emulator.core.errors import Caution, caution
from emulator.experiments import (
    accuracy,
    fascia,
    features,
    influence,
    learning,
    offset,
    placements,
    protocol,
    separation,
)
from emulator.experiments.trial import Tables, Trial, Variant
from emulator.report.results import StudyResults
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError

_OF_A_TRIAL = (learning.answer, features.answer, placements.answer, fascia.answer, offset.answer)
_FINDINGS = (
    accuracy.warnings,
    separation.findings,
    fascia.findings,
    offset.findings,
    learning.findings,
    influence.findings,
    accuracy.findings,
)
_DISAGREEMENTS = (influence.disagreements, separation.disagreements, protocol.disagreements)


def tasks(
    members: Sequence[Simulator], variant: Variant, error: MeasurementError, seed: int
) -> list[Callable[[], Tables]]:
    """Return the work, in pieces that may run side by side, the longest first."""
    groups = comparisons(members)
    for model in members:
        model.warn_of_poor_outputs()
        if not any(model in group.members for group in groups):
            name = model.population.name
            caution(f"No study of another tissue shares a comparison with '{name}', so it has no ROC analysis.")
    work = [task for group in groups for task in _trials(group, variant, error, seed)]
    for model in members:
        work.append(
            partial(
                _labelled, [accuracy.answer, partial(influence.answer, seed=seed)], model, study=model.population.name
            )
        )
    for group in groups:
        answers = [partial(separation.answer, seed=seed)]
        answers += [partial(protocol.answer, repeat=repeat, seed=seed) for repeat in range(protocol.COHORTS)]
        work += [partial(_labelled, [answer], group, comparison=group.name) for answer in answers]
    return work


def findings(results: StudyResults) -> list[str]:
    return [sentence for find in _FINDINGS for sentence in find(results)]


def disagreements(results: StudyResults) -> list[str]:
    """State every way in which the results differ from the paper's."""
    return [sentence for find in _DISAGREEMENTS for sentence in find(results)]


def _trials(
    comparison: Comparison, variant: Variant, error: MeasurementError, seed: int
) -> Iterator[Callable[[], Tables]]:
    next(cohort_chunks(comparison.members, 1))  # which refuses studies that cannot be compared, before the long work
    curves = {each.INPUT: each.points(comparison, variant) for each in (fascia, offset) if comparison.has_spectrum}
    for each in (None, error) if comparison.has_spectrum else (None,):
        measurement = "with error" if each else "noise-free"
        trial = Trial(comparison, each, seed, curves)
        yield partial(_labelled, _OF_A_TRIAL, trial, comparison=comparison.name, measurement=measurement)


def _labelled(answers: Sequence[Callable[..., Tables]], subject: object, /, **labels: str) -> Tables:
    with warnings.catch_warnings(action="ignore", category=Caution):  # the tables' notes carry them
        tables = {name: table for answer in answers for name, table in answer(subject).items()}
    return {name: table.assign(**labels)[[*labels, *table.columns]] for name, table in tables.items() if len(table)}
