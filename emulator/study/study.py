"""A study: uncertain inputs, an instrument, and a model of the tissue. Its fields are the keys of its file."""

from math import nan
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, ValidationError, field_validator, model_validator

from emulator.core import limits
from emulator.core.errors import InputError
from emulator.core.schema import Number, Record, explain
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.spectra.instrument import PROBE_SCALARS, Instrument, Output
from emulator.study.distributions import Distribution
from emulator.study.inputs import UncertainInputs
from emulator.tissue.parameters import DEFAULTS, LAYERS, SCALARS, Discs, TissueModel, kind_of, require_possible

UNSTATED = {name: DEFAULTS.get(name, nan) for name in SCALARS}  # what the tissue model takes; NaN is no such part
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
            require_possible(self.uncertain.ranges, self.probe.discs if self.probe else None)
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
    def uncertain(self) -> UncertainInputs:
        return UncertainInputs(self.inputs, {} if self.outputs else DEFAULTS)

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
        return None if self.outputs else TissueModel(kind_of(self.inputs), self.probe.discs if self.probe else None)

    @property
    def declared(self) -> dict[str, Output]:
        """Every output of a run, with its meaning."""
        if not (self.model and (instrument := self.instrument)):
            return {name: Output(name) for name in self.outputs or ()}
        scales = ("tissue", *self.model.kind.scales)
        return {name: output for name, output in instrument.outputs.items() if output.scale in scales}

    def solves_as(self, other: "Study") -> bool:
        """Tell whether two studies differ at most in their names and labels."""
        mine, theirs = (
            (s.uncertain.varied, s.uncertain.fixed, s.instrument, s.model, s.outputs) for s in (self, other)
        )
        return mine == theirs

    def with_inputs(self, **inputs: float | Distribution) -> "Study":
        """Return a copy in which some inputs are fixed or distributed anew."""
        return validated(dict(self) | {"inputs": self.inputs | inputs}, self.name)


def validated(data: dict[str, Any], source: str) -> Study:
    try:
        return Study.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None
