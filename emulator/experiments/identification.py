"""Which tissue is behind each measured spectrum? docs/inference.md has the method."""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np
import pandas as pd
from scipy.special import softmax

from emulator.core import limits
from emulator.core.arrays import FloatArray, IntArray, Names, as_list
from emulator.core.errors import InputError, caution, listed
from emulator.core.progress import Progress, quietly
from emulator.core.threads import in_processes, on_all_cores, one_blas_thread
from emulator.emulation.loading import Models, Studies, simulators
from emulator.experiments.measured import spectra_for
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.likelihood import MISFIT_P
from emulator.inference.neighbours import Neighbours
from emulator.inference.posterior import Posterior, inferred, probabilities
from emulator.inference.readings import FEWEST_FREQUENCIES, Reading
from emulator.separability.samples import group_numbers
from emulator.spectra.files import SpectraSource
from emulator.spectra.measurement import MeasurementError
from emulator.study.files import SURGERY_STUDIES
from emulator.tables.columns import find_column, keep_observed, with_note
from emulator.tables.labels import first_rows, subdivide

_GRID = np.linspace(-5, 5, 201)  # for a common log gain, in sds of its prior
_BATCH = 50
# The most that a fit may owe to each allowance. The tissues differ by little more, so past these anything would fit.
_CREDIBLE = {"gain_sd": 0.3, "noise_sd": 0.1, "phase_sd": 0.1}
_CREDIBLE_DISCREPANCY, _CREDIBLE_GAIN = 0.1, 5.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Inference:
    """`table` has a spectrum or a group a row, and `residuals` a frequency of each."""

    table: pd.DataFrame
    residuals: pd.DataFrame
    common_gain: tuple[float, float, float] | None  # the factor's median and 90% limits, if one was allowed


@dataclass(frozen=True)
class _Case:
    """Placements × the model's frequencies, and what is known of the log gain that all cases share."""

    at_hz: FloatArray
    real: FloatArray
    imaginary: FloatArray
    gain: float = 0.0
    gain_sd: float = 0.0


@dataclass(frozen=True)
class _Outcome:
    row: dict[str, object]
    points: FloatArray | float = np.nan  # frequencies × `_POINT_COLUMNS`
    gain_density: FloatArray | None = None


_POINT_COLUMNS = ["measured_hz", "measured", "fitted", "measured_imaginary", "fitted_imaginary"]


