"""Measured spectra set against virtual cohorts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from emulator.cohorts.comparisons import comparisons
from emulator.cohorts.patients import cohort_chunks, spectrum_band
from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution
from emulator.emulation.loading import Models, simulators
from emulator.experiments.measured import spectra_for
from emulator.separability import roc
from emulator.spectra.files import SpectraSource, read_spectra
from emulator.spectra.instrument import Instrument
from emulator.spectra.measurement import MeasurementError
from emulator.spectra.summary import indices
from emulator.study.files import SURGERY_STUDIES
from emulator.tables.columns import find_column

_PATIENTS = 4000


@dataclass(frozen=True, kw_only=True, eq=False)
class Agreement:
    """Tidy tables, which docs/inference.md describes. Indices, measured and virtual alike, are taken on `band_hz`."""

    band_hz: tuple[float, float]
    label: str | None
    inside: pd.DataFrame
    spectra: pd.DataFrame
    indices: pd.DataFrame
    cohorts: pd.DataFrame
    auc: pd.DataFrame


def compare(
    spectra: SpectraSource,
    models: Models = SURGERY_STUDIES,
    *,
    label: str | None = None,
    positive: str | None = None,
    band: tuple[float, float] | None = None,
    error: MeasurementError = MeasurementError(),  # noqa: B008 (it is immutable)
    seed: int = 0,
) -> Agreement:
    """Find the share of spectra inside each cohort's central 95%, and their AUCs if a column `label` gives classes.

    Cohorts carry measurement error, as the spectra do. By default the band is the widest that all of them span.
    """
    members = simulators(models)
    spectra, frequency_hz = spectra_for(members, spectra), members[0].frequency_hz
    names = Instrument(count=len(frequency_hz)).indices
    real = spectra.at(frequency_hz)[0]
    band = band or _shared_band(frequency_hz, real)
    if band[0] < frequency_hz[0] / 1.01 or band[1] > frequency_hz[-1] * 1.01:
        raise InputError(f"The band must lie within the model's, {frequency_hz[0]:g} to {frequency_hz[-1]:g} Hz.")
    measured = indices(replace(spectra, instrument=replace(spectra.instrument, count=len(frequency_hz))), band)
    patients = pd.concat(cohort_chunks(members, _PATIENTS, error=error, spectrum=True, seed=seed), ignore_index=True)
    virtual = indices(read_spectra(patients, tuple(frequency_hz)), band)[["study", "tissue", *names]]

    named = [str(name) for name in spectra.labels if str(name).casefold() in ("tissue", "label", "class")]
    label = find_column(spectra.labels, label) if label else next(iter(named), None)
    classes = (
        spectra.labels[label].astype("str").fillna("unlabelled").to_numpy() if label else np.full(len(real), "measured")
    )
    parts = []
    for k, model in enumerate(members):
        spread = spectrum_band(patients.iloc[k * _PATIENTS : (k + 1) * _PATIENTS], model).drop(columns="part")
        within = (real >= spread["low"].to_numpy()) & (real <= spread["high"].to_numpy())
        for name, rows in {
            "all": slice(None),
            **{name: classes == name for name in np.unique(classes) if label},
        }.items():
            count = np.isfinite(real[rows]).sum(axis=0)
            parts.append(
                spread.assign(
                    **{"class": name}, spectra=count, inside=within[rows].sum(axis=0) / np.where(count, count, np.nan)
                )
            )

    areas = []
    if label and (positive or len(set(classes) - {"unlabelled"}) == 2):
        try:
            found = roc(measured.dropna(subset=label), label=label, positive=positive, features=names)
            areas.append(
                found.auc.assign(source="measured", positive=found.samples.positive, against=found.samples.negative)
            )
        except InputError as fault:
            if positive:
                raise
            caution(f"The measured spectra have no AUC: {fault}")
    elif label and len(set(classes)) > 2:
        caution(f"'{label}' has more than two classes. For their AUCs, name one with --positive.")
    elif positive:
        raise InputError("--positive needs a column of classes. Name it with --label.")
    for each in comparisons(members):
        own = virtual[virtual["study"].isin([study.name for study in each.studies])]
        for other in dict.fromkeys(study.label for study in each.studies if study.label != each.positive):
            rows = own[own["tissue"].isin([each.positive, other])]
            found = roc(rows, label="tissue", positive=each.positive, features=names)
            too_few = rows[names].isna().mean().to_numpy() > 0.1  # the rest are no fair sample
            found.auc.loc[too_few, ["auc", "low", "high"]] = np.nan
            areas.append(found.auc.assign(source=each.name, positive=each.positive, against=other))

    columns = ["source", "positive", "feature", "auc", "low", "high", "positives", "negatives", "against"]
    keys = pd.MultiIndex.from_product([range(1, len(real) + 1), frequency_hz], names=["spectrum", "frequency_hz"])
    long = pd.DataFrame({"class": classes.repeat(len(frequency_hz)), "real": real.ravel()}, keys).dropna().reset_index()
    return Agreement(
        band_hz=band,
        label=label,
        inside=pd.concat(parts, ignore_index=True),
        spectra=long,
        indices=measured,
        cohorts=virtual,
        auc=pd.concat(areas, ignore_index=True)[columns] if areas else pd.DataFrame(columns=columns),
    )


def _shared_band(frequency_hz: FloatArray, real: FloatArray) -> tuple[float, float]:
    known = np.isfinite(real)
    usable = known[known.sum(axis=1) >= 3]
    if not len(usable) or len(shared := frequency_hz[usable.all(axis=0)]) < 3:
        raise InputError(
            f"The spectra share fewer than 3 of the model's frequencies, {frequency_hz[0]:g} to {frequency_hz[-1]:g} "
            "Hz. Check the unit of frequency, or choose a band with --band."
        )
    return float(shared[0]), float(shared[-1])
