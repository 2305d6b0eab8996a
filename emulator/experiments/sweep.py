"""How does separability change with one input, when every patient has the same value of it?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.errors import InputError, suggest
from emulator.core.progress import Progress, quietly
from emulator.core.threads import on_all_cores
from emulator.experiments.contrast import Contrast, Score
from emulator.separability.ranks import Ranking, area
from emulator.simulation.simulator import Simulator

Find = Callable[[Simulator, str, Sequence[float]], Mapping[float, Simulator]]  # for each value, one that covers it

_SPANS = {  # of the scalars whose default is no guide to their scale
    "probe_offset_mm": (0, 2),
    "d_film_mm": (0, 0.2),
    "d_fascia_mm": (0, 0.5),
    "d_cover_mm": (0, 1),
    "fat_fraction": (0, 0.6),
    "membrane_alpha": (0, 0.3),
    "temperature_c": (21, 37),
    "d_probe_mm": (1.2, 4),
    "d_electrode_mm": (0.4, 1.2),
}


@dataclass(frozen=True, eq=False)
class Sweep:
    """The simulators that stand for some members at each value, with the input that each must hold."""

    points: dict[float, tuple[list[Simulator], list[dict[str, float]]]]

    @classmethod
    def of(cls, members: Sequence[Simulator], name: str, values: Sequence[float], find: Find) -> Sweep:
        """Without `values`, take nine across the range that the members share."""
        affected = [model for model in members if model.population.depends_on(name)]
        if not affected:
            known = [
                each for model in members for each in (*model.population.inputs, *model.population.uncertain.fixed)
            ]
            raise InputError(f"None of the models depends on '{name}'. {suggest(name, set(known) - {name})}")
        values = sorted({float(value) for value in values}) or _usual_values(affected, name)
        limits.require_at_most(len(values), limits.SWEEP_VALUES, "values")
        for model in affected:  # before any emulator is built
            for value in values:
                model.population.with_inputs(**{name: value})
        found = [find(model, name, values) if model in affected else dict.fromkeys(values, model) for model in members]
        held = [[{name: value} if model in affected else {} for model in members] for value in values]
        return cls({value: ([each[value] for each in found], its) for value, its in zip(values, held, strict=True)})

    def table(self, contrast: Contrast, retrain: bool = True, progress: Progress = quietly) -> pd.DataFrame:
        """Return `value, feature, training, auc, low, high`, with DeLong's 95% intervals."""
        _ = contrast.transferred  # once, before the threads all ask for it

        def one(value: float) -> list[dict[str, object]]:
            training = contrast.training.over_all_worlds(*self.points[value]) if retrain else None
            scores = contrast.scores(training, contrast.test.over_all_worlds(*self.points[value]))
            return [{"value": value, **_row(score)} for score in scores]

        answers = progress(on_all_cores(one, self.points), len(self.points), "Sweeping")
        return pd.DataFrame([row for rows in answers for row in rows])


def _usual_values(models: Sequence[Simulator], name: str) -> list[float]:
    inputs = [model.population.uncertain for model in models]
    if ranges := [each.ranges[name] for each in inputs if name in each.varied]:
        low, high = max(low for low, _ in ranges), min(high for _, high in ranges)
    else:
        own = inputs[0].fixed[name]
        low, high = _SPANS.get(name) or sorted((own / 2, own * 2))
    if low >= high:
        raise InputError(f"The models share no range of '{name}'. Give the values with --value.")
    values = np.geomspace(low, high, 9) if 0 < 50 * low < high else np.linspace(low, high, 9)
    return [float(f"{value:.12g}") for value in values]


def _row(score: Score) -> dict[str, object]:
    estimate, count = {}, len(score.values)
    if score.is_positive.any() and not score.is_positive.all():
        found = area(Ranking.of(score.values, score.is_positive), np.arange(count), count)
        estimate = {"auc": found.value, "low": found.low, "high": found.high}
    row = {"feature": score.feature, "training": score.training} | dict.fromkeys(("auc", "low", "high"), np.nan)
    return row | estimate | {"blank": score.blank / (score.blank + count), "against": score.against}
