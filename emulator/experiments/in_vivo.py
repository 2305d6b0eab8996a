"""Is there a world of the surgery studies that gives the AUCs which were measured? This alone is calibrated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtri

from emulator.cohorts.comparisons import Comparison
from emulator.cohorts.worlds import Worlds
from emulator.core.errors import listed
from emulator.experiments import published
from emulator.experiments.calibration import of_worlds
from emulator.experiments.robustness import robustness
from emulator.experiments.summaries import Summaries
from emulator.experiments.trial import Tables
from emulator.inference.marginals import CENTRAL
from emulator.inference.observations import observations
from emulator.report.results import StudyResults
from emulator.report.words import hertz, input_words, joined, tissue_words
from emulator.spectra.measurement import MeasurementError

WORLDS, PATIENTS = 60, 512
_FASCIA = ("d_fascia_mm", "fascia_conductivity", "fascia_permittivity")


def answer(comparison: Comparison, error: MeasurementError, seed: int) -> Tables:
    """Fit the three AUCs, which come from the same spectra. Wang et al.'s frequencies stay out, as a check."""
    if not published.is_surgery(comparison):
        return {}
    pair = [model for model in comparison.members if model.population.label in ("thyroid", "parathyroid")]
    sds = [published.standard_error(area, *published.SPECTRA_IN_VIVO) for area in published.AUC_IN_VIVO.values()]
    areas = Summaries.of(
        pair, _rows("auc", list(published.AUC_IN_VIVO), list(published.AUC_IN_VIVO.values()), sds), None, error
    )
    found = of_worlds(areas, 0.0, seed)
    tables = {"calibrated_check": found.check.assign(p_value=found.p_value)}
    if not found.fits:
        return tables
    worlds = Worlds([model.population for model in pair], WORLDS, seed).among(found.posterior, seed)
    misses = (areas.in_worlds(worlds, seed) - areas.rows["value"].to_numpy()) / sds
    squares = np.vecdot(misses @ np.linalg.inv(areas.correlation(worlds, seed)), misses)
    tables["calibrated_check"]["near"] = np.mean(squares < chdtri(len(sds), 0.05))
    before = {
        f"prior_{name}": found.prior[found.summary["input"]].quantile(q).to_numpy() for name, q in CENTRAL.items()
    }
    separable = robustness(pair, worlds=WORLDS, patients=PATIENTS, among=found.posterior, error=error, seed=seed)
    return tables | {
        "calibrated": found.summary.assign(**before),
        "calibrated_worlds": found.posterior,
        "calibrated_robustness": separable.summary,
        "calibrated_frequencies": _frequencies(comparison, found.posterior, error, seed),
    }


def _rows(statistic: str, output: object, value: object, sd: object, tissue: object = "") -> pd.DataFrame:
    columns = {"statistic": statistic, "output": output, "tissue": tissue, "value": value, "sd": sd, "cohort": "paper"}
    return observations(pd.DataFrame(columns))


def _frequencies(comparison: Comparison, posterior: pd.DataFrame, error: MeasurementError, seed: int) -> pd.DataFrame:
    """Return the spread of each tissue's mean fmid, and of that over thyroid's: in the worlds that fit, and in all."""
    tissues = [study.label for study in comparison.studies]
    measured = np.array([published.FREQUENCY_IN_VIVO_HZ[tissue] for tissue in tissues])
    means = Summaries.of(comparison.members, _rows("mean", "fmid", measured, 1.0, tissues), None, error)
    every, thyroid, parts = Worlds(comparison.studies, WORLDS, seed), [tissues.index("thyroid")], []
    for name, worlds in {"calibrated": every.among(posterior, seed), "all": every}.items():
        values = np.vstack([measured, means.in_worlds(worlds, seed)])
        for quantity, (own, *model) in {"mean fmid": values, "over thyroid's": values / values[:, thyroid]}.items():
            spread = {each: np.nanquantile(model, level, axis=0) for each, level in CENTRAL.items()}
            parts.append(
                pd.DataFrame({"worlds": name, "quantity": quantity, "tissue": tissues, "measured": own, **spread})
            )
    return pd.concat(parts).query("tissue != 'thyroid' or quantity == 'mean fmid'")


def findings(r: StudyResults) -> Iterator[str]:
    if not len(check := r.rows("calibrated_check")):
        return
    if check["at_fault"].any():
        yield (
            "No world gives the three measured AUCs. The one that cannot be met is "
            f"{listed(check.loc[check['at_fault'], 'output'])}."
        )
        return
    fitted = joined(
        [f"{row['median']:.2f} for {row['output']} (measured {row['value']:.2f})" for row in check.to_dict("records")]
    )
    yield (
        f"The calibrated worlds give median AUCs of {fitted}. Of those worlds, {check['near'].iloc[0]:.0%} are "
        "within the "
        f"joint 95% sampling error of the measurements, and the fit's p-value is {check['p_value'].iloc[0]:.2g}."
    )
    summary = r.rows("calibrated").set_index("input")
    fascia = summary.index.isin(_FASCIA)
    for opening, rows in {"Of fascia, they": summary[fascia], "Otherwise they": summary[~fascia]}.items():
        moved = [
            _shift(str(name), row) for name, row in rows[~rows["undetermined"]].sort_values("remaining").iterrows()
        ]
        still = [input_words(name) for name in rows.index[rows["undetermined"]] if name in _FASCIA]
        clauses = [f"narrow {joined(moved)}"] * bool(moved) + [f"leave open {joined(still)}"] * bool(still)
        if clauses:
            yield f"{opening} {', and '.join(clauses)}."
    own, blind = r.rows("calibrated_robustness", feature="complex spectrum").to_dict("records")
    yield (
        "In nine of ten calibrated worlds, a classifier on the whole spectrum tells parathyroid from thyroid with "
        "an AUC "
        f"of {own['low']:.2f} to {own['high']:.2f} if retrained, and {blind['low']:.2f} to {blind['high']:.2f} if "
        "transferred."
    )
    rows = r.rows("calibrated_frequencies", worlds="calibrated", quantity="mean fmid")
    phrases = [
        f"{hertz(row['low'])} to {hertz(row['high'])} for {tissue_words(row['tissue'])} (measured "
        f"{hertz(row['measured'])})"
        for row in rows.to_dict("records")
    ]
    held = int(rows["measured"].between(rows["low"], rows["high"]).sum())
    yield (
        f"Wang et al.'s frequencies were kept out of the fit, and {held or 'none'} of the {len(rows)} "
        f"{'lies' if held < 2 else 'lie'} within its range: the mean fmid is {joined(phrases)}."
    )
    after, before = r.rows("calibrated_frequencies", tissue="parathyroid", quantity="over thyroid's").to_dict("records")
    yield (
        f"Their parathyroid's frequency is {after['measured']:.2f} times their thyroid's. The calibrated worlds give "
        f"{after['low']:.2f} to {after['high']:.2f}, and all worlds {before['low']:.2f} to {before['high']:.2f}."
    )


def _shift(name: str, row: pd.Series) -> str:
    def span(prefix: str) -> str:
        return " to ".join(f"{float(f'{row[prefix + end]:.2g}'):,g}" for end in ("low", "high"))

    unit = {"um": " µm", "mm": " mm", "conductivity": " S/m"}.get(name.split()[0].rpartition("_")[2], "")
    return f"{input_words(name)} (now {span('')}{unit}, and before {span('prior_')})"
