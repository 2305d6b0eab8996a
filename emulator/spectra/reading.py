"""Reading spectra from a wide table (a spectrum a row) or a long one (a frequency a row)."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.arrays import FloatArray
from emulator.columns import numeric
from emulator.dispersion import FREQUENCIES_HZ
from emulator.errors import InputError, listed
from emulator.spectra.headers import Header, parse, parse_wide
from emulator.spectra.spectra import Grid, Spectra, on_grids
from emulator.spectra.sweeps import find_sweeps
from emulator.tables import naming, read_table

_Parts = tuple[pd.DataFrame, list[Grid], list[Grid]]  # labels, real, imaginary


def read_spectra(source: str | Path | pd.DataFrame, frequencies_hz: Sequence[float] = FREQUENCIES_HZ) -> Spectra:
    """Read spectra from a file or a DataFrame, in any of the forms that docs/files.md lists.

    `frequencies_hz` are the study's, ascending: those of the columns Z1, Z2, … and X1, X2, …, and the default band.
    """
    if not isinstance(source, pd.DataFrame):
        with naming(source):
            return read_spectra(read_table(source, unheaded=("frequency", "real", "imaginary")), frequencies_hz)
    table = source.rename(columns=str)
    if not len(table):
        raise InputError("the table has no rows.")
    headers = [header for column in table.columns if (header := parse(column))]
    wide = [found for column in table.columns if (found := parse_wide(column))]
    quantities = {header.quantity for header in headers}
    if "frequency" in quantities and (len(quantities) > 1 or len(wide) < 3):
        labels, real, imaginary = _long(table, headers)
    elif len(wide) > 1:
        labels, real, imaginary = _wide(table, wide, frequencies_hz)
    else:
        raise InputError(
            f"no spectra were found among the columns {listed(table.columns)}. Give a spectrum a row, in columns such "
            "as Z1 or '100 Hz', or a frequency a row, in columns such as freq_hz, z_real and z_imag."
        )
    return Spectra(labels, tuple(real), tuple(imaginary), (frequencies_hz[0], frequencies_hz[-1]))


def _long(table: pd.DataFrame, headers: list[Header]) -> _Parts:
    spelt_out = {header.quantity for header in headers if not header.terse}
    if any(header.quantity == "real" and not header.terse and header.column.lower()[0] == "z" for header in headers):
        spelt_out |= {"imaginary", "z"}  # beside z_real, x and z are more likely a position
    headers = [header for header in headers if not (header.terse and header.quantity in spelt_out)]
    found = _by_quantity(headers)
    frequency = found.pop("frequency")
    frequency_hz = numeric(table, [frequency.column])[:, 0] * frequency.scale
    if (frequency_hz <= 0).any():
        at = int(np.argmax(frequency_hz <= 0))
        raise InputError(f"row {table.index[at]}, column '{frequency.column}': a frequency must be positive.")
    real, imaginary = _impedance(table, [found])
    spectrum, labels = find_sweeps(table.drop(columns=[header.column for header in headers]), frequency_hz)

    order, sizes = np.lexsort([frequency_hz, spectrum]), np.bincount(spectrum)
    grids: tuple[list[Grid], list[Grid]] = [], []
    for size in np.unique(sizes):
        members = np.flatnonzero(sizes == size)
        rows = order[(sizes.cumsum() - sizes)[members, None] + np.arange(size)]
        for part, ohm in zip(grids, (real, imaginary), strict=True):
            part.extend(on_grids(members, frequency_hz[rows], ohm[rows, 0]))
    return labels, *grids


def _wide(table: pd.DataFrame, wide: list[tuple[Header, float, bool]], frequencies_hz: Sequence[float]) -> _Parts:
    count = len(frequencies_hz)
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
    real, imaginary = _impedance(table, [_by_quantity(at_number[number]) for number in numbers])
    frequency_hz = np.array([frequencies_hz[int(number) - 1] for number in numbers] if numbered else numbers)
    members = np.arange(len(table))
    labels = table.drop(columns=[header.column for header, _, _ in wide])
    return labels, list(on_grids(members, frequency_hz, real)), list(on_grids(members, frequency_hz, imaginary))


def _by_quantity(headers: list[Header]) -> dict[str, Header]:
    quantities = {header.quantity for header in headers}
    polar = "phase" in quantities or "real" in quantities
    found: dict[str, Header] = {}
    for header in headers:
        quantity = header.quantity if header.quantity != "z" else "magnitude" if polar else "real"
        if found.setdefault(quantity, header) is not header:
            raise InputError(
                f"the columns '{found[quantity].column}' and '{header.column}' hold the same quantity. Keep one, and "
                "give each spectrum rows of its own."
            )
    return found


def _impedance(table: pd.DataFrame, points: list[dict[str, Header]]) -> tuple[FloatArray, FloatArray]:
    """Return the real and imaginary parts in Ω, rows × points, from each point's columns."""

    def values(header: Header) -> FloatArray:
        column = numeric(table, [header.column], allow_blank=True)[:, 0]
        if np.isinf(column).any():
            raise InputError(f"row {table.index[np.isinf(column)][0]}, column '{header.column}' is infinite.")
        return column * header.scale

    phases = [point["phase"] for point in points if "phase" in point and "real" not in point]
    unitless = [header for header in phases if not header.has_unit]
    if unitless and not any((np.abs(values(header)) > 2 * np.pi).any() for header in unitless):
        name = unitless[0].column
        raise InputError(f"column '{name}' could be in degrees or radians. Name it '{name} (deg)' or '{name} (rad)'.")
    real, imaginary = np.full((2, len(table), len(points)), np.nan)
    for k, point in enumerate(points):
        if "real" in point:
            real[:, k] = values(point["real"])
        elif "magnitude" in point and "phase" in point:
            radians = values(point["phase"]) * (1 if point["phase"].has_unit else np.pi / 180)
            z = values(point["magnitude"]) * np.exp(1j * radians)
            real[:, k], imaginary[:, k] = z.real, z.imag
        elif len(points) == 1 or "imaginary" not in point or not any("real" in other for other in points):
            raise InputError(
                f"no real part was found among the columns {listed(table.columns)}. Name it like z_real, Z' or Zre, "
                "or give both a magnitude and a phase. Spectra side by side need a row each."
            )
        if "imaginary" in point:
            imaginary[:, k] = values(point["imaginary"])
    return real, imaginary