def infer(
    spectra: SpectraSource,
    models: Models = SURGERY_STUDIES,
    *,
    study: Studies = None,
    group: Names = (),
    error: MeasurementError = MeasurementError(),  # noqa: B008 (it is immutable)
    discrepancy_sd: float = 0.0,
    common_gain_sd: float = 0.0,
    seed: int = 0,
    progress: Progress = quietly,
) -> Inference:
    """Return each spectrum's probability of each tissue and of fascia, and 90% intervals for the inputs.

    The prior gives the models equal weight. Spectra that share their labels in `group` are placements on one tissue,
    and get one row. `discrepancy_sd` allows a smooth error in the logarithm of the model's spectrum, and
    `common_gain_sd` an unknown log gain that all the spectra share, which is estimated from them.
    """
    if not (0 <= discrepancy_sd < 1 and 0 <= common_gain_sd <= 2):
        raise InputError("The discrepancy's sd must be from 0 to 1, and the common gain's from 0 to 2: 5% is 0.05.")
    members = simulators(models, study)
    spectra, frequency_hz = spectra_for(members, spectra), members[0].frequency_hz
    limits.require_at_most(len(spectra), limits.INFERRED_SPECTRA, "spectra", "Split the table.")
    labels, placements = _grouped(spectra.labels, as_list(group))
    job = _Job([Hypothesis.of(model, seed) for model in members], error, discrepancy_sd, seed)
    members = [model.select(model.spectrum("real")) for model in members]
    for model in members:
        model.warn_of_poor_outputs()
    at_hz, real, imaginary = spectra.near(frequency_hz)
    if not error.phase_sd:  # which would take the phase as exact, and no model is
        imaginary = np.full_like(imaginary, np.nan)

    def run(gains: FloatArray, description: str) -> list[_Outcome]:
        cases = [_Case(at_hz[k], real[k], imaginary[k], *gain) for k, gain in zip(placements, gains, strict=True)]
        tasks = [partial(job.each, cases[start : start + _BATCH]) for start in range(0, len(cases), _BATCH)]
        batches = in_processes(tasks) if len(tasks) > 10 else on_all_cores(job.each, [[case] for case in cases])
        return list(progress((outcome for batch in batches for outcome in batch), len(cases), description))

    gains, common_gain = np.tile([0, common_gain_sd], (len(labels), 1)), None
    if common_gain_sd:
        gains, common_gain = _common_gain(run(gains, "Finding the common gain"), common_gain_sd)
    outcomes = run(gains, "Inferring")
    if common_gain and abs(np.log(common_gain[0])) > np.log(_CREDIBLE_GAIN):
        note = f"it needs a gain of {common_gain[0]:.2g}, which is another probe or other units"
        caution(f"No spectrum fits, as {note}. Check them, or convert with --cell-constant or --saline.")
        outcomes = [
            replace(each, row={"fits_model": False, "note": note}) if each.row.get("fits_model") else each
            for each in outcomes
        ]

    names = [*job.probabilities, "fits_model", *(name + end for name in job.inputs for end in ("", "_low", "_high"))]
    names += ["undetermined", "fit_p_value", "effective_samples", "note"]
    results = pd.DataFrame([outcome.row for outcome in outcomes], labels.index, names)
    results = results.astype({"fits_model": "boolean", "undetermined": "str", "note": "str"})
    results = results.fillna({"undetermined": "", "note": ""})
    results["frequencies"] = [np.isfinite(real[rows]).any(axis=0).sum() for rows in placements]
    if group:
        results["placements"] = list(map(len, placements))
    if poor := [f"{model.name}: {sentence}" for model in members for sentence in model.poor.values()]:
        results = with_note(results, "; ".join(poor))
    table = pd.concat([keep_observed(labels, results.columns), results], axis="columns")
    return Inference(table=table, residuals=_residuals(outcomes, frequency_hz), common_gain=common_gain)


def _grouped(labels: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, list[IntArray]]:
    """Return the labels that each group's spectra share, and their positions. A blank joins nothing."""
    groups = np.arange(len(labels))
    if columns:
        groups = reduce(subdivide, (group_numbers(labels, find_column(labels, name)) for name in columns))
        limits.require_at_most(int(np.bincount(groups).max()), limits.PLACEMENTS, "placements in one group")
        if blank := labels[[find_column(labels, name) for name in columns]].isna().any(axis=1).sum():
            caution(f"Spectra with a blank {listed(columns)}, which each stand alone: {blank:,}.")
        if "file" in labels:
            files = (
                labels["file"].astype("str").groupby(groups).transform(lambda names: "; ".join(names.dropna().unique()))
            )
            labels = labels.assign(file=files.to_numpy())
        labels = labels.loc[:, (labels.groupby(groups).nunique(dropna=False) == 1).all().to_numpy(bool)]
    order = groups.argsort(kind="stable")
    return labels.iloc[first_rows(groups)], np.split(order, np.bincount(groups).cumsum()[:-1])


def _residuals(outcomes: list[_Outcome], frequency_hz: FloatArray) -> pd.DataFrame:
    shape, numbers = (len(frequency_hz), len(_POINT_COLUMNS)), range(1, len(outcomes) + 1)
    keys = pd.MultiIndex.from_product([numbers, frequency_hz], names=["spectrum", "frequency_hz"])
    points = pd.DataFrame(np.vstack([np.broadcast_to(each.points, shape) for each in outcomes]), keys, _POINT_COLUMNS)
    points = points.dropna(subset="measured").reset_index()
    fits = np.array([bool(each.row.get("fits_model")) for each in outcomes])[points["spectrum"] - 1]
    measured, fitted = (np.arctan2(points[f"{name}_imaginary"], points[name]) for name in ("measured", "fitted"))
    return points.iloc[:, :5].assign(
        residual=np.log(points["measured"] / points["fitted"].clip(lower=1e-300)),
        fits_model=fits,
        phase_residual=measured - fitted,
    )


