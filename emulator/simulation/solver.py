"""The tissue model as a simulator."""

import hashlib
from collections.abc import Mapping, Sequence
from copy import copy
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.errors import InputError
from emulator.simulation.simulator import RunByRun, Solved
from emulator.spectra.dispersion import mid_frequency
from emulator.spectra.instrument import PROBE_SCALARS
from emulator.study.files import StudySource, load_study
from emulator.study.study import Study
from emulator.tables.columns import find_column, numeric, respell
from emulator.tissue.materials import NAMED, ColeCole
from emulator.tissue.model import spectrum
from emulator.tissue.parameters import SCALARS, Tissue


class Solver(RunByRun):
    """The finite-element model of a study. A table may set any scalar; the study supplies those it leaves out."""

    study: Study
    settable = tuple(SCALARS)
    wholly_known = True

    def __init__(self, study: StudySource, resolution: int = 1) -> None:
        limits.require_resolution(resolution)
        self.study, self.resolution = load_study(study), resolution
        if not (self.study.model and self.study.instrument):
            raise InputError(
                f"The study '{self.study.name}' lists its own outputs, so it is of another simulator. "
                "Give its program with --command, or `design` its inputs, run them there, and `train` on the results."
            )
        self._model, self.name = self.study.model, self.study.name
        self.inputs, self.outputs = tuple(self.study.inputs), tuple(self.study.declared)
        self._model.tissue(self.study.uncertain.medians)  # which refuses a scalar that would have no effect

    def _with(self, **fields: Any) -> Self:
        other = type(self)(fields["study"], self.resolution) if "study" in fields else copy(self)
        other.outputs = fields.get("outputs") or tuple(name for name in self.outputs if name in other.outputs)
        return other

    @property
    def identity(self) -> dict[str, object]:
        """It is known by its source, since a version number does not change when a user edits the physics."""
        package = Path(__file__).parents[1]
        sources = [Path(__file__), package / "spectra/dispersion.py", *(package / "tissue").rglob("*.py")]
        source = hashlib.sha256("".join(each.read_text(encoding="utf-8") for each in sorted(sources)).encode())
        return {
            "resolution": self.resolution,
            "version of the solver": source.hexdigest(),
            "release": version("eis-emulator"),
        }

    @property
    def study_text(self) -> str:
        return self.study.model_dump_json()

    def still_gives(self, runs: Sequence[Solved], earlier: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
        """Any other release has other source code, so solve a few of its runs again to see whether they stand."""
        if earlier.get("release") == now["release"] or earlier.get("resolution") != self.resolution:
            return False
        return all(_agree(outputs, self.solve(case)) for case, outputs in runs[:: 1 + len(runs) // 5])

    def cases(self, table: pd.DataFrame) -> list[dict[str, float]]:
        """Return the scalars that each row sets, having checked every row. A blank sets nothing."""
        table = respell(table, SCALARS)
        for name in self.study.uncertain.varied:
            numeric(table, [find_column(table, name)])
        bed = dict(self._model.choices).get("bed", "thyroid")
        for other in set(respell(table, ["bed"]).get("bed", pd.Series()).dropna()) & {"thyroid", *NAMED} - {bed}:
            raise InputError(f"column 'bed' asks for {other}, but only a study can choose the bed, under [materials].")
        names = [name for name in SCALARS if name in table]
        cases, fixed = [], self.study.uncertain.fixed
        for label, row in zip(table.index, numeric(table, names, allow_blank=True), strict=True):
            cases.append({name: float(value) for name, value in zip(names, row, strict=True) if not np.isnan(value)})
            try:
                self._model.tissue(fixed | cases[-1])
            except InputError as error:
                raise InputError(f"row {label}: {error}") from None
        return cases

    def solve(self, case: Mapping[str, float]) -> dict[str, float]:
        tissue = self._model.tissue(self.study.uncertain.fixed | dict(case))
        result = spectrum(tissue, self.study.frequencies_hz, self.resolution)
        z = result.impedance
        if not np.isfinite(z).all():
            raise FloatingPointError("the impedance is not finite")
        resistivities = [(1 / getattr(result, scale)).real for scale in self._model.kind.scales]
        fmid, *lower_fmids = mid_frequency(result.frequency_hz, np.array([z.real, *resistivities]))
        lower = [(rho[0], rho[-1], its) for rho, its in zip(resistivities, lower_fmids, strict=True)]
        return dict(zip(self.study.declared, np.r_[z.real, z.imag, fmid, np.ravel(lower)].tolist(), strict=True))


def _agree(stored: Mapping[str, float], solved: Mapping[str, float]) -> bool:
    """Compare to far within the solver's own error, but beyond what another machine's rounding does."""
    return stored.keys() == solved.keys() and all(
        np.isnan(value) or abs(stored[name] - value) <= 1e-5 * abs(value) + 1e-7 for name, value in solved.items()
    )


def cell_constant(study: StudySource) -> float:
    """Return K in m, such that a study's probe reads Z = ρ / K on a uniform medium of resistivity ρ."""
    study = load_study(study)
    if not study.model or (set(PROBE_SCALARS.values()) & set(study.uncertain.varied)):
        raise InputError(f"The study '{study.name}' has no one probe, and so no cell constant.")
    sizes = {name: study.uncertain.fixed[name] for name in PROBE_SCALARS.values()}
    uniform = Tissue(**sizes, discs=study.model.discs, materials={"bed": ColeCole(1.0, 0.0, ())})
    return float(1 / spectrum(uniform, [1.0]).impedance[0].real)
