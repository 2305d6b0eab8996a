"""Which columns of a table of runs are inputs, and which are outputs."""

import re
from collections.abc import Sequence

import pandas as pd

from emulator.core.arrays import Names, as_list
from emulator.core.errors import InputError, caution, listed
from emulator.emulation.emulator import SUFFIXES
from emulator.emulation.failures import without_failures
from emulator.emulation.other_outputs import other_outputs
from emulator.emulation.ranges import first_change
from emulator.spectra.instrument import Instrument, Output, instrument_of, meaning, require_one_instrument
from emulator.study.study import UNSTATED, Study
from emulator.tables.columns import find_column, respell
from emulator.tables.roles import Role, column_roles


def choose_columns(
    table: pd.DataFrame,
    study: Study | None,
    inputs: Names,
    outputs: Names,
    exclude: Names,
    spectrum: bool = False,
    failed: Sequence[float] | None = None,
) -> tuple[pd.DataFrame, list[str], list[list[str]]]:
    """Return the table with its columns spelt as the study spells them, its inputs, and its outputs in groups."""
    inputs, outputs, exclude = map(as_list, (inputs, outputs, exclude))
    if study and inputs:
        raise InputError("a study names the inputs. Give --study or --input, not both.")
    if spectrum and (study is None or study.outputs):
        raise InputError("--spectrum needs the study of the tissue model that the runs came from. Add --study.")
    table = table.rename(columns=str)
    instrument = instrument_of(table)
    declared = study.declared if study else instrument.outputs if instrument and not outputs else {}
    table = respell(table, [*(study.inputs if study else ()), *declared])
    declared = declared if study else {name: output for name, output in declared.items() if name in table}
    excluded = [find_column(table, column) for column in exclude]
    groups = _outputs(table, declared, outputs, excluded, spectrum)
    chosen = [output for group in groups for output in group]
    if study:
        require_own_runs(table, instrument, study.instrument, study, f"the study '{study.name}'")
        _require_study(table, study, excluded)
    named = (
        list(study.uncertain.varied) if study else list(dict.fromkeys(find_column(table, column) for column in inputs))
    )
    if both := [column for column in named if column in chosen or column in excluded]:
        raise InputError(f"'{both[0]}' is an input, so it cannot be an output or excluded too.")
    table = without_failures(table, chosen, failed)
    if not (outputs or (study and study.outputs)):
        groups = _with_dispersion(table, groups)
    return table, named or _other_columns(table, chosen, excluded, instrument), groups


def _with_dispersion(table: pd.DataFrame, groups: list[list[str]]) -> list[list[str]]:
    """Pass over an fmid that most runs lack, as their spectra are flat."""
    solved = table[[name for name, *_ in groups]].count()
    flat = [name for name, *_ in groups if name.endswith("fmid") and 2 * solved[name] < solved.max()]
    if flat:
        caution(f"Left out, as most of the runs have no dispersion: {listed(flat)}.")
    return [group for group in groups if group[0] not in flat]


def require_own_runs(
    table: pd.DataFrame, recorded: Instrument | None, expected: Instrument | None, study: Study | None, whose: str
) -> None:
    pairs = [("these runs", recorded), (whose, expected and expected.apart_from(table.columns))]
    require_one_instrument(pairs, "Give the one that they came from.")
    if study and study.model and recorded and recorded.layout:
        for text in set(table.get("materials", pd.Series([""])).fillna("")) - {study.material_text}:
            theirs, ours = (each or "the usual materials" for each in (text, study.material_text))
            raise InputError(f"these runs have {theirs}, but {whose} has {ours}. Give the one that they came from.")


def _outputs(
    table: pd.DataFrame, declared: dict[str, Output], asked: list[str], excluded: list[str], spectrum: bool
) -> list[list[str]]:
    """Group the outputs. Each has a process to itself, but for the rest of a spectrum, which shares two."""
    indices = [name for name, output in declared.items() if output.is_index and output.scale == "tissue"]
    if not (single := [find_column(table, column) for column in asked] or indices):
        raise InputError(
            f"name the outputs with --output, or give a --study. The columns are: {listed(table.columns, 30)}."
        )
    shared = []
    if spectrum:
        single = [*single, *indices, *(name for name, output in declared.items() if output.is_index)]
        rest = [output for name, output in declared.items() if name not in single]
        shared = [[output.name for output in rest if output.quantity == part] for part in ("real", "imaginary")]
    groups = [[name] for name in dict.fromkeys(single)] + shared
    if groups := [kept for group in groups if (kept := [name for name in group if name not in excluded])]:
        return groups
    raise InputError("every output is excluded.")


def _other_columns(
    table: pd.DataFrame, outputs: list[str], excluded: list[str], instrument: Instrument | None
) -> list[str]:
    derived = set(outputs)
    for output in outputs:
        if {output + suffix for suffix in SUFFIXES} <= set(table.columns):  # as `predict` writes them
            derived |= {output + suffix for suffix in (*SUFFIXES, "_observed")}
    roles = column_roles(table)
    columns = [
        name
        for name in roles
        if name not in derived
        and name not in excluded
        and not (instrument and meaning(re.sub("(_observed|_sd|_low|_high)+$", "", name)))
    ]
    inputs = [name for name in columns if roles[name] is Role.MEASUREMENT and table[name].dtype.kind != "b"]
    counters = [name for name in columns if roles[name] is Role.IDENTIFIER and table[name].dtype.kind in "fiu"]
    if counters and inputs:
        caution(f"Not used as an input, since it only counts the rows: {listed(counters)}. --input overrides this.")
    if not (inputs := inputs or counters[-1:]):
        raise InputError("there is no numeric column left to be an input.")
    if results := other_outputs(table, inputs, outputs):
        raise InputError(
            f"{listed(map(repr, results), 30)} may be among the simulator's outputs, and would be taken for inputs. "
            "Name each with --output or --exclude, or else name the inputs with --input."
        )
    return inputs


def _require_study(table: pd.DataFrame, study: Study, excluded: list[str]) -> None:
    """Refuse runs in which a scalar differs from the value at which the study holds it."""
    held = {name: value for name, value in UNSTATED.items() if study.model and name not in study.inputs}
    held |= study.uncertain.fixed
    table = respell(table.drop(columns=excluded), [*study.inputs, *held])
    if not study.uncertain.varied:
        raise InputError(f"the study '{study.name}' varies no input.")
    if (change := first_change(table, held)) is not None:
        raise InputError(f"{change} in the study '{study.name}'. Give the study that these runs came from.")
