"""Which inputs, or which worlds, explain some observations? docs/calibration.md has the method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution, listed
from emulator.core.progress import Progress, quietly
from emulator.emulation.adaptive import most_telling
from emulator.emulation.emulator import Emulator
from emulator.emulation.loading import Models, Studies, simulators
from emulator.experiments.summaries import Summaries
from emulator.experiments.world_fit import fit_worlds
from emulator.inference.forward import Forward
from emulator.inference.marginals import CENTRAL, marginals
from emulator.inference.matching import Match
from emulator.inference.observations import Observed, as_rows, observations
from emulator.report.words import observation_words
from emulator.simulation.simulator import Simulator
from emulator.spectra.measurement import MeasurementError
from emulator.tables import opened

_FEWEST_DRAWS = 100  # effective ones, for a posterior to be given
_CHECKED_WORLDS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """Tidy tables, which docs/calibration.md describes. Unless it `fits`, `posterior` and `summary` have no rows."""

    fits: bool
    p_value: float
    effective_size: float
    posterior: pd.DataFrame
    summary: pd.DataFrame
    check: pd.DataFrame
    prior: pd.DataFrame = field(repr=False)  # a sample of it
    _match: Match = field(repr=False)
    _named: Callable[[FloatArray], pd.DataFrame] = field(repr=False)
    _members: Sequence[Simulator] = field(repr=False)  # none for worlds, which need no runs of the user's

    @property
    def at_fault(self) -> list[str]:
        """The outputs that no input explains, or not together with the others."""
        return list(dict.fromkeys(self.check.loc[self.check["at_fault"], "output"]))

    @property
    def undetermined(self) -> list[str]:
        return list(self.summary.loc[self.summary["undetermined"], "input"])

    @property
    def cutoff(self) -> float:
        """The implausibility, in sds, past which an input is ruled out."""
        return self._match.cutoff

    @property
    def share_not_ruled_out(self) -> float:
        """Of the prior's probability, which for uniform inputs is of the space."""
        return float(np.exp(self._match.not_ruled_out.log_evidence))

    @cached_property
    def not_ruled_out(self) -> pd.DataFrame:
        """Draws from the prior within that share, each with its largest `implausibility`."""
        sample = self._match.not_ruled_out
        largest = self._match.implausibility(sample.inputs).max(axis=1)
        return self._named(sample.inputs).assign(implausibility=largest).head(len(largest) * sample.reached)

    def next_runs(self, runs: int | None = None) -> pd.DataFrame:
        """Return the inputs, not ruled out, where the emulators are least sure. By default, ten for each input."""
        emulators = [model for model in self._members if isinstance(model, Emulator)]
        if not emulators or self.not_ruled_out.empty:
            return pd.DataFrame()
        candidates = self.not_ruled_out.drop(columns="implausibility").drop_duplicates()
        return most_telling(emulators, candidates, runs or 10 * len(self._match.prior.logged))

    def describe(self) -> list[str]:
        """Say in words what fits, or what does not, and what is left open."""
        what, check = "input" if self._members else "world", self.check
        names = observation_words(check)
        if not self.fits:
            lines = [f"No {what} explains these observations, so there is no posterior. At fault:"]
            for name, row in zip(names[check["at_fault"]], check[check["at_fault"]].to_dict("records"), strict=True):
                reach = f"the model gives {row['prior_low']:.4g} to {row['prior_high']:.4g}"
                if row["prior_low"] < row["value"] < row["prior_high"]:
                    reach = "that is within the model's range, but conflicts with other observations"
                lines.append(f"- {name} was {row['value']:.4g} ± {row['sd']:.2g}; {reach}.")
            if self._members and self.share_not_ruled_out:
                lines.append("Some inputs are not ruled out one output at a time. More runs there would settle it.")
            return lines
        lines = [
            f"The model fits (p = {self.p_value:.2g}). The {len(self.posterior):,} draws are worth "
            f"{self.effective_size:,.0f} independent ones."
        ]
        if self.undetermined:
            lines.append(f"Left undetermined, each on its own: {listed(self.undetermined, 50)}.")
        if split := list(self.summary.loc[self.summary["modes"] > 1, "input"]):
            lines.append(f"With several modes, so that the median may fit nothing: {listed(split, 50)}.")
        if self._members and len(rough := names[check["emulator_sd"] > check["sd"]].unique()):
            lines.append(f"More runs would help, as the emulator errs more than the measurement of {listed(rough)}.")
        return lines


