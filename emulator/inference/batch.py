"""Inference for a table of spectra."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import softmax

from emulator.core import limits
from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution
from emulator.core.progress import Progress, quietly
from emulator.core.threads import one_blas_thread
from emulator.emulation.loading import Models, Studies, simulators
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.measured import spectra_for
from emulator.inference.posterior import Posterior, inferred, probabilities
from emulator.inference.sampler import Sampler
from emulator.spectra.measurement import MeasurementError
from emulator.spectra.reading import SpectraSource
from emulator.study.files import PAPER_STUDIES
from emulator.tables.columns import keep_observed, with_note

_GRID = np.linspace(-5, 5, 201)  # for a common log gain, in sds of its prior
_BATCH = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Inference:
    """`table` has a spectrum a row, and `residuals` a spectrum and a frequency. docs/inference.md has their columns."""

    table: pd.DataFrame
    residuals: pd.DataFrame
    common_gain: tuple[float, float, float] | None  # the factor's median and 90% limits, if one was allowed


@dataclass(frozen=True)
class _Case:
    """A spectrum, with a slot for each of the model's frequencies, and what is known of the log gain that it shares."""

    at_hz: FloatArray
    real: FloatArray
    gain: float = 0.0
    gain_sd: float = 0.0


@dataclass(frozen=True)
class _Outcome:
    row: dict[str, object]
    fitted: FloatArray | float = np.nan
    gain_density: FloatArray | None = None


def infer(
    spectra: SpectraSource,
    models: Models = PAPER_STUDIES,
    *,
    study: Studies = None,
    error: MeasurementError = MeasurementError(),  # noqa: B008 (it is immutable)
    discrepancy_sd: float = 0.0,
    common_gain_sd: float = 0.0,
    seed: int = 0,
    progress: Progress = quietly,
) -> Inference:
    """Return each spectrum's probability of each tissue and of fascia, and 90% intervals for the inputs.

    The prior gives the models equal weight. `discrepancy_sd` allows a smooth error in the logarithm of the model's
    spectrum, and `common_gain_sd` an unknown log gain that all the spectra share, which is estimated from them.
    """
    if not (0 <= discrepancy_sd < 1 and 0 <= common_gain_sd <= 2):
        raise InputError("The discrepancy's sd must be from 0 to 1, and the common gain's from 0 to 2: 5% is 0.05.")
    members = simulators(models, study)
    hypotheses, studies = [Hypothesis.of(model, seed) for model in members], [model.population for model in members]
    spectra, frequency_hz = spectra_for(members, spectra), members[0].frequency_hz
    limits.require_at_most(len(spectra), limits.INFERRED_SPECTRA, "spectra", "Split the table.")
    for hypothesis in hypotheses:
        hypothesis.model.warn_of_poor_outputs()
    at_hz, real = spectra.near(frequency_hz)
    job = _Job(hypotheses, error, discrepancy_sd, seed)

    def run(gains: FloatArray, description: str) -> list[_Outcome]:
        cases = [_Case(*values) for values in zip(at_hz, real, *gains.T, strict=True)]
        tasks = [delayed(job.each)(cases[start : start + _BATCH]) for start in range(0, len(cases), _BATCH)]
        batches = Parallel(-1 if len(tasks) > 8 else 1, return_as="generator")(tasks)
        return list(progress((outcome for batch in batches for outcome in batch), len(cases), description))

    gains, common_gain = np.tile([0, common_gain_sd], (len(spectra), 1)), None
    if common_gain_sd:
        gains, common_gain = _common_gain(run(gains, "Finding the common gain"), common_gain_sd)
    outcomes = run(gains, "Inferring")

    names = [*probabilities(studies), "fits_model"]
    names += [name + suffix for name in inferred(studies) for suffix in ("", "_low", "_high")]
    names += ["undetermined", "fit_p_value", "effective_samples", "note"]
    results = pd.DataFrame([outcome.row for outcome in outcomes], spectra.labels.index, names)
    results = results.astype({"fits_model": "boolean", "undetermined": "str", "note": "str"})
    results = results.fillna({"undetermined": "", "note": ""}).assign(frequencies=np.isfinite(real).sum(axis=1))
    if poor := [f"{h.model.name}: {sentence}" for h in hypotheses for sentence in h.model.poor.values()]:
        results = with_note(results, "; ".join(poor))
    fitted = np.exp([np.broadcast_to(outcome.fitted, frequency_hz.shape) for outcome in outcomes])
    keys = pd.MultiIndex.from_product([range(1, len(real) + 1), frequency_hz], names=["spectrum", "frequency_hz"])
    residuals = (
        pd.DataFrame({"measured_hz": at_hz.ravel(), "measured": real.ravel(), "fitted": fitted.ravel()}, keys)
        .dropna()
        .reset_index()
    )
    residuals["residual"] = np.log(residuals["measured"] / residuals["fitted"])
    residuals["fits_model"] = results["fits_model"].to_numpy(bool, na_value=False)[residuals["spectrum"] - 1]
    table = pd.concat([keep_observed(spectra.labels, results.columns), results], axis="columns")
    return Inference(table=table, residuals=residuals, common_gain=common_gain)


@dataclass(frozen=True)
class _Job:
    hypotheses: list[Hypothesis]
    error: MeasurementError
    discrepancy_sd: float
    seed: int

    def each(self, cases: list[_Case]) -> list[_Outcome]:
        with one_blas_thread():
            return [self._one(case) for case in cases]

    def _one(self, case: _Case) -> _Outcome:
        used = np.isfinite(case.real)
        if used.sum() < 3:
            return _Outcome({"note": "fewer than 3 frequencies in the model's band"})
        if (case.real[used] <= 0).any():
            return _Outcome({"fits_model": False, "note": "the real part is not positive"})
        y, fitted = np.log(case.real[used]) - case.gain, np.full(len(used), np.nan)
        rng = np.random.default_rng(self.seed)  # the same wherever it is in the table
        errors = case.at_hz[used], self.error, self.discrepancy_sd, case.gain_sd, y
        posterior = Posterior([Sampler(h, h.likelihood(*errors), y, rng) for h in self.hypotheses], y)
        row = posterior.summary()
        density = (
            posterior.gain_density(case.gain_sd, case.gain_sd * _GRID) if case.gain_sd and row["fits_model"] else None
        )
        fitted[used] = posterior.fitted + case.gain
        return _Outcome(row, fitted, density)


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
    if abs(np.log(median)) > 3 * sd:
        caution(
            f"A common gain of {median:.3g} is far beyond the sd that you allowed. Check the spectra's units and probe."
        )
    return sd * np.array(moments), (median, low, high)
