"""The distributions under which an emulator is used: its study's, another study's, or assumed ones."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from emulator.distributions import Distribution, Uniform
from emulator.errors import InputError, caution, listed, suggest
from emulator.gp.emulator import Emulator
from emulator.models import Model, load_emulator
from emulator.studies import Study, laid_over
from emulator.tissue.parameters import DEFAULTS

Change = Study | str | Path | Mapping[str, Distribution | float]
Studies = Change | Sequence[Change] | None


def population(model: Emulator, study: Change | None = None, *, assume_independent: bool = False) -> Study:
    """Return the study to sample from, having checked that the emulator covers it.

    An emulator without a study is taken to have uniform inputs, over the range of its runs. `study` replaces that or
    the emulator's own. A mapping, or a file that lists only some `[inputs]`, changes only those.
    """
    stated = {name: value for name, value in model.fixed.items() if value != DEFAULTS.get(name)}
    own = model.study or Study(
        name=model.name,
        inputs={**{str(name): Uniform(low=x.min(), high=x.max()) for name, x in model.runs.items()}, **stated},
        outputs=model.outputs,
    )
    if not (model.study or study or assume_independent):
        _require_independent(model)
    chosen = own.with_inputs(**study) if isinstance(study, Mapping) else laid_over(own, study) if study else own
    if chosen is not own:
        _require_covered(model, chosen, own)
        if implied := {name: chosen.fixed[name] for name in model.inputs if name not in chosen.inputs}:
            chosen = chosen.with_inputs(**implied)
    if assumed := [f"{name} ({d})" for name, d in own.varied.items() if not model.study and chosen.inputs[name] is d]:
        caution(f"With no study to go by, these inputs are taken to be independent: {listed(assumed, 50)}.")
    return chosen


def populations(
    models: Model | Sequence[Model], study: Studies = None, *, assume_independent: bool = False
) -> list[tuple[Emulator, Study]]:
    """Load one emulator or several, each with its population. `study` is one for them all, or one for each."""
    loaded = [load_emulator(model) for model in ([models] if isinstance(models, Emulator | str | Path) else models)]
    given: list[Change | None]
    given = [study] if isinstance(study, Study | str | Path | Mapping) else list(study or [])
    given = given or [None]
    if not loaded or len(given) not in (1, len(loaded)):
        raise InputError("Give at least one emulator, and either one study for all or one for each.")
    pairs = zip(loaded, given * (len(loaded) // len(given)), strict=True)
    try:
        return [(model, population(model, each, assume_independent=assume_independent)) for model, each in pairs]
    except InputError as error:
        if len(given) == len(loaded) or given[0] is None:
            raise
        advice = "For several emulators, give a study for each, or a file with nothing but the [inputs] to change."
        raise InputError(f"{error} {advice}") from None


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


def _require_covered(model: Emulator, study: Study, own: Study) -> None:
    prefix = f"The emulator '{model.name}' does not cover that study:"
    ranges = {name: (value, value) for name, value in study.fixed.items()} | study.ranges
    for name, low, high in zip(model.inputs, *model.bounds, strict=True):
        if name not in ranges:
            raise InputError(f"{prefix} it needs a value or a distribution for '{name}'.")
        least, most = ranges.pop(name)
        if least < low or most > high:
            reach = least if least < low else most
            raise InputError(f"{prefix} '{name}' reaches {reach:g}, outside the trained range, {low:g} to {high:g}.")
    for name, (least, most) in ranges.items():
        if name in model.fixed and not least == most == model.fixed[name]:
            raise InputError(f"{prefix} it was trained with '{name}' fixed at {model.fixed[name]:g}.")
        if name not in model.fixed and name in study.inputs and (model.study or least < most):
            raise InputError(f"{prefix} it has no input '{name}'. {suggest(name, model.inputs)}")
    if model.study and (study.frequencies_hz, study.probe) != (own.frequencies_hz, own.probe):
        raise InputError(f"{prefix} it was trained with other frequencies, or another probe.")
