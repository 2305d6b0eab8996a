"""What measured a spectrum, what each of its columns means, and how a table says so."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from emulator.core.errors import InputError

COLUMN = "instrument"
SCALES = ("cell", "follicle")  # those beneath the tissue, which no probe sees
PROBE_SCALARS = {"discs": "d_electrode_mm", "layout": "d_probe_mm"}  # the columns in which a table may vary each part

RESISTIVITY = "in ohm metres"  # in place of a layout, for spectra from which the probe has been divided out
_SAME_END = 0.01  # 76 Hz as typed is the model's 76.3 Hz
_FORMS = (
    r"(?P<count>\d{1,3}) frequencies from (?P<low>\S+) to (?P<high>\S+) Hz",
    r"Z1 at (?P<low>\S+) Hz and Z(?P<top>\d{1,3}) at (?P<high>\S+) Hz",
    r"(?P<each>(\S+ ){2,})Hz",
)


@dataclass(frozen=True)
class Output:
    name: str
    quantity: Literal["real", "imaginary", "fmid", "other"] = "other"
    scale: str = "tissue"
    frequency_hz: float | None = None
    is_index: bool = True  # one of the few that sum up its scale

    @property
    def unit(self) -> str:
        return {"other": "", "fmid": "Hz"}.get(self.quantity, "Ω" if self.scale == "tissue" else "Ω·m")


@dataclass(frozen=True, kw_only=True)
class Instrument:
    """A probe and its `count` frequencies. `None` stands for what a table did not record, and agrees with anything."""

    count: int
    frequencies_hz: tuple[float, ...] | None = None  # all of them or, for a table of indices, the band's two ends
    discs: str | None = None
    layout: str | None = None

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """Declare each column of a run: Z1…, X1…, fmid, and then the indices of each lower scale."""
        ends, known = (1, self.count), self.frequencies_hz or ()
        hertz = dict(zip(range(1, self.count + 1) if len(known) == self.count else ends, known, strict=False))
        found = [Output(f"Z{k}", "real", "tissue", hertz.get(k), k in ends) for k in range(1, self.count + 1)]
        found += [Output(f"X{k}", "imaginary", "tissue", hertz.get(k), False) for k in range(1, self.count + 1)]
        found.append(Output("fmid", "fmid"))
        for scale in SCALES:
            found += [Output(f"{scale}_rho{k}", "real", scale, hertz.get(k)) for k in ends]
            found.append(Output(f"{scale}_fmid", "fmid", scale))
        return {output.name: output for output in found}

    def columns(self, quantity: str | None = None, scale: str = "tissue") -> list[str]:
        return [name for name, o in self.outputs.items() if o.scale == scale and quantity in (None, o.quantity)]

    @property
    def indices(self) -> list[str]:
        return [name for name in self.columns() if self.outputs[name].is_index]

    def __str__(self) -> str:
        """Write it with no comma or quotation mark, so that it is one plain cell in any program."""
        hertz = self.frequencies_hz or ()
        if len(hertz) < self.count:
            text = (
                f"Z1 at {hertz[0]:.7g} Hz and Z{self.count} at {hertz[1]:.7g} Hz" if hertz else f"Z1 to Z{self.count}"
            )
        elif self.count > 3 and np.allclose(hertz, np.geomspace(hertz[0], hertz[-1], self.count), rtol=1e-6, atol=0):
            text = f"{self.count} frequencies from {hertz[0]:.7g} to {hertz[-1]:.7g} Hz"
        else:
            text = " ".join(f"{each:.7g}" for each in hertz) + " Hz"
        return " / ".join([text, *filter(None, (self.discs and f"discs {self.discs}", self.layout))])

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read what `str` wrote. Any other text, such as the name of a lab's analyser, gives None."""
        first, *probe = (part.strip() for part in text.split(" / "))
        if not (found := next(filter(None, (re.fullmatch(form, first) for form in _FORMS)), None)):
            return None
        parts = found.groupdict()
        try:
            hertz = [float(each) for each in (parts.get("each") or f"{parts['low']} {parts['high']}").split()]
        except ValueError:
            return None
        count = int(parts.get("count") or parts.get("top") or len(hertz))
        if count < 2 or not (0 < hertz[0] < hertz[-1] < np.inf):
            return None
        return cls(
            count=count,
            frequencies_hz=tuple(np.geomspace(hertz[0], hertz[1], count).tolist() if "count" in parts else hertz),
            discs=next((part.removeprefix("discs ") for part in probe if part.startswith("discs ")), None),
            layout=next((part for part in probe if not part.startswith("discs ")), None),
        )

    def apart_from(self, scalars: Iterable[object]) -> Self:
        """Forget the sizes that a table or an emulator gives as inputs, and that are checked as such."""
        scalars = set(scalars)
        discs, layout = (None if scalar in scalars else getattr(self, part) for part, scalar in PROBE_SCALARS.items())
        return replace(self, discs=discs, layout=layout)

    def agrees_with(self, other: Instrument) -> bool:
        mine, theirs = self.frequencies_hz, other.frequencies_hz
        if not (mine and theirs):  # columns may have been dropped from the end, but none added
            fits = not any(a.count > b.count and not a.frequencies_hz for a, b in ((self, other), (other, self)))
        elif len(mine) == len(theirs) > 2:
            fits = bool(np.allclose(mine, theirs, rtol=_SAME_END, atol=0))
        else:
            ends = np.allclose([mine[0], mine[-1]], [theirs[0], theirs[-1]], rtol=_SAME_END, atol=0)
            fits = self.count == other.count and bool(ends)
        return fits and self.shares_probe(other)

    def shares_probe(self, other: Instrument) -> bool:
        if (
            self.frequencies_hz
            and other.frequencies_hz
            and (self.layout == RESISTIVITY) != (other.layout == RESISTIVITY)
        ):
            return False
        return all(
            None in pair or pair[0] == pair[1] for pair in ((self.discs, other.discs), (self.layout, other.layout))
        )


