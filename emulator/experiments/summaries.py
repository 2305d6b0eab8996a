"""The statistics that a clinical paper would publish of a cohort, in any world."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from emulator.cohorts.comparisons import positive_tissue
from emulator.cohorts.paired import PairedPatients
from emulator.cohorts.patients import measurement_error
from emulator.cohorts.worlds import Worlds
from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError
from emulator.core.progress import Progress, quietly
from emulator.core.threads import on_all_cores
from emulator.separability import auc
from emulator.simulation.simulator import Simulator, require_poolable
from emulator.spectra.measurement import MeasurementError

PATIENTS = 512  # of each model, from a Sobol sequence. They leave an AUC uncertain by under 0.01
_TRUSTED = 0.98  # of a correlation. Published figures are rounded, so no combination of them is exact
_OF_ONE_TISSUE: dict[str, Callable[[FloatArray], Any]] = {"median": np.median, "mean": np.mean, "sd": np.std}


@dataclass(frozen=True, eq=False)
class Summaries:
    """`rows` have `statistic, output, tissue, against`, spelt as the members spell them."""

    members: Sequence[Simulator]
    rows: pd.DataFrame
    error: MeasurementError | None

    @classmethod
    def of(
        cls, members: Sequence[Simulator], rows: pd.DataFrame, positive: str | None, error: MeasurementError | None
    ) -> Self:
        """An AUC is that of the row's tissue, or else the `positive` one, against the row's other, or else all."""
        require_poolable(members)
        labels, spelt = [model.population.label for model in members], []
        for row, statistic, output, tissue, against in rows[["statistic", "output", "tissue", "against"]].itertuples():
            try:
                if statistic != "auc" and not tissue and len(set(labels)) > 1:
                    raise InputError(f"say whose {statistic} it is, in a column 'tissue'.")
                tissue = positive_tissue(labels, tissue or positive)
                against = against and positive_tissue(labels, against)
                if statistic == "auc" and set([against] if against else labels) <= {tissue}:
                    raise InputError(f"an AUC needs a model of another tissue than '{tissue}'.")
                output, *_ = (model.select(output).outputs[0] for model in members)  # which each must have
                spelt.append((output, tissue, against))
            except InputError as fault:
                raise InputError(f"row {row}: {fault}") from None
        rows = rows.copy()
        rows[["output", "tissue", "against"]] = spelt
        quick = [model.thinned_spectrum(rows["output"]) for model in members]
        return cls(quick, rows, measurement_error(members, error))

    def in_worlds(self, worlds: Worlds, seed: int, progress: Progress = quietly) -> FloatArray:
        """Return worlds × rows."""
        found = on_all_cores(lambda world: self._of(self._cohort(worlds, world, seed)), range(worlds.count))
        return np.array(list(progress(found, worlds.count, "Worlds")))

    def correlation(self, worlds: Worlds, seed: int) -> FloatArray:
        """Return that of the rows' sampling errors. Rows that name one `cohort` have it from resampled patients."""
        cohorts, rng, errors = self.rows["cohort"].to_numpy(), np.random.default_rng(seed), []
        together = (cohorts[:, None] == cohorts) & (cohorts != "") & ~np.eye(len(cohorts), dtype=bool)
        if not together.any():
            return np.eye(len(cohorts))
        for world in range(min(worlds.count, 16)):
            patients = self._cohort(worlds, world, seed)
            found = np.array([self._of(patients[:, rng.integers(PATIENTS, size=64)]) for _ in range(128)])
            errors.append(np.nan_to_num(found - found.mean(axis=0)))
        unit = np.vstack(errors) / np.maximum(np.linalg.norm(np.vstack(errors), axis=0), 1e-300)
        return np.asarray(np.eye(len(cohorts)) + _TRUSTED * together * (unit.T @ unit))

    @cached_property
    def _outputs(self) -> list[str]:
        return list(dict.fromkeys(self.rows["output"]))

    def _cohort(self, worlds: Worlds, world: int, seed: int) -> FloatArray:
        """Return members × patients × outputs. Each world has its own patients, so that their luck averages out."""
        paired = PairedPatients(self.members, self._outputs, PATIENTS, self.error, seed * 2**20 + world)
        return paired.in_world(worlds, world)[self._outputs].to_numpy().reshape(len(self.members), PATIENTS, -1)

    @cached_property
    def _keys(self) -> list[list[str]]:
        return self.rows[["statistic", "output", "tissue", "against"]].to_numpy().tolist()  # type: ignore[no-any-return]

    def _of(self, patients: FloatArray) -> list[float]:
        """Return each row's statistic. A patient without the output, such as fmid in a flat spectrum, is left out."""
        tissues, found = np.array([model.population.label for model in self.members]), []
        for statistic, output, tissue, against in self._keys:
            sides = (tissues == tissue, (tissues == against) if against else (tissues != tissue))
            own, others = (
                x[np.isfinite(x)] for x in (patients[side, :, self._outputs.index(output)] for side in sides)
            )
            if len(own) < 2 or (statistic == "auc" and not len(others)):
                found.append(np.nan)
            else:
                found.append(auc(own, others) if statistic == "auc" else float(_OF_ONE_TISSUE[statistic](own)))
        return found
