"""Finding an emulator for a study: one at hand that covers it, or else a new one."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from emulator.core.errors import InputError
from emulator.emulation.emulator import Emulator
from emulator.emulation.loading import load_emulator
from emulator.simulation.simulator import Simulator
from emulator.study.distributions import Distribution
from emulator.study.files import load_study
from emulator.study.study import Study

Source = Study | Simulator | str | Path


@dataclass(frozen=True)
class Sources:
    at_hand: list[Simulator]
    build: Callable[[Study], Emulator]

    def member(self, source: Study | Simulator) -> Simulator:
        if isinstance(source, Simulator):
            return source.under()
        for model in sorted(self.at_hand, key=lambda model: len(model.inputs)):
            with suppress(InputError):
                return model.under(source)
        self.at_hand.append(self.build(source))
        return self.at_hand[-1]

    def variant(self, model: Simulator, suffix: str, inputs: Mapping[str, float | Distribution]) -> Simulator:
        """Return a simulator of the same study, and so of the same patients, with other values of some inputs."""
        study = model.population.with_inputs(**inputs)
        return self.member(study.model_copy(update={"name": f"{study.name}-{suffix}"})).under(study)


def loaded(source: Source) -> Study | Simulator:
    if isinstance(source, Study | Simulator):
        return source
    return load_emulator(source) if Path(source).suffix.lower() == ".json" else load_study(source)
