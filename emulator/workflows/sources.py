"""Finding an emulator for a study: one at hand that covers it, or else a new one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from emulator.core.errors import InputError
from emulator.emulation.emulator import Emulator
from emulator.emulation.loading import load_emulator
from emulator.simulation.simulator import Simulator
from emulator.study.distributions import LogUniform, Uniform
from emulator.study.files import BUILT_IN, load_study
from emulator.study.study import Study

Source = Study | Simulator | str | Path


@dataclass
class Sources:
    """With `shipped`, the built-in emulators are at hand too."""

    build: Callable[[Study], Emulator]
    shipped: bool = True
    at_hand: list[Simulator] = field(default_factory=list)

    def member(self, source: Study | Simulator) -> Simulator:
        if isinstance(source, Simulator):
            return source.under()
        if not (found := self._covering(source)):
            self.at_hand.append(found := self.build(source))
        return found

    def at_values(self, model: Simulator, name: str, values: Sequence[float]) -> dict[float, Simulator]:
        """Return a simulator of its study at each value of an input. One new emulator spans all that lack one."""
        study, found = model.population, {}
        for value in values:
            try:
                found[value] = model.under({name: value})
            except InputError:
                if not study.model:  # and so there is no solver to build with
                    raise
                if other := self._covering(study.with_inputs(**{name: value})):
                    found[value] = other
        if lacking := [value for value in values if value not in found]:
            low, high = min(lacking), max(lacking)
            spread = low if low == high else (LogUniform if low > 0 else Uniform)(low=low, high=high)
            wider = self.member(study.with_inputs(**{name: spread}).model_copy(update={"name": f"{study.name}-{name}"}))
            found |= {value: wider.under({name: value}) for value in lacking}
        return found

    def _covering(self, study: Study) -> Simulator | None:
        # An emulator varies all that a study varies, which its own study tells without loading it.
        varied = set(study.uncertain.varied)
        shipped = [each for each in map(load_study, BUILT_IN) if self.shipped and varied <= set(each.uncertain.varied)]
        candidates: list[Study | Simulator] = [*shipped, *self.at_hand]
        for each in sorted(candidates, key=_inputs):
            with suppress(InputError):
                return (_shipped(each.name) if isinstance(each, Study) else each).under(study)
        return None


_shipped = cache(load_emulator)


def _inputs(source: Study | Simulator) -> int:
    return len(source.uncertain.varied if isinstance(source, Study) else source.inputs)


def loaded(source: Source) -> Study | Simulator:
    if isinstance(source, Study | Simulator):
        return source
    return load_emulator(source) if Path(source).suffix.lower() == ".json" else load_study(source)
