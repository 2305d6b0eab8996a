"""Reading spectra from a wide table (a spectrum a row) or a long one (a frequency a row)."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from emulator.core.errors import InputError, caution, listed
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.spectra.headers import Header, names_a_frequency, parse, parse_wide
from emulator.spectra.impedance import UNHEADED, Reading, by_quantity, parts, split_complex, with_names
from emulator.spectra.instrument import COLUMN, Instrument, instrument_of
from emulator.spectra.slips import in_order
from emulator.spectra.spectra import Grid, Spectra, on_grids
from emulator.spectra.sweeps import find_sweeps, label_changes, without_settings
from emulator.tables.columns import numeric, numeric_columns, respell
from emulator.tables.roles import Role, column_roles

_Parts = tuple[pd.DataFrame, list[Grid], list[Grid], str]  # labels, real, imaginary, and which columns those are
_AMBIENT = re.compile(r"time|temp|celsius|date|point|pt$", re.IGNORECASE)  # these say nothing of the reading


def from_table(source: pd.DataFrame, frequencies_hz: Sequence[float] | None, bare: bool = False) -> Spectra:
    """With `bare`, the table is an instrument's, and its other columns are settings and not labels."""
    table = with_names(source) if tuple(source.columns) == UNHEADED else source.rename(columns=str)
    expected = tuple(FREQUENCIES_HZ if frequencies_hz is None else frequencies_hz)
    instrument = numbered = Instrument(count=len(expected), frequencies_hz=expected)
    if (recorded := instrument_of(table)) and recorded.frequencies_hz:
        table = respell(table, [COLUMN]).drop(columns=COLUMN)
        numbered = instrument if str(replace(recorded, discs=None, layout=None)) == str(instrument) else recorded
        instrument = replace(
            numbered if frequencies_hz is None else instrument, discs=recorded.discs, layout=recorded.layout
        )
    if not len(table):
        raise InputError("the table has no rows.")
    table = split_complex(table)
    headers = [header for column in table.columns if (header := parse(column))]
    wide = [] if bare else [found for column in table.columns if (found := parse_wide(column))]
    quantities = {header.quantity for header in headers}
    if "frequency" in quantities and (len(quantities) > 1 or len(wide) < 3):
        labels, real, imaginary, words = _long(table, headers, bare)
    elif len(wide) > 1:
        labels, real, imaginary, words = _wide(table, wide, numbered)
    else:
        raise InputError(
            f"no spectra were found among the columns {listed(table.columns)}. Give a spectrum a row, in columns such "
            "as Z1 or '100 Hz', or a frequency a row, in columns such as freq_hz, z_real and z_imag."
        )
    return Spectra(labels, tuple(real), tuple(imaginary), instrument, (words,))


def _long(table: pd.DataFrame, headers: list[Header], bare: bool) -> _Parts:
    spelt_out = {header.quantity for header in headers if not header.terse}
    if any(header.quantity == "real" and not header.terse and header.column.lower()[0] == "z" for header in headers):
        spelt_out |= {"imaginary", "z"}  # beside z_real, x and z are more likely a position
    headers = [header for header in headers if not (header.terse and header.quantity in spelt_out)]
    headers = _without_parameters(table, headers)
    found = by_quantity(table, headers)
    frequency = found.pop("frequency")
    frequency_hz = numeric(table, [frequency.column])[:, 0] * frequency.scale
    # A potentiostat logs its steady readings in the same table, at 0 Hz.
    steady = (frequency_hz == 0) & (
        bare | ~np.nan_to_num(numeric(table, [h.column for h in found.values()], allow_blank=True)).any(axis=1)
    )
    if (wrong := (frequency_hz <= 0) & ~steady).any() or steady.all():
        raise InputError(
            f"row {table.index[int(wrong.argmax())]}, column '{frequency.column}': a frequency must be positive."
        )
    table, frequency_hz = (table[~steady], frequency_hz[~steady]) if steady.any() else (table, frequency_hz)
    real, imaginary = parts(table, [found])
    others = table.drop(columns=[header.column for header in headers])
    others = without_settings(others, frequency_hz) if bare else others
    z = np.nan_to_num(real[:, 0]) + 1j * np.nan_to_num(imaginary[:, 0])
    kept = in_order(frequency_hz, z, label_changes(others), table.index)
    others, frequency_hz, real, imaginary = others.iloc[kept], frequency_hz[kept], real[kept], imaginary[kept]
    spectrum, labels = find_sweeps(others, frequency_hz)
    along = column_roles(others.drop(columns=labels.columns, errors="ignore"))
    unknown = [name for name, role in along.items() if role is Role.MEASUREMENT and not _AMBIENT.match(name)]
    _mention_unused(unknown, found)
    order, sizes = np.lexsort([frequency_hz, spectrum]), np.bincount(spectrum)
    grids: tuple[list[Grid], list[Grid]] = [], []
    for size in np.unique(sizes):
        members = np.flatnonzero(sizes == size)
        rows = order[(sizes.cumsum() - sizes)[members, None] + np.arange(size)]
        for part, ohm in zip(grids, (real, imaginary), strict=True):
            part.extend(on_grids(members, frequency_hz[rows], ohm[rows, 0]))
    return labels, *grids, f"frequency from {_named(frequency)}, {_in_words(found)}"


