"""From the columns of one reading to its real and imaginary parts, with redundant columns checked on the way."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, caution, listed
from emulator.spectra.headers import Header, parse
from emulator.spectra.kramers_kronig import misfit
from emulator.tables.columns import numeric

Reading = dict[str, Header]  # the column of each quantity, at one frequency or down a long table

UNHEADED = ("frequency", "second column", "third column")
_AGREEMENT = 0.02  # of |Z|, which allows for columns that were rounded to three digits


def split_complex(table: pd.DataFrame) -> pd.DataFrame:
    """Make two columns of an impedance whose cells are complex numbers, such as COMSOL's 5-3i or Python's (5-3j)."""
    for name, column in ((name, table[name]) for name, kind in table.dtypes.items() if kind.kind not in "fiub"):
        text = column.head(1000).astype("str")
        if not text.str.contains(r"[\d.] ?[ij]\)?$").any() or not (header := parse(name := str(name))):
            continue
        values = np.full(len(table), complex(np.nan, np.nan))
        for k, (row, cell) in enumerate(column.items()):
            try:
                values[k] = (
                    complex(re.sub(r"i(?=\)?$)", "j", str(cell).replace(" ", ""))) if pd.notna(cell) else values[k]
                )
            except ValueError:
                raise InputError(f"row {row}, column '{name}': {cell!r} is not a complex number.") from None
        values *= header.scale
        table = table.drop(columns=name).assign(**{f"{name} → Re(Z)": values.real, f"{name} → Im(Z)": values.imag})
    return table


def by_quantity(table: pd.DataFrame, headers: Sequence[Header]) -> Reading:
    headers = _without_raw_counts(table, headers)
    quantities = {header.quantity for header in headers}
    polar = "phase" in quantities or "real" in quantities
    found: Reading = {}
    for header in headers:
        quantity = header.quantity if header.quantity != "z" else "magnitude" if polar else "real"
        if found.setdefault(quantity, header) is not header:
            raise InputError(
                f"the columns '{found[quantity].column}' and '{header.column}' hold the same quantity. Keep one, and "
                "give each spectrum rows of its own."
            )
    return found


def _without_raw_counts(table: pd.DataFrame, headers: Sequence[Header]) -> Sequence[Header]:
    """The AD5933's software writes its registers as `Real`, `Imaginary` and `Magnitude`, beside the reading."""
    named = {header.column.lower(): header for header in headers}
    if not {"impedance", "phase", "real"} <= named.keys():
        if (
            {"real", "imaginary", "magnitude"} <= named.keys()
            and not any((_values(table, named[name]) % 1 > 0).any() for name in ("real", "imaginary"))
            and (_values(table, named["magnitude"]) % 1 > 0).any()
        ):
            raise InputError(
                "'Real' and 'Imaginary' are whole numbers, as an AD5933's raw counts are. Give its 'Impedance' and "
                "'Phase' or, if these are ohms, name them 'Real (ohm)' and 'Imaginary (ohm)'."
            )
        return headers
    real = _values(table, named["real"])
    if np.any(real % 1 > 0) or np.abs(real).max() > 2**15:
        return headers
    size, angle = _values(table, named["impedance"]), np.radians(_values(table, named["phase"]))
    if not np.any(np.abs(real - size * np.cos(angle)) > 0.5 + _AGREEMENT * size):
        return headers  # ohms, rounded
    counts = [named[name] for name in ("real", "imaginary", "magnitude") if name in named]
    caution(f"Not used, as they are an AD5933's raw counts: {listed(header.column for header in counts)}.")
    degrees = replace(named["phase"], scale=np.pi / 180, has_unit=True)
    return [degrees if header is named["phase"] else header for header in headers if header not in counts]


def parts(table: pd.DataFrame, readings: Sequence[Reading]) -> tuple[FloatArray, FloatArray]:
    """Return the real and imaginary parts in Ω, rows × readings."""
    unitless = [each["phase"] for each in readings if "phase" in each and not each["phase"].has_unit]
    in_degrees = any((np.abs(_values(table, header)) > 2 * np.pi).any() for header in unitless)
    some_real = len(readings) > 1 and any("real" in each for each in readings)
    real, imaginary = np.full((2, len(table), len(readings)), np.nan)
    for k, reading in enumerate(readings):
        values = {quantity: _values(table, header) for quantity, header in reading.items()}
        if "phase" in reading and not reading["phase"].has_unit:
            values["phase"] = _in_radians(reading["phase"].column, values, in_degrees)
        if _is_stored_negated(reading, values):
            caution(f"'{reading['imaginary'].column}' is taken as negated, like '{reading['phase'].column}' beside it.")
            values["imaginary"] = -values["imaginary"]
        if "real" in values:
            real[:, k] = values["real"]
        elif "magnitude" in values and "phase" in values:
            real[:, k] = values["magnitude"] * np.cos(values["phase"])
        elif not (some_real and "imaginary" in values):
            raise InputError(
                f"no real part was found among the columns {listed(table.columns)}. Name it like z_real, Z' or Zre, "
                "or give both a magnitude and a phase. Spectra side by side need a row each."
            )
        if "imaginary" in values:
            imaginary[:, k] = values["imaginary"]
        elif "phase" in values:
            imaginary[:, k] = real[:, k] * np.tan(values["phase"])
        if len(values) > 2 or values.keys() == {"real", "magnitude"}:
            _require_agreement(table, reading, values, real[:, k], imaginary[:, k])
    return real, imaginary