def require_one_instrument(named: Sequence[tuple[str, Instrument | None]], remedy: str) -> None:
    """Refuse to bring together results whose instruments are known to differ."""
    known = [(name, instrument) for name, instrument in named if instrument]
    for k, (name, instrument) in enumerate(known):
        for earlier, its in known[:k]:
            if not its.agrees_with(instrument):
                raise InputError(
                    f"{earlier} and {name} have another probe or other frequencies: '{its}' against '{instrument}'. "
                    + remedy
                )


def instrument_of(table: pd.DataFrame) -> Instrument | None:
    """Return the one instrument of a table's rows. If it records none, its columns' names may still give the count."""
    named = [name for name in table.columns if str(name).strip().casefold() == COLUMN]
    cells = table[named[0]].drop_duplicates().dropna().head(1000).items() if named else ()
    recorded = [(f"row {row}", found) for row, cell in cells if (found := Instrument.parse(str(cell)))]
    require_one_instrument(recorded, "Their values cannot be compared, so keep them in separate tables.")
    if recorded:
        return max((instrument for _, instrument in recorded), key=lambda each: bool(each.layout))
    meanings = [each for name in table.columns if (each := meaning(str(name))) and each[0].scale == "tissue"]
    numbers = {number for output, number in meanings if output.quantity == "real"}
    has_fmid = any(output.quantity == "fmid" for output, _ in meanings)
    if has_fmid and not numbers - {1}:
        return Instrument(count=2)
    return Instrument(count=max(numbers)) if {1, 14} <= numbers or (has_fmid and numbers) else None


def meaning(name: str) -> tuple[Output, int] | None:
    """Read a bare name, and the number of its frequency, where nothing is declared: in an old table, or on an axis."""
    found = re.fullmatch(rf"([zx])_?(\d{{1,3}})|({'|'.join(SCALES)})_(?:rho(\d+)|fmid)|fmid", name.strip().lower())
    if not found:
        return None
    number = int(found[2] or found[4] or 0)
    quantity: Literal["real", "imaginary", "fmid"] = "imaginary" if found[1] == "x" else "real" if number else "fmid"
    return Output(name, quantity, found[3] or "tissue"), number


def recording(table: pd.DataFrame, instrument: Instrument | None) -> pd.DataFrame:
    """Return a table whose last column records the instrument, if its frequencies are known."""
    if not (instrument and instrument.frequencies_hz):
        return table
    return table.assign(**{COLUMN: pd.Series(str(instrument), table.index, dtype="str")})
