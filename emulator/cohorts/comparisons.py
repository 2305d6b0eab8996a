"""Studies that are set against each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from emulator.cohorts.patients import cohort_chunks
from emulator.core.errors import InputError, suggest
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError
from emulator.study.study import Study
from emulator.tables.labels import key


@dataclass(frozen=True, eq=False)
class Comparison:
    """The tissue `positive` against the others."""

    name: str
    members: tuple[Simulator, ...]
    positive: str

    @property
    def first(self) -> Simulator:
        """Any one of the members, for the outputs and the instrument that they share."""
        return self.members[0]

    @property
    def studies(self) -> list[Study]:
        return [model.population for model in self.members]

    @property
    def has_spectrum(self) -> bool:
        return all(model.has_spectrum for model in self.members)

    def patients(self, count: int, error: MeasurementError | None, seed: int, placements: int = 1) -> pd.DataFrame:
        """Return `count` patients of each study, with their whole spectra where there are any."""
        chunks = cohort_chunks(
            self.members, count, error=error, placements=placements, spectrum=self.has_spectrum, seed=seed
        )
        table = pd.concat(chunks, ignore_index=True)
        return table.assign(positive=table["tissue"] == self.positive)

    def with_members(self, members: Iterable[Simulator]) -> Comparison:
        return replace(self, members=tuple(members))


def comparisons(members: Sequence[Simulator]) -> list[Comparison]:
    """Group studies by their `comparison`, where that holds two tissues."""
    groups: dict[str, list[Simulator]] = {}
    for model in members:
        groups.setdefault(model.population.comparison or "main", []).append(model)
    labels = {name: [model.population.label for model in group] for name, group in groups.items()}
    return [
        Comparison(name, tuple(group), positive_tissue(labels[name]))
        for name, group in groups.items()
        if len(set(labels[name])) > 1
    ]


def positive_tissue(labels: Sequence[str], wanted: str | None = None) -> str:
    """Return the tissue that is `wanted`, or else parathyroid, or else the last."""
    wanted = wanted or ("parathyroid" if "parathyroid" in labels else labels[-1])
    if not (found := [label for label in labels if key(label) == key(wanted)]):
        raise InputError(f"No model has the tissue '{wanted}'. {suggest(wanted, labels)}")
    return found[0]