def _is_stored_negated(reading: Reading, values: dict[str, FloatArray]) -> bool:
    """PSTrace heads the negative imaginary part Z'', beside a phase that does say that it is negated."""
    if not {"imaginary", "phase"} <= reading.keys() or not reading["phase"].scale < 0 < reading["imaginary"].scale:
        return False
    signs = np.nan_to_num(values["imaginary"] * np.sin(values["phase"]))
    return bool((signs <= 0).all() and signs.any())


def _in_radians(column: str, values: dict[str, FloatArray], in_degrees: bool) -> FloatArray:
    """A phase with no unit is in degrees if some value is beyond 2π. Otherwise only the other columns can tell."""
    phase = values["phase"]
    if in_degrees:
        return np.radians(phase)
    if "real" in values and "imaginary" in values:
        size = np.abs(np.arctan2(values["imaginary"], values["real"]))
        return min(phase, np.radians(phase), key=lambda radians: np.nansum(np.abs(np.abs(radians) - size)))
    if "real" in values:
        caution(f"'{column}' is not used, as it could be in degrees or radians.")
        return phase * np.nan
    raise InputError(f"column '{column}' could be in degrees or radians. Name it '{column} (deg)' or '{column} (rad)'.")


def _require_agreement(
    table: pd.DataFrame, reading: Reading, values: dict[str, FloatArray], real: FloatArray, imaginary: FloatArray
) -> None:
    errors, size = {}, np.hypot(real, imaginary)
    if "magnitude" in values:  # with no imaginary part, it can only be too small
        excess = np.where(np.isnan(size), np.maximum(np.abs(real), values["magnitude"]), size) - values["magnitude"]
        errors["magnitude"] = np.abs(excess) - _AGREEMENT * np.abs(values["magnitude"])
    if "phase" in values:
        errors["phase"] = np.abs(np.angle((real + 1j * imaginary) * np.exp(-1j * values["phase"]))) - _AGREEMENT
    for quantity, error in errors.items():
        if (error > 0).any():
            others = [header.column for name, header in reading.items() if name != quantity]
            raise InputError(
                f"row {table.index[error > 0][0]}: '{reading[quantity].column}' does not agree with "
                f"{listed(map(repr, others))}. Check their units and signs, or keep only those of the reading."
            )


def _values(table: pd.DataFrame, header: Header) -> FloatArray:
    column = numeric(table, [header.column], allow_blank=True)[:, 0]
    if np.isinf(column).any():
        raise InputError(f"row {table.index[np.isinf(column)][0]}, column '{header.column}' is infinite.")
    return column * header.scale


def with_names(table: pd.DataFrame) -> pd.DataFrame:
    """Name three columns that had no header as real and imaginary parts, unless they are more causal as polar."""
    frequency_hz, second, third = numeric(table.head(2000).dropna(), UNHEADED).T
    usable = len(frequency_hz) > 4 and frequency_hz.min() > 0 and second.min() > 0 and np.abs(third).max() <= 180
    forms = {("real", "imaginary"): second + 1j * third}
    if usable:
        forms["magnitude", "phase (deg)"] = second * np.exp(1j * np.radians(third))
        if np.abs(third).max() <= np.pi:
            forms["magnitude", "phase (rad)"] = second * np.exp(1j * third)
    best = next(iter(forms))
    if len(forms) > 1:
        misfits = {names: min(misfit(frequency_hz, z), misfit(frequency_hz, z.conj())) for names, z in forms.items()}
        closest, rival = sorted(misfits, key=misfits.__getitem__)[:2]
        if misfits[closest] < misfits[rival] / 2:
            best = closest
        elif misfits[best] > 1.2 * misfits[closest]:
            raise InputError(
                "the columns could be real and imaginary parts, or magnitude and phase. Add a header row, such as "
                "'frequency, real, imaginary' or 'frequency, magnitude, phase (deg)'."
            )
        caution(f"With no header, the columns are taken to be frequency, {best[0]} and {best[1]}.")
    return table.set_axis(["frequency", *best], axis="columns")
