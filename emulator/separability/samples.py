"""A labelled table as arrays: features, classes, and which rows belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from emulator.arrays import BoolArray, FloatArray, IntArray
from emulator.columns import find_column, numeric
from emulator.errors import InputError, listed
from emulator.separability.labels import choose_positive, identities, levels
from emulator.separability.roles import default_features, default_group

Group = str | Literal[False] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """The labelled rows of a table, and what was decided about its columns."""

    values: FloatArray  # rows × features, with NaN for a blank
    is_positive: BoolArray
    groups: IntArray  # numbered from 0; without a group column, each row is its own
    units: IntArray  # what one vote is for, such as a gland; it lies within a group and a class
    keys: pd.DataFrame  # the group, unit and label columns, under the table's own index
    features: tuple[str, ...]
    label: str
    positive: str
    negatives: tuple[str, ...]
    group: str | None
    unit: str | None
    left_out: dict[str, str]  # column → why it is not a feature
    unlabelled: int  # rows passed over for having no label

    @property
    def negative(self) -> str:
        return self.negatives[0] if len(self.negatives) == 1 else f"not {self.positive}"

    @property
    def grouped(self) -> bool:
        """Whether any group has more than one row."""
        return repeats(self.groups)

    @property
    def divided(self) -> bool:
        """Whether any group has more than one unit."""
        return bool(self.units.max() > self.groups.max())

    def take(self, rows: IntArray) -> Self:
        return replace(
            self,
            values=self.values[rows],
            is_positive=self.is_positive[rows],
            groups=renumber(self.groups[rows]),
            units=renumber(self.units[rows]),
            keys=self.keys.iloc[rows],
        )

    def describe(self) -> list[str]:
        """Say which classes, groups and features are used, and what was left out."""
        count = int(self.is_positive.sum())
        lines = [
            f"Positive: {self.positive} ({count:,} rows). "
            f"Negative: {listed(self.negatives)} ({len(self.is_positive) - count:,} rows).",
            f"Features ({len(self.features):,}): {listed(self.features, most=12)}.",
        ]
        if self.grouped:
            lines.append(f"Grouped by {self.group}: {self.groups.max() + 1:,} groups.")
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, why in self.left_out.items() if why == reason]
            lines.append(f"Left out ({reason}): {listed(names, most=20)}.")
        if self.unlabelled:
            lines.append(f"Rows left out for having no {self.label}: {self.unlabelled:,}.")
        return lines


def labelled(
    table: pd.DataFrame,
    *,
    label: str,
    positive: object | None = None,
    features: Sequence[str] = (),
    exclude: Sequence[str] = (),
    group: Group = None,
    unit: str | None = None,
) -> Samples:
    """Check a table and turn it into arrays. `group=None` looks for a group column, and `False` uses none."""
    table = table.rename(columns=str)
    label = find_column(table, label)
    classes, names = levels(table[label])
    known = classes >= 0
    chosen = choose_positive(label, names, np.bincount(classes[known]), positive)
    if not known.all():
        table, classes = table[known], classes[known]

    group = default_group(table, label, classes) if group is None else find_column(table, group) if group else None
    unit = unit and find_column(table, unit)
    if group == label:
        raise InputError(f"'{label}' is the label, so it cannot be the group. Name the column of patients.")
    if unit and not group:
        raise InputError("--unit divides a group, so it needs --group.")
    keys = list(dict.fromkeys(name for name in (group, unit, label) if name))
    groups = group_numbers(table, group)
    units = subdivide(groups, classes)
    if unit:
        units = subdivide(groups, group_numbers(table, unit))
        if (mixed := classes != classes[first_rows(units)][units]).any():
            raise InputError(f"row {table.index[mixed][0]}: its {label} differs within one {unit} of one {group}.")

    used, left_out = _features(table, keys, features, exclude)
    return Samples(
        values=feature_values(table, used),
        is_positive=classes == chosen,
        groups=groups,
        units=units,
        keys=table[keys],
        features=tuple(used),
        label=label,
        positive=names[chosen],
        negatives=tuple(names[:chosen] + names[chosen + 1 :]),
        group=group,
        unit=unit,
        left_out=left_out,
        unlabelled=int((~known).sum()),
    )


def _features(
    table: pd.DataFrame, keys: list[str], features: Sequence[str], exclude: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    excluded = {find_column(table, name): "excluded" for name in exclude}
    if features:
        named = dict.fromkeys(find_column(table, name) for name in features)
        if clash := [name for name in named if name in keys]:
            raise InputError(f"'{clash[0]}' labels or groups the rows, so it cannot be a feature.")
        used, left_out = [name for name in named if name not in excluded], excluded
    else:
        used, left_out = default_features(table, excluded | dict.fromkeys(keys, "key"))
    left_out = {name: why for name, why in left_out.items() if name not in keys}
    if not used:
        reasons = listed(f"{name} ({why})" for name, why in left_out.items()) or "nothing"
        raise InputError(f"no column is left to use as a feature. Left out: {reasons}. Name one with --feature.")
    return used, left_out


def feature_values(table: pd.DataFrame, features: Sequence[str]) -> FloatArray:
    """Return rows × features, in which a cell may be blank but not infinite."""
    values = numeric(table, features, allow_blank=True)
    if (infinite := np.isinf(values)).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(f"row {table.index[row]}, column '{features[column]}': the value is infinite.")
    return values


def group_numbers(table: pd.DataFrame, column: str | None) -> IntArray:
    if column is None:
        return np.arange(len(table))
    numbers = identities(table[column])
    if (numbers < 0).any():
        raise InputError(
            f"row {table.index[numbers < 0][0]}, column '{column}': the cell is empty, and rows group by it."
        )
    return numbers


def renumber(codes: IntArray) -> IntArray:
    """Number distinct codes 0, 1, 2, … in order of first appearance."""
    return pd.factorize(codes)[0]


def subdivide(groups: IntArray, parts: IntArray) -> IntArray:
    """Number the distinct pairs of a group and a part."""
    return renumber(groups * (parts.max() + 1) + parts)


def first_rows(codes: IntArray) -> IntArray:
    return np.unique(codes, return_index=True)[1]


def repeats(codes: IntArray) -> bool:
    """Tell whether codes numbered 0, 1, 2, … hold any number twice."""
    return bool(codes.max() + 1 < len(codes))