def _without_parameters(table: pd.DataFrame, headers: list[Header]) -> list[Header]:
    """A swept angle or resistance is named like a reading, but it stands before the frequency, and seldom changes."""
    at = next(k for k, header in enumerate(headers) if header.quantity == "frequency")
    if len(headers) < at + 3:
        return headers
    changes = [table[header.column].ne(table[header.column].shift()).mean() for header in headers[:at]]
    return [header for header, share in zip(headers, changes, strict=False) if share > 0.5] + headers[at:]


def _wide(table: pd.DataFrame, wide: list[tuple[Header, float, bool]], instrument: Instrument) -> _Parts:
    count = instrument.count
    if with_unit := [found for found in wide if found[2]]:  # then a bare number is something else, such as a year
        wide = with_unit if len(with_unit) > 1 else wide
    if len(lettered := [found for found in wide if not found[0].column.isdecimal()]) > len(wide) / 2:
        wide = lettered if all(number.is_integer() and number <= count for _, number, _ in lettered) else wide
    numbers = sorted({number for _, number, _ in wide})
    numbered = not any(unit for _, _, unit in wide) and all(number.is_integer() for number in numbers)
    numbered &= numbers[-1] <= count or numbers[-1] - numbers[0] == len(numbers) - 1
    if numbers[0] == 0 or (numbered and numbers[-1] != count):
        raise InputError(
            f"the columns are numbered {numbers[0]:g} to {numbers[-1]:g}, but the study's frequencies are numbered 1 "
            f"to {count}. Use the study or emulators that they belong to, or name each by its frequency, like '100 Hz'."
        )
    at_number = defaultdict(list)
    for header, number, _ in wide:
        at_number[number].append(header)
    readings = [by_quantity(table, at_number[number]) for number in numbers]
    real, imaginary = parts(table, readings)
    frequency_hz = np.array(
        [instrument.outputs[f"Z{k:g}"].frequency_hz for k in numbers] if numbered else numbers, float
    )
    members = np.arange(len(table))
    labels = table.drop(columns=[header.column for header, _, _ in wide])
    series = {name: re.sub(r"\d+(\.\d+)?", "#", name) for name in numeric_columns(labels)}  # such as P1, P2, …
    sizes = Counter(series.values())
    unknown = [name for name, each in series.items() if names_a_frequency(name) or sizes[each] == len(numbers) > 2]
    _mention_unused(unknown, readings[0])
    words = (
        f"{len(numbers)} frequencies from {frequency_hz[0]:g} to {frequency_hz[-1]:g} Hz, with the first's "
        f"{_in_words(readings[0])}"
    )
    return labels, list(on_grids(members, frequency_hz, real)), list(on_grids(members, frequency_hz, imaginary)), words


def _in_words(reading: Reading) -> str:
    """Name the columns that the impedance comes from, and not those that only check it."""
    used = [each for each in ("real", "imaginary") if each in reading] if "real" in reading else ["magnitude"]
    used += ["phase"] * ("phase" in reading and "imaginary" not in used)
    return " and ".join(
        f"{each}{' part' * (each in ('real', 'imaginary'))} from {_named(reading[each])}"
        for each in used
        if each in reading
    )


def _named(header: Header) -> str:
    return f"'{header.column}'" + " negated" * (header.scale < 0)


def _mention_unused(columns: list[str], reading: Reading) -> None:
    """A bare `Z` is the real part only if there is no phase, and a column that we cannot name may be one."""
    if not columns:
        return
    if "imaginary" not in reading and "real" in reading and reading["real"].quantity == "z":
        raise InputError(
            f"'{reading['real'].column}' could be a real part, or a magnitude with '{columns[0]}' as its phase. Name "
            "it 'Zre' or '|Z|', and a phase 'phase (deg)'."
        )
    used = listed(header.column for header in reading.values())
    caution(f"The impedance is read from {used}. Other numbers that change with frequency: {listed(columns)}.")
