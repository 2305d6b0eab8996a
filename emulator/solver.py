"""The tissue model as a function from a table of inputs to a table of outputs, the call that emulators answer too."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emulator import limits
from emulator.columns import find_column, numeric, respell
from emulator.dispersion import mid_frequency
from emulator.errors import InputError
from emulator.studies import Study
from emulator.tissue.model import spectrum
from emulator.tissue.parameters import SCALARS, Tissue


@dataclass(frozen=True)
class Solver:
    """The finite-element model of a study. A table may set any scalar; the study supplies those it leaves out."""

    study: Study
    resolution: int = 1

    def __post_init__(self) -> None:
        limits.require_resolution(self.resolution)
        if self.study.outputs:
            raise InputError(
                f"The study '{self.study.name}' lists its own outputs, so it is of another simulator. "
                "Use `design` for its inputs, run them there, and `train` on the results."
            )

    @property
    def scalars(self) -> list[str]:
        return list(SCALARS)

    @property
    def outputs(self) -> list[str]:
        return [*self.study.spectrum("Z"), *self.study.spectrum("X"), "fmid", *self.study.scale_indices]

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame([self.solve(case) for case in self.cases(table)], table.index, self.outputs)

    def cases(self, table: pd.DataFrame) -> list[dict[str, float]]:
        """Return the scalars that each row sets, having checked every row. A blank sets nothing."""
        table = respell(table, self.scalars)
        for name in self.study.varied:
            numeric(table, [find_column(table, name)])
        names = [name for name in SCALARS if name in table]
        cases = []
        for label, row in zip(table.index, numeric(table, names, allow_blank=True), strict=True):
            cases.append({name: float(value) for name, value in zip(names, row, strict=True) if not np.isnan(value)})
            try:
                self._tissue(cases[-1])
            except InputError as error:
                raise InputError(f"row {label}: {error}") from None
        return cases

    def solve(self, case: Mapping[str, float]) -> dict[str, float]:
        result = spectrum(self._tissue(case), self.study.frequencies_hz, self.resolution)
        z = result.impedance
        if not np.isfinite(z).all():
            raise FloatingPointError("the impedance is not finite")
        real = np.array([z.real, *((1 / gamma).real for gamma in (result.cell, result.follicle) if gamma is not None)])
        fmid = mid_frequency(result.frequency_hz, real)
        scales = np.c_[real[1:, 0], real[1:, -1], fmid[1:]]
        return dict(zip(self.outputs, np.r_[z.real, z.imag, fmid[0], scales.ravel()].tolist(), strict=True))

    def _tissue(self, case: Mapping[str, float]) -> Tissue:
        return Tissue(**self.study.fixed | dict(case), discs=self.study.discs)
