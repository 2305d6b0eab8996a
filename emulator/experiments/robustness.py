"""How well can the tissues be told apart, over all that is unknown, and which unknown matters most?"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulator.cohorts.worlds import Worlds
from emulator.core.arrays import FloatArray
from emulator.core.progress import Progress, quietly
from emulator.core.threads import on_all_cores
from emulator.emulation.loading import Models, Studies, simulators
from emulator.experiments.contrast import Contrast, Score
from emulator.inference.marginals import CENTRAL
from emulator.separability import auc
from emulator.spectra.measurement import MeasurementError
from emulator.tables import opened

_KEYS = ["against", "feature", "training"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Robustness:
    """Tidy tables, which docs/uncertainty.md describes."""

    positive: str
    worlds: pd.DataFrame
    summary: pd.DataFrame
    drivers: pd.DataFrame
    unknowns: pd.DataFrame


def robustness(
    models: Models,
    *,
    worlds: int = 200,
    patients: int = 1000,
    among: pd.DataFrame | str | Path | None = None,
    study: Studies = None,
    positive: str | None = None,
    error: MeasurementError | None = MeasurementError(),  # noqa: B008 (it is immutable)
    seed: int = 0,
    progress: Progress = quietly,
) -> Robustness:
    """Return the spread over worlds of each index's AUC and each classifier's scores, and what drives it.

    Every world has the same `patients` patients of each model, with the same errors of measurement. Only the unknowns
    change, so the spread is nature's. `among` is a table of the worlds to draw from, such as those that `calibrate`
    found to fit. A transferred classifier still learns from all worlds.
    """
    contrast = Contrast.of(simulators(models, study), positive, patients, error, seed)
    drawn = Worlds([model.population for model in contrast.members], worlds, seed).require_unknowns()
    if among is not None:
        with opened(among) as rows:
            drawn = drawn.among(rows, seed)
    _ = contrast.transferred  # once, before the threads all ask for it

    def one(world: int) -> list[dict[str, object]]:
        scores = contrast.scores(*(each.in_world(drawn, world) for each in (contrast.training, contrast.test)))
        return [{"world": world + 1, **_row(score)} for score in scores]

    answers = progress(on_all_cores(one, range(drawn.count)), drawn.count, "Worlds")
    table = pd.DataFrame([row for rows in answers for row in rows])
    by_key = table.groupby(_KEYS, sort=False)
    summary = {
        prefix + name: by_key[column].quantile(level)
        for column, prefix in {"auc": "", "sensitivity": "sensitivity_", "specificity": "specificity_"}.items()
        for name, level in CENTRAL.items()
    }
    areas = table.set_index(["world", *_KEYS])["auc"].unstack(_KEYS, sort=False)
    shares = pd.DataFrame(_first_order(drawn, areas.to_numpy()), pd.Index(drawn.names, name="input"), areas.columns)
    drivers = pd.concat({keys: shares[keys].sort_values(ascending=False) for keys in shares}, names=_KEYS)
    return Robustness(
        positive=contrast.positive,
        worlds=table,
        summary=_against_last(pd.DataFrame(summary).assign(blank=by_key["blank"].mean()).reset_index()),
        drivers=_against_last(drivers.rename("share").reset_index()),
        unknowns=drawn.table(),
    )


def _against_last(table: pd.DataFrame) -> pd.DataFrame:
    return table[[*table.columns.drop("against"), "against"]]


def _row(score: Score) -> dict[str, object]:
    positive, negative = score.values[score.is_positive], score.values[~score.is_positive]
    called = not np.isnan(score.threshold)
    return {
        "feature": score.feature,
        "training": score.training,
        "auc": auc(positive, negative) if positive.size and negative.size else np.nan,
        "sensitivity": np.mean(positive > score.threshold) if called else np.nan,
        "specificity": np.mean(negative <= score.threshold) if called else np.nan,
        "blank": score.blank / (score.blank + len(score.values)),
        "against": score.against,
    }


def worlds_to_rank(unknowns: int) -> int:
    """Return two for each coefficient of a parabola in each unknown. A line would miss an effect that is a hump."""
    return 4 * unknowns + 2


def _first_order(worlds: Worlds, y: FloatArray) -> FloatArray:
    """Return Var E[y | unknown] / Var y, unknowns × columns of y.

    y is fitted by a sum of Legendre polynomials, one in each unknown's probability, so that the others' effects are not
    noise for it. Its conditional means then come from a large sample, which allows for correlated unknowns.
    """
    count, unknowns = worlds.z.shape
    if count < worlds_to_rank(unknowns):
        return np.full((unknowns, y.shape[1]), np.nan)
    degree = int(np.clip((count - 2) // (3 * unknowns), 2, 5))  # three worlds for each coefficient, where there are

    def basis(z: FloatArray) -> FloatArray:
        polynomials = np.polynomial.legendre.legvander(2 * ndtr(z) - 1, degree)[:, :, 1:]
        return np.asarray(polynomials * np.sqrt(2.0 * np.arange(degree) + 3))  # of unit variance

    design = np.c_[np.ones(count), basis(worlds.z).reshape(count, -1)]
    known, covariance = np.isfinite(y).all(axis=0), np.linalg.pinv(design.T @ design)
    coefficients = covariance @ design.T @ (y := np.nan_to_num(y))
    noise = np.square(y - design @ coefficients).sum(axis=0) / (count - design.shape[1])
    gram = np.cov(basis(sample := worlds.population()).reshape(len(sample), -1), rowvar=False)

    def variance(quadratic: FloatArray) -> FloatArray:
        """Return cᵀ Q c, less what the coefficients' own error adds to it."""
        squares = np.einsum("ik,ij,jk->k", coefficients[1:], quadratic, coefficients[1:])
        return np.asarray(squares - noise * np.trace(quadratic @ covariance[1:, 1:]))

    total = variance(gram) + noise
    blocks = np.split(np.arange(len(gram)), unknowns)  # E[y | unknown] is y's projection on that one's polynomials
    conditional = np.array([variance(gram[own].T @ np.linalg.pinv(gram[own][:, own]) @ gram[own]) for own in blocks])
    return np.asarray(np.where(known & (total > 1e-20), conditional / np.maximum(total, 1e-20), np.nan).clip(0, 1))
