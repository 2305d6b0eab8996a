"""A study: uncertain inputs, an instrument, and a model of the tissue. Its fields are the keys of its file."""

import zlib
from collections.abc import Mapping
from math import nan
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, ValidationError, field_validator, model_validator

from emulator.core import limits
from emulator.core.arrays import ComplexArray
from emulator.core.errors import InputError
from emulator.core.schema import Number, Record, explain
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.spectra.instrument import PROBE_SCALARS, Instrument, Output
from emulator.study.distributions import Distribution
from emulator.study.inputs import Correlation, UncertainInputs
from emulator.study.materials import Choice, Measured
from emulator.tissue.anatomy import LAYERS
from emulator.tissue.approximation import approximate
from emulator.tissue.parameters import DEFAULTS, SCALARS, TissueModel
from emulator.tissue.probe import Discs

UNSTATED = {name: DEFAULTS.get(name, nan) for name in SCALARS}  # what the tissue model takes; NaN is no such part
MANY_INPUTS = 8  # past which an emulator needs the closed form, and thousands of runs
THICKNESSES = LAYERS  # the scalar of each layer

_Pair = tuple[tuple[Number, Number], tuple[Number, Number]]
_Input = Annotated[
    Annotated[Number, Tag("<fixed>")] | Annotated[Distribution, Tag("<varied>")],
    Discriminator(lambda value: "<varied>" if isinstance(value, dict | Record) else "<fixed>"),
]


class Layout(Record):
    """The centres of the discs, as x and y in mm from the centre of the gland."""

    drive_mm: _Pair
    sense_mm: _Pair

    @property
    def discs(self) -> Discs:
        return (*self.drive_mm, *self.sense_mm)

    def __str__(self) -> str:
        """The order within a pair does not matter, so it is sorted."""
        drive, sense = (" ".join(f"({x + 0:.6g} {y + 0:.6g})" for x, y in sorted(pair)) for _, pair in self)
        return f"drive {drive} sense {sense} mm"


class Study(Record):
    """A study of the tissue model or, if it lists `outputs`, of another simulator."""

    name: str = "study"
    tissue: str | None = None
    comparison: str | None = None
    inputs: dict[str, _Input] = Field(default_factory=dict)
    outputs: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    frequencies_hz: tuple[Annotated[Number, Field(gt=0)], ...] = Field(
        default=FREQUENCIES_HZ, min_length=2, max_length=limits.FREQUENCIES
    )
    probe: Layout | None = None
    correlations: tuple[Correlation, ...] = ()
    materials: dict[str, Choice] = Field(default_factory=dict)

    @field_validator("frequencies_hz")
    @classmethod
    def _ascending(cls, frequencies: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(frequencies)) < len(frequencies):
            raise ValueError("a frequency is listed twice")
        return tuple(sorted(frequencies))

    @model_validator(mode="after")
    def _possible(self) -> Self:
        self.uncertain.require_possible()
        if model := self.model:
            model.require_possible(self.uncertain.ranges)
            for table in (each for each in self.materials.values() if isinstance(each, Measured)):
                table.material.require_band(np.array(self.frequencies_hz))
        elif len({*self.inputs, *(outputs := self.outputs or ())}) < len(self.inputs) + len(outputs):
            raise ValueError("each input and output needs a name of its own")
        elif self.probe or self.materials:
            raise ValueError("a study that lists outputs is of another simulator, and has no [probe] or [materials]")
        return self

    @property
    def label(self) -> str:
        """What cohorts call its patients."""
        return self.tissue or self.name

    @property
    def uncertain(self) -> UncertainInputs:
        return UncertainInputs(self.inputs, {} if self.outputs else DEFAULTS, self.correlations)

    @property
    def instrument(self) -> Instrument | None:
        """The probe and its frequencies. Another simulator has none."""
        if self.outputs:
            return None
        ranges = self.uncertain.ranges
        discs, circle = (
            " to ".join(dict.fromkeys(f"{end:.6g}" for end in ranges.get(name) or [DEFAULTS[name]])) + " mm"
            for name in PROBE_SCALARS.values()
        )
        layout = str(self.probe) if self.probe else f"circle {circle}"
        return Instrument(
            count=len(self.frequencies_hz), frequencies_hz=self.frequencies_hz, discs=discs, layout=layout
        )

    @property
    def model(self) -> TissueModel | None:
        """The model of the tissue. Another simulator has none."""
        if self.outputs:
            return None
        chosen = {part: each if isinstance(each, str) else each.material for part, each in self.materials.items()}
        chosen = {part: each for part, each in chosen.items() if (part, each) != ("bed", "thyroid")}
        return TissueModel.of(self.inputs, self.probe.discs if self.probe else None, chosen)

    @property
    def declared(self) -> dict[str, Output]:
        """Every output of a run, with its meaning."""
        if not (self.model and (instrument := self.instrument)):
            return {name: Output(name) for name in self.outputs or ()}
        scales = ("tissue", *self.model.kind.scales)
        return {name: output for name, output in instrument.outputs.items() if output.scale in scales}

    def depends_on(self, name: str) -> bool:
        """Tell whether an input or a scalar can change its outputs. With no gland, every place is alike."""
        if not (model := self.model):
            return name in self.inputs
        return name in model.scalars and (name != "probe_offset_mm" or "d_para_mm" in self.inputs)

    def approximate(self, scalars: Mapping[str, Any], scale: str = "tissue") -> ComplexArray:
        """Return a closed form for the model's spectrum at one scale. A scalar may be a column, patients × 1."""
        assert self.model
        return approximate(self.model, scalars, np.array(self.frequencies_hz), scale)

    @property
    def material_text(self) -> str:
        """How runs record the materials that it chooses: by name, or by a hash of their numbers."""
        chosen = dict(self.model.choices) if self.model else {}
        names = {
            part: x if isinstance(x, str) else f"{zlib.crc32(str(self.model_dump()['materials'][part]).encode()):08x}"
            for part, x in chosen.items()
        }
        return " / ".join(f"{part} of {name}" for part, name in names.items())

    def solves_as(self, other: Study) -> bool:
        """Tell whether two studies differ at most in their names and labels."""
        mine, theirs = (
            (s.uncertain.varied, s.uncertain.fixed, s.correlations, s.instrument, s.model, s.outputs)
            for s in (self, other)
        )
        return mine == theirs

    def with_inputs(self, **inputs: float | Distribution) -> Study:
        """Return a copy in which some inputs are fixed or distributed anew."""
        return validated(dict(self) | {"inputs": self.inputs | inputs}, self.name)


def validated(data: dict[str, Any], source: str) -> Study:
    try:
        return Study.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None