@dataclass(frozen=True)
class _Job:
    hypotheses: list[Hypothesis]
    error: MeasurementError
    discrepancy_sd: float
    seed: int

    @cached_property
    def probabilities(self) -> dict[str, list[bool]]:
        return probabilities([each.study for each in self.hypotheses])

    @cached_property
    def inputs(self) -> dict[str, list[bool]]:
        return inferred([each.study for each in self.hypotheses])

    @cached_property
    def _credible(self) -> tuple[MeasurementError, float]:
        error = MeasurementError(**{name: min(sd, _CREDIBLE[name]) for name, sd in vars(self.error).items()})
        return error, min(self.discrepancy_sd, _CREDIBLE_DISCREPANCY)

    def each(self, cases: list[_Case]) -> list[_Outcome]:
        with one_blas_thread():
            return [self._one(case) for case in cases]

    def _one(self, case: _Case) -> _Outcome:
        if np.isfinite(case.real).any(axis=0).sum() < FEWEST_FREQUENCIES:
            return _Outcome({"note": f"fewer than {FEWEST_FREQUENCIES} frequencies in the model's band"})
        if (case.real <= 0).any():
            return _Outcome({"fits_model": False, "note": "the real part is not positive"})
        known = all(each.polar for each in self.hypotheses)
        reading = Reading.of(case.at_hz, case.real, case.imaginary if known else case.imaginary + np.nan)

        def given(error: MeasurementError, discrepancy_sd: float) -> Posterior:
            likelihoods = (each.likelihood(reading, error, discrepancy_sd, case.gain_sd) for each in self.hypotheses)
            pairs = zip(self.hypotheses, likelihoods, strict=True)
            return Posterior([Neighbours(*pair, reading, case.gain, self.seed) for pair in pairs])

        posterior = given(self.error, self.discrepancy_sd)
        p_value, note = posterior.p_value, "no study could have produced this spectrum"
        if p_value >= MISFIT_P and self._credible != (self.error, self.discrepancy_sd):
            p_value, note = given(*self._credible).p_value, "it fits only with an error too large to tell tissues apart"
        if (agreement := reading.agreement(self.error)) < MISFIT_P:
            p_value, note = agreement, "its placements differ by more than the measurement error"
        row = {"fits_model": p_value >= MISFIT_P, "fit_p_value": p_value, "effective_samples": posterior.effective_size}
        points = np.full((len(reading.slots), len(_POINT_COLUMNS)), np.nan)
        measured, fitted = map(reading.impedance, (reading.y, posterior.fitted + case.gain * reading.gain))
        points[reading.slots] = np.c_[reading.at_hz, measured.real, fitted.real, measured.imag, fitted.imag]
        if p_value < MISFIT_P:
            return _Outcome({**row, "note": note}, points)
        density = posterior.gain_density(reading.gain, case.gain_sd, case.gain_sd * _GRID) if case.gain_sd else None
        return _Outcome({**row, **posterior.summary(self.probabilities, self.inputs)}, points, density)


def _common_gain(outcomes: list[_Outcome], sd: float) -> tuple[FloatArray, tuple[float, float, float]]:
    """Return the mean and sd of the log gain given all spectra but each, and the gain given them all."""
    fine = np.linspace(_GRID[0], _GRID[-1], 4001)

    def evidence(outcome: _Outcome) -> FloatArray:
        """One spectrum's log likelihood. The floor keeps a single odd spectrum from overruling the rest."""
        if outcome.gain_density is None:
            return np.zeros(len(fine))
        likelihood = outcome.gain_density * np.exp(_GRID**2 / 2)
        return np.asarray(np.interp(fine, _GRID, np.log(likelihood + 1e-4 * outcome.gain_density.max() + 1e-300)))

    total = sum(map(evidence, outcomes)) - fine**2 / 2
    moments = []
    for outcome in outcomes:
        weights = softmax(total - evidence(outcome))
        moments.append((mean := weights @ fine, np.sqrt(weights @ (fine - mean) ** 2)))
    median, low, high = np.exp(sd * np.interp([0.5, 0.05, 0.95], softmax(total).cumsum(), fine))
    if 3 * sd < abs(np.log(median)) <= np.log(_CREDIBLE_GAIN):
        caution(
            f"A common gain of {median:.3g} is far beyond the sd that you allowed. Check the spectra's units and probe."
        )
    return sd * np.array(moments), (median, low, high)
