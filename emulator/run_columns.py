"""Which columns of a table of runs are inputs, and which are outputs."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from emulator.arrays import FloatArray
from emulator.columns import find_column, numeric, respell
from emulator.dispersion import index_columns
from emulator.errors import InputError, caution, listed
from emulator.failures import without_failures
from emulator.gp.emulator import SUFFIXES
from emulator.gp.ranges import first_change
from emulator.studies import Study
from emulator.tables.roles import Role, column_roles

_OWN_OUTPUT = re.compile(r"([ZX]\d+|fmid|(cell|follicle)_(rho\d+|fmid))(_observed|_sd|_low|_high)*", re.IGNORECASE)


def choose_columns(
    table: pd.DataFrame,
    study: Study | None,
    inputs: Sequence[str],
    outputs: Sequence[str],
    exclude: Sequence[str],
    spectrum: bool = False,
    failed: Sequence[float] | None = None,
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
    table = without_failures(table, chosen, failed)
    if not (outputs or (study and study.outputs)):
        groups = _with_dispersion(table, groups)
    return table, named or _other_columns(table, chosen, excluded), groups


def _with_dispersion(table: pd.DataFrame, groups: list[list[str]]) -> list[list[str]]:
    """Pass over an fmid that most runs lack, as their spectra are flat."""
    solved = table[[name for name, *_ in groups]].count()
    flat = [name for name, *_ in groups if name.endswith("fmid") and 2 * solved[name] < solved.max()]
    if flat:
        caution(f"Left out, as most of the runs have no dispersion: {listed(flat)}.")
    return [group for group in groups if group[0] not in flat]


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
    roles = column_roles(table)
    columns = [
        name
        for name in roles
        if name not in derived and name not in excluded and not (ours and _OWN_OUTPUT.fullmatch(name))
    ]
    inputs = [name for name in columns if roles[name] is Role.MEASUREMENT and table[name].dtype.kind != "b"]
    counters = [name for name in columns if roles[name] is Role.IDENTIFIER and table[name].dtype.kind in "fiu"]
    if counters and inputs:
        caution(f"Not used as an input, since it only counts the rows: {listed(counters)}. --input overrides this.")
    if not (inputs := inputs or counters[-1:]):
        raise InputError("there is no numeric column left to be an input.")
    if results := _other_outputs(table, inputs, outputs):
        raise InputError(
            f"{listed(map(repr, results), 30)} may be among the simulator's outputs, and would be taken for inputs. "
            "Name each with --output or --exclude, or else name the inputs with --input."
        )
    return inputs


def _other_outputs(table: pd.DataFrame, inputs: list[str], outputs: list[str]) -> list[str]:
    """Name the would-be inputs that stand beside the outputs, and that follow from the rest as an output does."""
    place = {name: k for k, name in enumerate(table.columns)}
    first = min(place[name] for name in outputs)
    before, after = ([name for name in inputs if (place[name] > first) == side] for side in (False, True))
    values = pd.DataFrame(numeric(table.head(5000), inputs), columns=inputs)
    if len(values) < 5:
        return []
    stems = {name: re.sub(r"[\W_]*(\d+|(?<=[\W_])[^\W_])$", "", name).casefold() for name in (*inputs, *outputs)}
    own_stems = {stems[name] for name in outputs} - {stems[(before or after[::-1])[0]], ""}  # as in y1 and y2

    def follows(name: str, causes: list[str], unexplained: float) -> bool:
        if not causes or values[name].nunique() < len(values) / 2:  # a few levels were chosen, not computed
            return False
        return stems[name] in own_stems or _is_function(values[name].to_numpy(), values[causes].to_numpy(), unexplained)

    # Tables keep their outputs together, and mostly last, so a column on their far side needs less evidence.
    inwards, beyond = (before[::-1], after) if len(before) > 1 or len(after) < 2 else (after, before)
    found = [name for name in beyond if follows(name, inwards, unexplained=0.7)]
    for k, name in enumerate(inwards):
        if follows(name, inwards[k + 1 :], unexplained=0.25):
            found += inwards[: k + 1]
        elif not _is_sum(values[name].to_numpy(), values[inwards[k + 1 :]].to_numpy()):  # of inputs, or of outputs?
            break
    return sorted(set(found), key=place.__getitem__)


def _is_sum(y: FloatArray, x: FloatArray) -> bool:
    design = np.c_[np.ones(len(y)), x]
    return bool(np.std(y - design @ np.linalg.lstsq(design, y)[0]) <= 1e-5 * y.std())


def _is_function(y: FloatArray, x: FloatArray, unexplained: float) -> bool:
    """Tell whether a quadratic in the ranks of x leaves at most this share of y's, in leave-one-out prediction.

    A column that is a sum of others, or that follows a single one, is more likely an input that was not chosen freely.
    """
    if len(y) < x.shape[1] + 6 or np.ptp(y) == 0:
        return False
    ranks = pd.DataFrame(np.c_[y, x]).rank(pct=True).to_numpy() - 0.5
    target, ones = ranks[:, 0], np.ones((len(y), 1))

    def left(design: FloatArray) -> float:
        basis = np.linalg.qr(np.hstack([ones, design])).Q
        held_out = (target - basis @ (basis.T @ target)) / np.maximum(1 - np.vecdot(basis, basis), 1e-9)
        return float(np.mean(held_out**2) / target.var())

    linear = ranks[:, 1:]
    products = [linear[:, k:] * linear[:, [k]] for k in range(x.shape[1] if x.shape[1] ** 2 < len(y) else 0)]
    designs = [linear, np.hstack([linear, linear**2]), np.hstack([linear, *products])]
    share = min(left(design) for design in designs if design.shape[1] < len(y) - 3)
    alone = min(left(column[:, None]) for column in linear.T)
    tied = _is_sum(y, x) or alone < 1e-9 or (unexplained < 0.5 and share > alone / 2)
    return share < unexplained and not tied


def _require_study(table: pd.DataFrame, study: Study, excluded: list[str]) -> None:
    """Refuse runs in which a scalar differs from the value at which the study holds it."""
    table = respell(table.drop(columns=excluded), [*study.inputs, *study.fixed])
    study.require_frequencies(table)
    if not study.varied:
        raise InputError(f"the study '{study.name}' varies no input.")
    if (change := first_change(table, study.fixed)) is not None:
        raise InputError(f"{change} in the study '{study.name}'. Give the study that these runs came from.")
