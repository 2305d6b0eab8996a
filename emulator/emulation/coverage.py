"""The distributions under which an emulator may be used: its study's, another that it covers, or assumed ones."""

from itertools import combinations
from math import isnan
from typing import TYPE_CHECKING

from emulator.core.errors import InputError, caution, listed, suggest
from emulator.spectra.instrument import require_one_instrument
from emulator.study.distributions import Uniform
from emulator.study.files import Change, changed
from emulator.study.study import UNSTATED, Study

if TYPE_CHECKING:
    from emulator.emulation.emulator import Emulator


def covered_study(model: Emulator, change: Change | None, assume_independent: bool) -> Study:
    """Return the study to sample from. Without one, the inputs are taken to be uniform over the range of the runs."""
    stated = {name: value for name, value in model.fixed.items() if value != UNSTATED.get(name) and not isnan(value)}
    own = model.study or Study(
        name=model.name,
        inputs={**{str(name): Uniform(low=x.min(), high=x.max()) for name, x in model.runs.items()}, **stated},
        outputs=model.outputs,
    )
    if not (model.study or change or assume_independent):
        _require_independent(model)
    chosen = changed(own, change) if change else own
    if chosen is not own:
        _require_covered(model, chosen)
        if implied := {name: chosen.uncertain.fixed[name] for name in model.inputs if name not in chosen.inputs}:
            chosen = chosen.with_inputs(**implied)
    varied = {} if model.study else own.uncertain.varied
    if assumed := [f"{name} ({each})" for name, each in varied.items() if chosen.inputs[name] is each]:
        caution(f"With no study to go by, these inputs are taken to be independent: {listed(assumed, 50)}.")
    return chosen


def _require_independent(model: Emulator) -> None:
    """Refuse to sample independently the inputs of a table in which they plainly go together."""
    from scipy.stats import spearmanr

    for (first, x), (second, y) in combinations(model.runs.items(), 2):
        rho, p = spearmanr(x, y)
        if abs(rho) > 0.5 and p < 0.001:
            raise InputError(
                f"The inputs '{first}' and '{second}' are dependent in the runs (Spearman {rho:.2f}, p = {p:.1g}), so "
                "sampling them independently would go where there are no runs. Give their distributions in a "
                "--study, which `train` takes too. Or pass --assume-independent to `sensitivity` or `cohort`."
            )


def _require_covered(model: Emulator, study: Study) -> None:
    prefix, own = f"The emulator '{model.name}' does not cover that study:", model.study
    if (own and own.model != study.model and None in (own.model, study.model)) or set(study.declared).isdisjoint(
        model.outputs
    ):
        raise InputError(f"{prefix} they are of different simulators.")
    ranges = {name: (value, value) for name, value in study.uncertain.fixed.items()} | study.uncertain.ranges
    for name, low, high in zip(model.inputs, *model.bounds, strict=True):
        if name not in ranges:
            raise InputError(f"{prefix} it needs a value or a distribution for '{name}'.")
        least, most = ranges.pop(name)
        if least < low or most > high:
            reach = least if least < low else most
            raise InputError(f"{prefix} '{name}' reaches {reach:g}, outside the trained range, {low:g} to {high:g}.")
    for name, (least, most) in ranges.items():
        held = model.fixed.get(name)
        if held is not None and not isnan(held) and not least == most == held:
            raise InputError(f"{prefix} it was trained with '{name}' fixed at {held:g}.")
        if name in study.inputs and (isnan(held) if held is not None else own or least < most):
            raise InputError(f"{prefix} it has no input '{name}'. {suggest(name, model.inputs)}")
    instruments = [model.instrument and model.instrument.apart_from(model.inputs), study.instrument]
    require_one_instrument(list(zip((f"{prefix} it", "the study"), instruments, strict=True)), "Train one for it.")
    if own and own.model != study.model:
        raise InputError(f"{prefix} it was trained with other materials.")