def calibrate(
    observed: Observed,
    models: Models,
    *,
    study: Studies = None,
    discrepancy_sd: float = 0.0,
    positive: str | None = None,
    error: MeasurementError | None = MeasurementError(),  # noqa: B008 (it is immutable)
    seed: int = 0,
    progress: Progress = quietly,
) -> Calibration:
    """Return the posterior of the inputs, given a table of `output, value, sd`, or a mapping to (value, sd).

    The prior is the models' study, or `study`. The likelihood has the observations' sds, the emulators' own error, and
    any discrepancy: a column of that name, and `discrepancy_sd` as a fraction of each value. With a column `statistic`
    the rows describe cohorts, measured with `error`, and the unknowns are the world's.
    """
    if not 0 <= discrepancy_sd < 1:
        raise InputError(f"The discrepancy's sd must be a fraction from 0 to 1, not {discrepancy_sd:g}: 5% is 0.05.")
    # Where dependent runs left a corner empty, the emulator's sd is large, and the likelihood knows it.
    members = simulators(models, study, assume_independent=True)
    with opened(as_rows(observed)) as table:
        rows = observations(table)
        if rows["statistic"].iloc[0]:
            summaries = Summaries.of(members, rows, positive, error)
            return of_worlds(summaries, discrepancy_sd, seed, progress)
        if positive:
            raise InputError("--positive is for the AUCs of cohorts, which need a column 'statistic'.")
        forward = Forward.of(members, rows)
        match = Match(forward, forward.likelihood(rows, discrepancy_sd), rows["value"].to_numpy(), seed, progress)
    for model in forward.members:
        model.warn_of_poor_outputs()
    varied = forward.uncertain.varied
    fixed = {
        n: model.population.uncertain.fixed[n] for model in forward.members for n in model.inputs if n not in varied
    }
    if "implausibility" in varied:
        raise InputError("An input cannot be named 'implausibility'. Rename it in the runs.")
    places = np.transpose([each.probability(x) for each, x in zip(varied.values(), match.nearest.T, strict=True)])
    values, own = match.predicted(match.nearest[:1024], local=True, capped=not match.fits)
    outputs = np.concatenate([model.outputs for model in forward.members])[forward.mapping.argmax(axis=0)]
    check = _check(rows.assign(output=outputs), match, values, own, match.prior_values, seed)
    found = _result(
        match, lambda x: pd.DataFrame(x, columns=list(varied)).assign(**fixed), places, check, forward.members
    )
    for model in forward.members:
        model.warn_of_failures(found.posterior, "the posterior's draws")
    return found


def of_worlds(summaries: Summaries, discrepancy_sd: float, seed: int, progress: Progress = quietly) -> Calibration:
    """The check is of new cohorts in the posterior's worlds, and so owes nothing to the emulator of the statistics."""
    found = fit_worlds(summaries, discrepancy_sd, seed, progress)
    nearest = found.match.nearest
    values = summaries.in_worlds(found.worlds(nearest[-_CHECKED_WORLDS:]), 2**32 + seed, progress)
    check = _check(summaries.rows, found.match, values, np.zeros_like(values), found.values, seed)
    areas = check["statistic"] == "auc"
    check.loc[areas, ["low", "high"]] = check.loc[areas, ["low", "high"]].clip(0, 1)
    check["emulator_sd"] = np.median(found.match.predicted(nearest[:1024], local=True)[1], axis=0)
    places = np.asarray(ndtr(found.worlds(nearest).z))
    return _result(found.match, lambda x: found.worlds(x).table(), places, check, ())


def _result(
    match: Match,
    named: Callable[[FloatArray], pd.DataFrame],
    places: FloatArray,
    check: pd.DataFrame,
    members: Sequence[Simulator],
) -> Calibration:
    if match.fits and match.posterior.effective_size < _FEWEST_DRAWS:
        raise InputError(
            "The sampler did not converge, as the observations are so exact that the posterior is a very thin sheet. "
            "Check their sds, or allow a discrepancy."
        )
    draws = named(match.nearest)
    summary = marginals(draws.iloc[:, (first := 0 if members else 1) : first + places.shape[1]], places)
    found = Calibration(
        fits=match.fits,
        p_value=match.p_value,
        effective_size=match.posterior.effective_size * match.fits,
        posterior=draws.head(len(draws) * match.fits),
        summary=summary.head(len(summary) * match.fits),
        check=check,
        prior=named(match.prior.inputs(match.prior.points(4096, np.random.default_rng(0)))),
        _match=match,
        _named=named,
        _members=members,
    )
    if not found.fits:
        caution(
            "There is no posterior, as nothing explains "
            f"{listed(observation_words(check)[check['at_fault']].unique())}."
        )
    return found


def _check(
    rows: pd.DataFrame, match: Match, values: FloatArray, own: FloatArray, prior: FloatArray, seed: int
) -> pd.DataFrame:
    """Set each observation beside the replicates that the nearest inputs would give, with every error in them."""
    sds = np.hypot(match.measurement_sd, own)
    repeats = 4096 // len(values)
    replicates = values + sds * np.random.default_rng(seed).normal(size=(repeats, *values.shape))
    spread = {name: np.nanquantile(replicates, level, axis=(0, 1)) for name, level in CENTRAL.items()}
    spread["median"] = np.nanmedian(values, axis=0)
    unused = [
        name
        for name in ("statistic", "tissue", "against", "cohort", "discrepancy")
        if not rows[name].astype(bool).any()
    ]
    return (
        rows.drop(columns=unused)
        .assign(
            **spread,
            residual=np.nanmean((match.y - values) / sds, axis=0),
            emulator_sd=np.nanmedian(own, axis=0),
            prior_low=np.nanmin(np.vstack([prior, values]), axis=0),
            prior_high=np.nanmax(np.vstack([prior, values]), axis=0),
            at_fault=match.at_fault,
        )
        .reset_index(drop=True)
    )
