"""Finding an emulator for a study: one at hand that covers it, or else a new one."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from emulator.building import build_emulator
from emulator.comparisons import Member
from emulator.distributions import Distribution
from emulator.errors import InputError
from emulator.gp.emulator import Emulator
from emulator.models import load_emulator
from emulator.populations import population
from emulator.progress import Progress
from emulator.studies import BUILT_IN, Study, load_study

Source = Study | Emulator | str | Path


@dataclass(kw_only=True)
class Sources:
    """New emulators take `runs` runs, and are kept in `folder`. With `shipped`, the built-in ones are at hand."""

    folder: Path
    runs: int
    shipped: bool
    seed: int
    overwrite: bool
    progress: Progress
    at_hand: list[Emulator] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.at_hand += [load_emulator(name) for name in BUILT_IN if self.shipped]

    def member(self, source: Study | Emulator) -> Member:
        if isinstance(source, Emulator):
            return source, population(source)
        for model in sorted(self.at_hand, key=lambda model: len(model.inputs)):
            with suppress(InputError):
                return model, population(model, source)
        model = build_emulator(
            source, self.folder, self.runs, seed=self.seed, overwrite=self.overwrite, progress=self.progress
        )
        self.at_hand.append(model)
        return model, source

    def variant(self, member: Member, suffix: str, **inputs: float | Distribution) -> Member:
        """Return the same study with other values of some inputs, and an emulator for that."""
        _, study = member
        model, changed = self.member(study.with_inputs(**inputs).model_copy(update={"name": f"{study.name}-{suffix}"}))
        return model, changed.model_copy(update={"name": study.name, "tissue": study.label})  # and so the same streams


def loaded(source: Source) -> Study | Emulator:
    if isinstance(source, Study | Emulator):
        return source
    return load_emulator(source) if Path(source).suffix.lower() == ".json" else load_study(source)
