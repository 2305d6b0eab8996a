"""Studies that are set against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from emulator.cohorts import cohort_chunks
from emulator.gp.emulator import Emulator
from emulator.measurement import MeasurementError
from emulator.studies import Study

Member = tuple[Emulator, Study]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The tissue `positive` against the others."""

    name: str
    members: tuple[Member, ...]
    positive: str

    @property
    def indices(self) -> list[str]:
        return self.members[0][0].indices

    @property
    def study(self) -> Study:
        """Any one of the studies, for what they share."""
        return self.members[0][1]

    @property
    def has_spectrum(self) -> bool:
        return all(model.has_spectrum() for model, _ in self.members)

    def patients(self, count: int, error: MeasurementError | None, seed: int, placements: int = 1) -> pd.DataFrame:
        """Return `count` patients of each study, with their whole spectra where there are any."""
        chunks = cohort_chunks(
            self.members, count, error=error, placements=placements, spectrum=self.has_spectrum, seed=seed
        )
        table = pd.concat(chunks, ignore_index=True)
        return table.assign(positive=table["tissue"] == self.positive)

    def with_members(self, members: Sequence[Member]) -> "Comparison":
        return replace(self, members=tuple(members))


def comparisons(members: Sequence[Member]) -> list[Comparison]:
    """Group studies by their `comparison`, where that holds two tissues. Parathyroid, or else the last, is positive."""
    groups: dict[str, list[Member]] = {}
    for member in members:
        groups.setdefault(member[1].comparison or "main", []).append(member)
    labels = {name: [study.label for _, study in group] for name, group in groups.items()}
    return [
        Comparison(name, tuple(group), "parathyroid" if "parathyroid" in labels[name] else labels[name][-1])
        for name, group in groups.items()
        if len(set(labels[name])) > 1
    ]
