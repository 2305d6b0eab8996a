"""The question in surgery: how well can the gland be told from its neighbours, given all that is unknown?"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from emulator.cohorts.comparisons import Comparison
from emulator.core.errors import InputError, caution
from emulator.experiments import published
from emulator.experiments.contrast import ALL, Contrast
from emulator.experiments.robustness import robustness
from emulator.experiments.scoring import Recipe, areas, best_subset
from emulator.experiments.sweep import Find, Sweep
from emulator.experiments.trial import Tables
from emulator.inference.marginals import CENTRAL
from emulator.report.results import StudyResults
from emulator.report.words import hertz, input_words, joined, output_words, tissue_words
from emulator.spectra.measurement import MeasurementError

WORLDS, PATIENTS = 100, 512
_PROBE, _DIAMETERS_MM = "d_probe_mm", (1.2, 1.5, 2, 2.5, 3, 4)
_SWEPT = ("d_film_mm", "d_fascia_mm")


def has_unknowns(comparison: Comparison) -> bool:
    return any(each.shared for study in comparison.studies for each in study.uncertain.varied.values())


def over_worlds(comparison: Comparison, error: MeasurementError, seed: int) -> Tables:
    measurable = error if comparison.has_spectrum else None
    found = robustness(
        comparison.members, worlds=WORLDS, patients=PATIENTS, positive=comparison.positive, error=measurable, seed=seed
    )
    tables = {"worlds": found.worlds, "drivers": found.drivers, "unknowns": found.unknowns}
    tables["robustness"] = found.summary.assign(positive=found.positive)
    if published.is_surgery(comparison):
        tables["measured"] = _beside_surgery(comparison, found.worlds, error, seed)
    return tables


def sweeps(comparison: Comparison, find: Find) -> tuple[Comparison, dict[str, Sweep]]:
    """Plan the sweeps of the positive tissue against the first other one."""
    rival = next(study.label for study in comparison.studies if study.label != comparison.positive)
    pair = comparison.with_members(m for m in comparison.members if m.population.label in (rival, comparison.positive))
    names = [name for name in _SWEPT if all(name in study.uncertain.varied for study in pair.studies)]
    plans = {name: Sweep.of(pair.members, name, (), find) for name in names}
    if pair.has_spectrum and not any(study.probe for study in pair.studies):
        try:
            plans = {_PROBE: Sweep.of(pair.members, _PROBE, _DIAMETERS_MM, find)} | plans
        except InputError as fault:
            caution(f"There is no curve of the probe's diameter. {fault}")
    return pair, plans


def over_conditions(pair: Comparison, plans: dict[str, Sweep], error: MeasurementError, seed: int) -> Tables:
    contrast = Contrast.of(pair.members, pair.positive, 2 * PATIENTS, error if pair.has_spectrum else None, seed)
    curves = [plan.table(contrast).assign(input=name) for name, plan in plans.items()]
    tables = {"sweep": pd.concat(curves, ignore_index=True)} if curves else {}
    return tables | ({"best_frequencies": _best_frequencies(contrast)} if pair.has_spectrum else {})


def _best_frequencies(contrast: Contrast) -> pd.DataFrame:
    """Search for the frequencies whose real and imaginary parts separate best, over all worlds together."""
    model = contrast.members[0]
    training, test = (
        each.over_all_worlds().assign(positive=lambda t: t["tissue"] == contrast.positive)
        for each in (contrast.training, contrast.test)
    )
    real, imaginary = (model.spectrum(part) for part in ("real", "imaginary"))
    points = np.unique(np.linspace(0, len(real) - 1, 14).round().astype(int)).tolist()
    values, scores, chosen = Recipe("qda", real + imaginary, polar=True).values(training), {}, []
    for count in dict.fromkeys(min(count, len(points)) for count in (1, 2, 3, len(points))):
        options = [[*each, *(len(real) + k for k in each)] for each in combinations(points, count)]
        best = best_subset(values, training["positive"].to_numpy(), options)
        recipe = Recipe("svm", [(real + imaginary)[k] for k in best], components=min(6, 2 * count), polar=True)
        scores[str(count)] = recipe.trained(training)(test)
        chosen.append(" ".join(f"{model.frequency_hz[k]:.0f}" for k in best[:count]))
    table = areas(scores, test["positive"]).rename(columns={"feature": "frequencies"})
    return table.astype({"frequencies": int}).assign(frequencies_hz=chosen)


def _beside_surgery(comparison: Comparison, worlds: pd.DataFrame, error: MeasurementError, seed: int) -> pd.DataFrame:
    """Set what was measured beside the model. `near` is the share of worlds within its sampling error."""
    single = worlds.query("training == 'none' and against == 'thyroid'").pivot(
        index="world", columns="feature", values="auc"
    )
    rows: list[dict[str, Any]] = []
    within = pd.DataFrame(index=single.index)
    for index, value in published.AUC_IN_VIVO.items():
        within[index] = (single[index] - value).abs() <= 1.96 * published.standard_error(
            value, *published.SPECTRA_IN_VIVO
        )
        spread = _spread(single[index])
        rows.append({"statistic": "auc", "of": index, "measured": value, **spread, "near": within[index].mean()})
    rows.append({"statistic": "auc", "of": "all three", "near": within.all(axis=1).mean()})
    for tissue, fmid in comparison.patients(2000, error, seed).groupby("tissue", observed=True, sort=False)["fmid"]:
        measured = published.FREQUENCY_IN_VIVO_HZ[str(tissue)]
        rows.append({"statistic": "fmid", "of": tissue, "measured": measured, **_spread(fmid)})
    return pd.DataFrame(rows)


def _spread(values: pd.Series) -> dict[str, float]:
    return {name: float(values.quantile(level)) for name, level in CENTRAL.items()}


def findings(r: StudyResults) -> Iterator[str]:
    """Put the first comparison that has unknowns into at most five sentences."""
    for group in r.distinct("robustness", "comparison")[:1]:
        summary = r.rows("robustness", comparison=group)
        richest, target = summary["feature"].iloc[-1], tissue_words(summary["positive"].iloc[0])
        retrained, transferred = (
            summary[(summary["feature"] == richest) & (summary["training"] == each) & (summary["against"] != ALL)]
            for each in ("retrained", "transferred")
        )
        rival = tissue_words(retrained["against"].iloc[0])
        reading = "the whole spectrum" if richest == "complex spectrum" else "all the outputs"
        ranges = [f"of {_range(row)} against {tissue_words(row['against'])}" for row in retrained.to_dict("records")]
        yield (
            f"In nine of ten simulated versions of what is unknown, a classifier on {reading}, trained on real cases, "
            f"would score an AUC (0.5 is chance, and 1 is perfect) for {target} {joined(ranges)}."
        )
        own, blind = (each.to_dict("records")[0] for each in (retrained, transferred))
        yield (
            f"Trained on simulations alone, its AUC against {rival} would be "
            f"{_range(blind)}, and it "
            f"would recognise {_percent(blind, 'sensitivity')} of {target} and {_percent(blind, 'specificity')} of "
            f"{rival}, "
            f"where real cases would give {_percent(own, 'sensitivity')} and {_percent(own, 'specificity')}."
        )
        drivers = r.rows("drivers", comparison=group, against=own["against"], feature=richest, training="retrained")
        if top := drivers.query("share >= 0.01").head(2).to_dict("records"):
            then = "".join(f", and then {input_words(row['input'])} ({row['share']:.0%})" for row in top[1:])
            yield (
                f"The unknown to measure first is {input_words(top[0]['input'])}, which accounts for "
                f"{top[0]['share']:.0%} of the variance in how well {target} can be told from {rival}{then}."
            )
        yield from _instrument(r, group, richest, rival)
        yield from _disagreement(r, group)


def _instrument(r: StudyResults, group: str, feature: str, rival: str) -> Iterator[str]:
    clauses = []
    if len(probes := r.rows("sweep", comparison=group, input=_PROBE, feature=feature, training="retrained")):
        best, worst = (probes.sort_values("auc").to_dict("records")[k] for k in (-1, 0))
        level = probes.loc[probes["auc"] >= best["low"], "value"]  # within the sampling error of the best
        sizes = " to ".join(f"{size:g}" for size in dict.fromkeys([level.min(), level.max()]))
        clauses.append(
            f"a probe {sizes} mm across does best (AUC {best['auc']:.2f} against {rival}, and {worst['auc']:.2f} at "
            f"{worst['value']:g} mm)"
        )
    if len(sets := r.rows("best_frequencies", comparison=group)) > 1:
        few, every = sets.to_dict("records")[-2:]
        chosen = joined([hertz(float(each)) for each in few["frequencies_hz"].split()])
        clauses.append(
            f"the usual probe at only {chosen} gives {few['auc']:.2f}, where all {every['frequencies']} frequencies "
            f"give {every['auc']:.2f}"
        )
    if clauses:
        yield f"With all those versions pooled, {', and '.join(clauses)}."


def _disagreement(r: StudyResults, group: str) -> Iterator[str]:
    if not len(rows := r.rows("measured", comparison=group, statistic="auc")):
        return
    *each, together = rows.to_dict("records")
    instrument = next(study.instrument for study in r.studies if study.comparison == group)
    worst = min(each, key=lambda row: row["near"])
    side = "higher" if worst["measured"] > 0.5 else "lower"
    count = round(together["near"] * WORLDS)
    fitted = r.rows("calibrated_check")
    rare = len(fitted) and not fitted["at_fault"].any()
    yield (
        f"{'Few' if together['near'] < 0.05 else 'Some'} versions match the published measurements from surgery: "
        f"{count or 'none'} of these {WORLDS} {'comes' if count < 2 else 'come'} near all three, and the furthest off "
        f"is the {output_words(worst['of'], instrument)}, which was {side} in parathyroid than in thyroid with an "
        "AUC of "
        f"{worst['measured']:.2f}, where the model gives {worst['low']:.2f} to {worst['high']:.2f}; a search by "
        f"calibration finds {'versions that do match' if rare else 'none that matches'}."
    )


def _range(row: dict[Any, Any]) -> str:
    low, high = f"{row['low']:.2f}", f"{row['high']:.2f}"
    return low if low == high else f"{low} to {high}"


def _percent(row: dict[Any, Any], score: str) -> str:
    return f"{100 * row[f'{score}_low']:.0f} to {row[f'{score}_high']:.0%}"
