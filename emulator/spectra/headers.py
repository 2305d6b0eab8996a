"""What a column's name says that it holds: which quantity, in which unit, and perhaps at which frequency."""

import re
import unicodedata
from dataclasses import dataclass, replace
from math import pi

from emulator.core.errors import InputError

_SPELLINGS = {
    "frequency": r"f|freq|frequency|frequencies",
    "omega": r"w|ω|omega|angular(freq|frequency)",
    "real": r"z'|z?(re|real|r)(part)?|(re|real)(partof)?(z|impedance)|impedance(re|real)|resistance|rs|zprime",
    "imaginary": r"z''|z?(im|img|imag|imaginary)(part)?|(im|imag|imaginary)(partof)?(z|impedance)"
    r"|impedance(im|imag|imaginary)|reactance|xs?|z[ij]|zdoubleprime",
    "magnitude": r"\|z\||(z|impedance)?(mod|modulus|mag|magnitude|abs|amplitude)z?|impedance",
    "phase": r"(z|impedance)?(phase|ph|pha|phs|phz|phi|theta|angle|arg|φ|θ)(angle|shift)?(of)?z?",
    "z": r"z",  # a magnitude beside a phase, and otherwise the real part, as in Z1
}
_UNITS = {  # the quantities that each measures, and its size in Hz, Ω or radians
    "hz": (("frequency",), 1.0),
    "ohm": (("real", "imaginary", "magnitude", "z"), 1.0),
    "rad/s": (("frequency", "omega"), 1 / (2 * pi)),
    "rad": (("phase",), 1.0),
    "deg": (("phase",), pi / 180),
}
_UNIT = re.compile(
    r"(?:(?<![a-z])(?:in )?(?P<prefix>[kmg]?)|(?<=[a-z])(?P<kilo>k?))(?P<unit>hz|ohm|rad/s|rad|deg)(?:ree|ian)?s?\W*$",
    re.IGNORECASE,
)
_FREQUENCY = re.compile(
    r"(?P<number>\d+(?:[.,]\d+)*(?:e[+-]?\d+)?)[ _]*(?:(?P<prefix>[kmg]?)(?P<unit>hz)|(?P<kilo>k)(?![a-zΩ]))?", re.I
)


@dataclass(frozen=True)
class Header:
    column: str
    quantity: str  # frequency, real, imaginary, magnitude, phase or z
    scale: float  # to Hz, Ω or radians; negative for -Zim
    has_unit: bool
    terse: bool  # a single letter, which may well mean something else


def parse(column: str, words: str | None = None) -> Header | None:
    """Read a name such as `Frequency (kHz)`, `-Im(Z)/Ohm` or `phase_deg`. Return None for any other column."""
    text = unicodedata.normalize("NFKC", column if words is None else words).strip()
    text = text.rpartition(" → ")[2]  # what a reader found that a column holds
    text = re.sub(r"(?i)^% |-data$", "", text).translate(
        str.maketrans({"′": "'", "’": "'", '"': "''", "”": "''", "−": "-", "Ω": "ohm", "°": "deg"})
    )
    text = re.sub(
        r"(?:\b1/)?\b\w+\.[ZY]\d+(?:_?\d+)?", lambda m: "Z" if ("Y" in m[0]) == ("/" in m[0]) else m[0], text
    )  # COMSOL's
    text = re.sub(r"\b[Gg]rad\b", "deg", text)  # German, and not giga-radians
    sign, text = (
        (-1, text[minus.end() :]) if (minus := re.match(r"-|(minus|neg|negative)[ _.]+", text, re.I)) else (1, text)
    )
    if (unit := _UNIT.search(text)) and text.lower() != "zphz":
        text = text[: unit.start()]
    else:
        unit = None
    stem = re.sub(r"\([ab]\)|[\s_()\[\]/.,:@=-]", "", text.lower())
    quantity = next((quantity for quantity, pattern in _SPELLINGS.items() if re.fullmatch(pattern, stem)), None)
    if "pH" in text:  # acidity
        return None
    if unit is None:
        return None if quantity in (None, "omega") else Header(column, str(quantity), sign, False, len(stem) == 1)
    measures, size = _UNITS[unit["unit"].lower()]
    if stem and quantity not in measures:
        return None
    quantity = "frequency" if quantity == "omega" else quantity or measures[0]
    return Header(column, quantity, sign * size * _multiple(column, unit), True, not stem)


def parse_wide(column: str) -> tuple[Header, float, bool] | None:
    """Read a name such as `Z3`, `1000` or `Zre 1 kHz`: its quantity, its number, and whether that has a unit."""
    if not (found := _FREQUENCY.search(column)):
        return None
    rest = f"{column[: found.start()]} {column[found.end() :]}"
    header = parse(column, re.sub(r"(?i)(?<![a-z])(at|f|freq)(?![a-z])", "", rest).strip(" _()[]=") or "real")
    if header is None or header.quantity == "frequency":
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}|.*[.,].*[.,].*", found["number"]):
        raise InputError(f"column '{column}': the frequency could be read in two ways. Write it like 1220.7 Hz.")
    number = float(found["number"].replace(",", ".")) * _multiple(column, found)
    return replace(header, terse=False), number, bool(found["unit"] or found["kilo"])


def names_a_frequency(column: str) -> bool:
    return any(found["unit"] for found in _FREQUENCY.finditer(column))


def _multiple(column: str, found: re.Match[str]) -> float:
    prefix = found["prefix"] or found["kilo"] or ""
    if prefix in ("m", "M") and found["unit"] in ("hz", "HZ", "OHM"):
        raise InputError(f"column '{column}': the prefix could be milli or mega. Write the unit like mHz or MHz.")
    return {"": 1, "m": 1e-3, "M": 1e6, "k": 1e3, "K": 1e3, "g": 1e9, "G": 1e9}[prefix]
