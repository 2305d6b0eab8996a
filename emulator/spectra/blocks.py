"""Finding spectra in what an instrument writes, by one rule for them all.

A block is a line that names a frequency and an impedance, and the rows of numbers under it. Settings, other
measurements and closing remarks may stand before and after, and a file may hold several blocks.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from emulator.core.errors import InputError
from emulator.spectra.headers import parse
from emulator.tables.layout import is_number

_MOST_BETWEEN = 2  # lines between a header and its rows: units, or ZPlot's "End Comments"
_CANDIDATE = re.compile(r"freq|hz|omega|rad/s|(^|[\s,;\"])f([\s,;\"]|$)", re.IGNORECASE)
_UNIT_APART = re.compile(r"\s+(?![(\[/\s])(?<!/ )")  # spaces, but for those around a unit
_TITLE = re.compile(r"Measurement:\W*(.*\w)")  # PSTrace's name for the next block
_SETTING = re.compile(r"(?:(.*=.*), )?(.*)")  # COMSOL heads a column for each value of a parameter "d=1, ec.Z11"
_TRACE = "Data Trace Real"
# What an HP 4294A's traces A and B hold, by words in its MEASURE PARAMETER.
_TRACES = {
    r"(IMPEDANCE.*MAG|^\W*Z).*(PHASE|THETA).*RAD": ("|Z| (ohm)", "phase (rad)"),
    r"(IMPEDANCE.*MAG|^\W*Z).*(PHASE|THETA|Θ)": ("|Z| (ohm)", "phase (deg)"),
    r"IMPEDANCE.*REAL.*IMAG|\bR\W+X\b": ("R (ohm)", "X (ohm)"),
}


class Block(NamedTuple):
    names: list[str]
    rows: list[list[str]]
    lines: list[int]  # each row's, from 1
    title: str = ""


def find_blocks(text: str) -> list[Block]:
    lines = [_unquoted(line) for line in re.split(r"\r*\n|\r", text)]
    headers = [k for k, line in enumerate(lines) if len(line) < 10_000 and _CANDIDATE.search(line) and _is_header(line)]
    ends = [*headers[1:], len(lines)] if headers else []
    blocks = []
    for before, start, end in zip([0, *headers], headers, ends, strict=False):
        if block := _block(lines, start, end):
            titles = [found[1] for line in lines[max(before, start - 8) : start] if (found := _TITLE.match(line))]
            blocks += _apart(block._replace(title="".join(titles[-1:])))
    return _joined_traces(blocks, text) if any(_TRACE in block.names for block in blocks) else blocks


def _apart(block: Block) -> list[Block]:
    """Part the spectra that stand side by side: each with its own frequencies, or under a setting of its own."""
    settings, names = zip(*(_SETTING.findall(name)[0] for name in block.names), strict=True)
    first, places = next(name for name in names if _quantity(name) == "frequency"), range(len(names))
    if len(starts := [k for k in places if names[k] == first]) > 1:
        parts = [("", list(range(*ends))) for ends in pairwise([*(k - starts[0] for k in starts), len(names)])]
    elif any(settings):
        distinct = dict.fromkeys(filter(None, settings))
        parts = [(setting, [k for k in places if settings[k] in ("", setting)]) for setting in distinct]
    else:
        return [block]
    blocks = []
    for title, own in parts:
        filled = [at for at, row in enumerate(block.rows) if any(row[k] for k in own)]
        rows = [[block.rows[at][k] for k in own] for at in filled]
        blocks += [Block([names[k] for k in own], rows, [block.lines[at] for at in filled], title)] * bool(rows)
    return blocks


def _unquoted(line: str) -> str:
    """Some programs put a whole line in quotation marks."""
    line = line.rstrip()
    return line[1:-1] if line[:1] == line[-1:] == '"' and line.count('"') == 2 else line


def _splittings(line: str) -> Iterator[list[str]]:
    line = re.sub(r"^(Definition=|[%#!] *)", "", line)
    if re.search(r'(^|,)"[^"]*,[^"]*"(,|$)', line):
        yield next(csv.reader([line]))
    for delimiter in ("\t", ";", ",", r"\s{2,}|\" \"", _UNIT_APART):
        names = [name.strip() for name in re.split(delimiter, line.strip())]
        yield [name.strip('"') if name.startswith('"') or name.endswith(('Real"', 'Imag"')) else name for name in names]


def _quantity(name: str) -> str | None:
    with suppress(InputError):  # which the reader raises later, with the column
        found = parse("Z" if name == _TRACE else _SETTING.findall(name)[0][1])
        if found and not (found.terse and found.has_unit):  # which is a line of units
            return found.quantity
    return None


def _names_a_spectrum(names: Sequence[str]) -> bool:
    quantities = set(map(_quantity, names)) - {None}
    return "frequency" in quantities and len(quantities) > 1


def _is_header(line: str) -> bool:
    return any(map(_names_a_spectrum, _splittings(line)))


def _cells(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip().strip('"') for cell in line.strip(" ").removeprefix("\t").rstrip(";,").split(delimiter)]


def _is_row(cells: Sequence[str]) -> bool:
    numbers = sum(is_number(cell) or (cell[-1:] in "ij" and cell[:1].isdigit()) for cell in cells[:60])
    return numbers > 1 and 2 * numbers >= min(len(cells), 60)


def _block(lines: list[str], start: int, end: int) -> Block | None:
    """The rows choose the delimiter, since a header may be spaced otherwise."""
    filled = [k for k in range(start + 1, end) if lines[k].strip(" \t,;")]
    firsts = ((at, each) for at, k in enumerate(filled[: _MOST_BETWEEN + 1]) for each in ("\t", ";", ",", None))
    if not (found := next(((at, each) for at, each in firsts if _is_row(_cells(lines[filled[at]], each))), None)):
        return None
    (first, delimiter), rows = found, list[list[str]]()
    width = len(_cells(lines[filled[first]], delimiter))
    names = min(filter(_names_a_spectrum, _splittings(lines[start])), key=lambda names: abs(len(names) - width))
    while names and (not names[-1] or is_number(names[-1])):
        names.pop()
    if first and len(units := _cells(lines[filled[0]], delimiter)) == len(names):
        names = [
            f"{name} ({unit})" if parse(name) and parse(f"{name} ({unit})") else name
            for name, unit in zip(names, units, strict=True)
        ]
    for k in filled[first:]:
        if not _is_row(cells := _cells(lines[k], delimiter)):
            break
        if len(cells) > len(names) or (len(cells) < width and lines[k].count(delimiter or "\n") < width - 1):
            raise InputError(f"row {k + 1} should have {len(names)} cells, but has {len(cells)}: {lines[k][:60]!r}.")
        rows.append(cells + [""] * (len(names) - len(cells)))
    # Another measurement's rows would have a header of their own. Without one, these are a damaged part of this block.
    rest = [_cells(lines[k], delimiter) for k in filled[first + len(rows) :][:2]]
    if (
        len(rest) == 2
        and len(rest[1]) == width
        and _is_row(rest[1])
        and (len(rest[0]) != width or any(map(is_number, rest[0])))
    ):
        stray = filled[first + len(rows)]
        raise InputError(f"row {stray + 1} interrupts the numbers: {lines[stray][:60]!r}. Mend it, or delete it.")
    return Block(names, rows, [k + 1 for k in filled[first : first + len(rows)]])


def _joined_traces(blocks: list[Block], text: str) -> list[Block]:
    """An HP 4294A writes a block for each of its two traces, and says what they are only in its settings."""
    stated = found[1].strip() if (found := re.search(r'MEASURE PARAMETER:([^"\r\n]*)', text)) else "not stated"
    traces = [block for block in blocks if _TRACE in block.names]
    if "COMPLEX" in stated.upper():  # trace A is then the impedance itself, and B the admittance
        names = {_TRACE: "R (ohm)", "Data Trace Imag": "X (ohm)"}
        return [traces[0]._replace(names=[names.get(name, name) for name in traces[0].names])]
    pair = next((pair for words, pair in _TRACES.items() if re.search(words, stated.upper())), None)
    if not pair or [[row[0] for row in each.rows] for each in traces] != [[row[0] for row in traces[0].rows]] * 2:
        raise InputError(
            f"the analyser's measure parameter is {stated}, in {len(traces)} trace(s). Save both traces of "
            "|Z| and θ, or of R and X."
        )
    a, b = ([row[each.names.index(_TRACE)] for row in each.rows] for each in traces)
    rows = [[row[0], *values] for row, *values in zip(traces[0].rows, a, b, strict=True)]
    return [Block([traces[0].names[0], f"TRACE A → {pair[0]}", f"TRACE B → {pair[1]}"], rows, traces[0].lines)]
