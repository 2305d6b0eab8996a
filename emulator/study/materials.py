"""The materials that a study gives to parts of the tissue: by name, as Cole-Cole terms, or as a measured table."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from emulator.core import limits
from emulator.core.errors import InputError, listed
from emulator.core.schema import Number, Record
from emulator.spectra.headers import parse
from emulator.tables import opened
from emulator.tables.columns import numeric
from emulator.tissue.materials import ColeCole, Relaxation, Tabulated

_Positive = Annotated[Number, Field(gt=0)]
_COLUMNS = {"conductivity": r"conductiv|sigma|σ", "permittivity": r"permittiv|eps|ε|dielectric"}
_SIEMENS = {"s/m": 1, "ms/m": 1e-3, "s/cm": 100, "ms/cm": 0.1, "μs/cm": 1e-4, "us/cm": 1e-4}


class Term(Record):
    delta: _Positive
    tau_s: _Positive
    alpha: Number = Field(default=0.0, ge=0, lt=1)


class Formula(Record):
    """A constant material or, with terms, a Cole-Cole one."""

    conductivity: _Positive
    permittivity: Number = Field(ge=0)
    terms: tuple[Term, ...] = Field(default=(), max_length=20)

    @property
    def material(self) -> ColeCole:
        return ColeCole(self.conductivity, self.permittivity, tuple(Relaxation(**dict(term)) for term in self.terms))


class Measured(Record):
    frequency_hz: tuple[_Positive, ...] = Field(min_length=2, max_length=limits.MATERIAL_ROWS)
    conductivity: tuple[_Positive, ...]
    permittivity: tuple[_Positive, ...]

    @model_validator(mode="after")
    def _one_value_each(self) -> Self:
        if any(len(values) != len(set(self.frequency_hz)) for _, values in self):
            raise ValueError("each frequency must be listed once, with one conductivity and one permittivity")
        return self

    @property
    def material(self) -> Tabulated:
        rows = sorted(zip(self.frequency_hz, self.conductivity, self.permittivity, strict=True))
        frequency_hz, conductivity, permittivity = zip(*rows, strict=True)
        return Tabulated(frequency_hz, conductivity, permittivity)


def _form(value: Any) -> str:
    keys = dict(value) if isinstance(value, dict | Record) else None
    return "<name>" if keys is None else "<table>" if "frequency_hz" in keys else "<formula>"


Choice = Annotated[
    Annotated[str, Tag("<name>")] | Annotated[Formula, Tag("<formula>")] | Annotated[Measured, Tag("<table>")],
    Discriminator(_form),
]


def read_material(path: Path) -> dict[str, list[float]]:
    """Return a table's values, so that the study, and an emulator that holds it, need the file no more."""
    with opened(path) as table:
        names = [str(name) for name in table.columns]
        frequencies = [found for name in names if (found := parse(name)) and found.quantity == "frequency"]
        columns = {"frequency_hz": [found.column for found in frequencies]}
        columns |= {key: [name for name in names if re.search(words, name.lower())] for key, words in _COLUMNS.items()}
        for key, found_names in columns.items():
            if len(found_names) != 1:
                raise InputError(f"it needs one column of {key.removesuffix('_hz')}, and has: {listed(names, 20)}.")
        unit = re.search(r"\w?s/c?m", columns["conductivity"][0].casefold().replace("_", " "))
        if unit and unit[0] not in _SIEMENS:
            raise InputError(f"column '{columns['conductivity'][0]}': give the conductivity in S/m.")
        scales = np.array([frequencies[0].scale, _SIEMENS[unit[0]] if unit else 1, 1])
        values = numeric(table, [name for (name,) in columns.values()]) * scales
        return dict(zip(columns, values.T.tolist(), strict=True))
