"""Which columns of a table of runs are inputs, and which are outputs."""

import re
from collections.abc import Sequence

import pandas as pd

from emulator.columns import find_column, is_row_number, numeric_columns, respell
from emulator.dispersion import index_columns
from emulator.errors import InputError, caution, listed
from emulator.gp.emulator import SUFFIXES
from emulator.gp.ranges import first_change
from emulator.studies import Study

_OWN_OUTPUT = re.compile(r"([ZX]\d+|fmid|(cell|follicle)_(rho\d+|fmid))(_observed|_sd|_low|_high)*", re.IGNORECASE)


def choose_columns(
    table: pd.DataFrame,
    study: Study | None,
    inputs: Sequence[str],
    outputs: Sequence[str],
    exclude: Sequence[str],
    spectrum: bool = False,
) -> tuple[pd.DataFrame, list[str], list[list[str]]]:
    """Return the table with its columns spelt as the study spells them, its inputs, and its outputs in groups."""
    inputs, outputs, exclude = ([names] if isinstance(names, str) else names for names in (inputs, outputs, exclude))
    if study and inputs:
        raise InputError("a study names the inputs. Give --study or --input, not both.")
    if spectrum and (study is None or study.outputs):
        raise InputError("--spectrum needs the study of the tissue model that the runs came from. Add --study.")
    table = table.rename(columns=str)
    table = respell(
        table, [*study.inputs, *study.indices] if study else [] if outputs else index_columns(table.columns)
    )
    excluded = [find_column(table, column) for column in exclude]
    groups = _outputs(table, study, outputs, excluded, spectrum)
    chosen = [output for group in groups for output in group]
    if study:
        _require_study(table, study, excluded)
    named = list(study.varied) if study else list(dict.fromkeys(find_column(table, column) for column in inputs))
    if both := [column for column in named if column in chosen or column in excluded]:
        raise InputError(f"'{both[0]}' is an input, so it cannot be an output or excluded too.")
    return table, named or _other_columns(table, chosen, excluded), groups


def _outputs(
    table: pd.DataFrame, study: Study | None, asked: Sequence[str], excluded: list[str], spectrum: bool
) -> list[list[str]]:
    """Group the outputs. Each has a process to itself, but for the rest of a spectrum, which shares two."""
    if asked:
        single = [find_column(table, column) for column in asked]
    elif study:
        single = study.indices
    elif not (single := index_columns(table.columns)):
        raise InputError(
            f"name the outputs with --output, or give a --study. The columns are: {listed(table.columns, 30)}."
        )
    shared = []
    if study and spectrum:
        single = [*single, *study.indices, *study.scale_indices]
        shared = [[name for name in study.spectrum(part) if name not in single] for part in "ZX"]
    groups = [[name] for name in dict.fromkeys(single)] + shared
    if groups := [kept for group in groups if (kept := [name for name in group if name not in excluded])]:
        return groups
    raise InputError("every output is excluded.")


def _other_columns(table: pd.DataFrame, outputs: list[str], excluded: list[str]) -> list[str]:
    ours = bool({"fmid", "z14"} & {column.casefold() for column in table.columns})  # X1 is a common name for an input
    derived = set(outputs)
    for output in outputs:
        if {output + suffix for suffix in SUFFIXES} <= set(table.columns):  # as `predict` writes them
            derived |= {output + suffix for suffix in (*SUFFIXES, "_observed")}
    columns = [
        column
        for column in numeric_columns(table)
        if column not in derived and column not in excluded and not (ours and _OWN_OUTPUT.fullmatch(column))
    ]
    distinct = table.drop_duplicates()
    if counters := [column for column in columns if is_row_number(distinct[column]) and len(columns) > 1]:
        caution(f"Not used as an input, since it only counts the rows: {listed(counters)}. --input overrides this.")
    if inputs := [column for column in columns if column not in counters]:
        return inputs
    raise InputError("there is no numeric column left to be an input.")


def _require_study(table: pd.DataFrame, study: Study, excluded: list[str]) -> None:
    """Refuse runs in which a scalar differs from the value at which the study holds it."""
    table = respell(table.drop(columns=excluded), [*study.inputs, *study.fixed])
    study.require_frequencies(table)
    if not study.varied:
        raise InputError(f"the study '{study.name}' varies no input.")
    if (change := first_change(table, study.fixed)) is not None:
        raise InputError(f"{change} in the study '{study.name}'. Give the study that these runs came from.")
