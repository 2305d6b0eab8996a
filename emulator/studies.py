"""A study: which inputs vary and how, which are fixed, and the probe. Studies are read from TOML files."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Discriminator, Field, Tag, ValidationError, field_validator, model_validator

from emulator import limits
from emulator.arrays import FloatArray
from emulator.dispersion import FREQUENCIES_HZ, index_columns, spectrum_columns
from emulator.distributions import Distribution
from emulator.errors import InputError, suggest
from emulator.schema import Number, Record, explain
from emulator.tissue.parameters import DEFAULTS, Discs, require_possible

PAPER_STUDIES = ("thyroid", "parathyroid", "thyroid-fascia", "parathyroid-fascia")
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}

_Pair = tuple[tuple[Number, Number], tuple[Number, Number]]
_Input = Annotated[
    Annotated[Number, Tag("<fixed>")] | Annotated[Distribution, Tag("<varied>")],
    Discriminator(lambda value: "<varied>" if isinstance(value, dict | Record) else "<fixed>"),
]


class Layout(Record):
    """The centres of the discs, as x and y in mm from the centre of the gland."""

    drive_mm: _Pair
    sense_mm: _Pair


class Study(Record):
    """A study of the tissue model or, if it lists `outputs`, of another simulator."""

    name: str = "study"
    tissue: str | None = None
    comparison: str | None = None
    inputs: dict[str, _Input]
    outputs: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    frequencies_hz: tuple[Annotated[Number, Field(gt=0)], ...] = Field(
        default=FREQUENCIES_HZ, min_length=2, max_length=limits.FREQUENCIES
    )
    probe: Layout | None = None

    @field_validator("frequencies_hz")
    @classmethod
    def _ascending(cls, frequencies: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(frequencies)) < len(frequencies):
            raise ValueError("a frequency is listed twice")
        return tuple(sorted(frequencies))

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.outputs is None:
            require_possible(self.ranges, self.discs)
        elif len({*self.inputs, *self.outputs}) < len(self.inputs) + len(self.outputs):
            raise ValueError("each input and output needs a name of its own")
        elif self.probe:
            raise ValueError("a study that lists outputs is of another simulator, and has no [probe]")
        return self

    @property
    def label(self) -> str:
        """What cohorts call its patients."""
        return self.tissue or self.name

    @property
    def varied(self) -> dict[str, Distribution]:
        return {name: value for name, value in self.inputs.items() if not isinstance(value, float)}

    @property
    def fixed(self) -> dict[str, float]:
        """Every scalar that does not vary, the tissue model's defaults included."""
        values = self.inputs if self.outputs else DEFAULTS | self.inputs
        return {name: value for name, value in values.items() if isinstance(value, float)}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: (v, v) if isinstance(v, float) else (v.low, v.high) for name, v in self.inputs.items()}

    @property
    def discs(self) -> Discs | None:
        return (*self.probe.drive_mm, *self.probe.sense_mm) if self.probe else None

    @property
    def indices(self) -> list[str]:
        """The outputs that sum up a run: Z at both ends and fmid, or all those of another simulator."""
        return list(self.outputs or ("Z1", f"Z{len(self.frequencies_hz)}", "fmid"))

    @property
    def scale_indices(self) -> list[str]:
        """The same indices for the cell and, in thyroid, the follicle."""
        scales = () if self.outputs else ("cell",) if "d_para_mm" in self.inputs else ("cell", "follicle")
        return [f"{scale}_{index}" for scale in scales for index in ("rho1", f"rho{len(self.frequencies_hz)}", "fmid")]

    def spectrum(self, part: str) -> list[str]:
        """The columns of the real ("Z") or imaginary ("X") part. Another simulator has none."""
        return [] if self.outputs else spectrum_columns(part, len(self.frequencies_hz))

    def require_frequencies(self, runs: pd.DataFrame) -> None:
        """Refuse runs that were plainly solved at another number of frequencies."""
        if not self.outputs and (theirs := index_columns(runs.columns)) and theirs != self.indices:
            raise InputError(
                f"these spectra end at {theirs[1]}, but those of the study '{self.name}' end at {self.indices[1]}."
            )

    def solves_as(self, other: "Study") -> bool:
        """Tell whether two studies differ at most in their names and labels."""
        mine, theirs = ((s.varied, s.fixed, s.frequencies_hz, s.probe, s.outputs) for s in (self, other))
        return mine == theirs

    def with_inputs(self, **inputs: float | Distribution) -> "Study":
        """Return a copy in which some inputs are fixed or distributed anew."""
        return validated(dict(self) | {"inputs": self.inputs | inputs}, self.name)

    def at(self, probabilities: FloatArray) -> pd.DataFrame:
        """Map points of the unit cube, with a column for each varied input, to a table of all the study's inputs."""
        return pd.DataFrame(self.columns_at(probabilities))

    def columns_at(self, probabilities: FloatArray) -> dict[str, FloatArray]:
        columns = iter(probabilities.T)
        return {
            name: np.full(len(probabilities), value) if isinstance(value, float) else value.quantile(next(columns))
            for name, value in self.inputs.items()
        }


def load_study(study: str | Path | Study) -> Study:
    """Return a built-in study by name, or read a TOML file."""
    if isinstance(study, Study):
        return study
    path = _locate(str(study), Path())
    return validated({"name": path.stem} | _read(path, ()), str(study))


def laid_over(own: Study, study: str | Path | Study) -> Study:
    """Return a study or, if its file holds nothing but `[inputs]`, `own` with those changed."""
    if not isinstance(study, Study) and (keys := _read(_locate(str(study), Path()), ())).keys() == {"inputs"}:
        return validated(_overlay(dict(own), keys), str(study))
    return load_study(study)


def validated(data: dict[str, Any], source: str) -> Study:
    try:
        return Study.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None


def _locate(name: str, folder: Path) -> Path:
    path = BUILT_IN.get(name, folder / name)
    if not path.is_file():
        raise InputError(f"'{name}' is neither a file nor a built-in study. {suggest(name, BUILT_IN)}")
    return path


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """Return a file's keys, laid over those of its bases. Tables merge one level deep."""
    if path.resolve() in children:
        raise InputError(f"{path} is its own base.")
    limits.require_at_most(path.stat().st_size, limits.STUDY_BYTES, f"bytes in the study file {path}")
    try:
        own = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None
    if misspelt := [key for key in own if key != "base" and key not in Study.model_fields]:
        raise InputError(f"{path}: unknown key '{misspelt[0]}'. {suggest(misspelt[0], ['base', *Study.model_fields])}")
    inputs = own.get("inputs")
    for key in ("base", "tissue", "comparison", "outputs", "frequencies_hz") if isinstance(inputs, dict) else ():
        if isinstance(own["inputs"].get(key), str | list):
            raise InputError(f"{path}: '{key}' stands under [inputs]. Move it to the top of the file.")
    bases = own.pop("base", [])
    merged: dict[str, Any] = {}
    for base in bases if isinstance(bases, list) else [bases]:
        merged = _overlay(merged, _read(_locate(str(base), path.parent), (*children, path.resolve())))
    merged.pop("name", None)
    return _overlay(merged, own)


def _overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    tables = [key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)]
    return below | above | {key: below[key] | above[key] for key in tables}
