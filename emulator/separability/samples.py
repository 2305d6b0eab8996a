"""A labelled table as arrays: features, classes, and which rows belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.arrays import BoolArray, FloatArray, IntArray, Names, as_list
from emulator.core.errors import InputError, listed
from emulator.separability.categories import feature_names, feature_values, is_clinical, levels_of
from emulator.separability.features import measurable, refuse_sweeps
from emulator.separability.labels import choose_positive
from emulator.spectra.instrument import COLUMN, Instrument, instrument_of
from emulator.tables import turned
from emulator.tables.columns import find_column, numeric_columns, respell
from emulator.tables.copies import copy_numbers
from emulator.tables.labels import first_rows, identities, is_written_once, key, levels, renumber, repeats, subdivide
from emulator.tables.names import hint
from emulator.tables.nuclei import length_unit, nuclear_features
from emulator.tables.roles import Group, Role, column_roles
from emulator.tables.stems import stem_columns


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """The labelled rows of a table, and what was decided about its columns."""

    values: FloatArray  # rows × features, with NaN for a blank
    classes: IntArray  # places in `names`
    groups: IntArray  # numbered from 0; without a group column, a row and its copies
    units: IntArray  # what one vote is for, such as a gland; it lies within a group and a class
    keys: pd.DataFrame  # the group, unit and label columns, under the table's own index
    features: tuple[str, ...]
    columns: tuple[str, ...]  # that the features come from
    categories: dict[str, list[str]]  # the levels of those that are no numbers
    label: str
    names: tuple[str, ...]  # of the classes. Of two, the second is positive
    negatives: tuple[str, ...]  # the labels that the first of two stands for
    group: str | None
    unit: str | None
    likely_unit: str | None  # a column that parts the groups as their classes do, and so can where those are unknown
    left_out: dict[str, str]  # column → why it is not a feature
    instrument: Instrument | None
    length_unit: str | None  # of nuclei
    identifiers: pd.DataFrame  # the group, and any other column that may name a patient
    hidden: pd.DataFrame  # a virtual patient's true inputs, by which the same one is known again
    notes: tuple[str, ...]  # on rows that were left out or joined

    @property
    def is_positive(self) -> BoolArray:
        return np.asarray(self.classes == 1)

    @property
    def positive(self) -> str:
        return self.names[1]

    @property
    def negative(self) -> str:
        return self.names[0]

    def against_rest(self, k: int) -> Self:
        names, others = (f"not {self.names[k]}", self.names[k]), self.names[:k] + self.names[k + 1 :]
        return replace(self, classes=1 * (self.classes == k), names=names, negatives=others)

    @property
    def grouped(self) -> bool:
        """Whether any group has more than one row."""
        return repeats(self.groups)

    @property
    def divided(self) -> bool:
        """Whether any group has more than one unit."""
        return self.group is not None and bool(self.units.max() > self.groups.max())

    @property
    def divided_by_label(self) -> bool:
        """Whether nothing but the label tells a group's units apart."""
        return self.divided and not (self.unit or self.likely_unit)

    def take(self, rows: IntArray) -> Self:
        return replace(
            self,
            values=self.values[rows],
            classes=self.classes[rows],
            groups=renumber(self.groups[rows]),
            units=renumber(self.units[rows]),
            keys=self.keys.iloc[rows],
            identifiers=self.identifiers.iloc[rows],
            hidden=self.hidden.iloc[rows],
        )

    def describe(self) -> list[str]:
        """Say which classes, groups and features are used, and what was left out."""
        counts = np.bincount(self.classes)
        if len(counts) > 2:
            each = (f"{name} ({count:,} rows)" for name, count in zip(self.names, counts, strict=True))
            lines = [f"Classes, each against the rest: {listed(each, most=limits.CLASSES)}."]
        else:
            lines = [
                f"Positive: {self.positive} ({counts[1]:,} rows). Negative: {listed(self.negatives)} "
                f"({counts[0]:,} rows)."
            ]
        lines.append(f"Features ({len(self.features):,}): {listed(self.features, most=12)}.")
        if self.grouped and self.group:
            lines.append(f"Grouped by {self.group}: {self.groups.max() + 1:,} groups.")
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, why in self.left_out.items() if why == reason]
            lines.append(f"Left out ({reason}): {listed(names, most=20)}.")
        blanks = zip(self.features, np.isnan(self.values).sum(axis=0), strict=True)
        if gaps := [f"{name} ({count:,})" for name, count in blanks if count]:
            lines.append(f"Blank cells, which `roc` leaves out and `classify` fills with the mean: {listed(gaps)}.")
        return [*lines, *self.notes]


def labelled(
    table: pd.DataFrame,
    *,
    label: str,
    positive: object | None = None,
    features: Names = (),
    exclude: Names = (),
    group: Group = None,
    unit: str | None = None,
    join_copies: bool = True,
    categorical: Names = (),
    clinical: bool = False,
) -> Samples:
    """Check a table and turn it into arrays. `group=None` looks for a group column, and `False` uses none.

    Text is a feature if it is named, or with `clinical` if it is the like of sex. `categorical` adds any column, as
    levels.
    """
    table = a_sample_a_row(table, label)
    label = find_column(table, label)
    features, exclude, categorical = (
        [find_column(table, name) for name in as_list(names)] for names in (features, exclude, categorical)
    )
    group, unit = group and find_column(table, group), unit and find_column(table, unit)
    refuse_sweeps(table, features)
    if group == label:
        raise InputError(f"'{label}' is the label, so it cannot be the group. Name the column of patients.")
    if clash := [name for name in features + categorical if name in (label, group, unit)]:
        raise InputError(f"'{clash[0]}' labels or groups the rows, so it cannot be a feature.")
    classes, names = levels(table[label])
    choose_positive(label, names, np.bincount(classes[classes >= 0]), positive)
    table, notes = _having(table, label, classes >= 0)

    instrument = instrument_of(table)
    nuclear = nuclear_features(table.columns)
    visible = nuclear or measurable(table, instrument)
    if features and group is not None:
        roles = dict.fromkeys(features, Role.MEASUREMENT) | ({group: Role.GROUP} if group else {})
    else:
        stems = stem_columns(table, but=label) if group is None else {}
        table = table.assign(**stems)
        roles = column_roles(table, label, group, measured=[*(features or visible or ()), *categorical])
        roles = {name: role for name, role in roles.items() if name not in stems or role is Role.GROUP}
    asked, group = group, next((name for name, role in roles.items() if role in (Role.GROUP, Role.SHARED)), None)
    if nuclear and not group and asked is None:  # however few the images, their nuclei are not independent
        folders = table.groupby(label)["folder"].nunique().min() if "folder" in table and label != "folder" else 0
        group = "folder" if folders > 2 else find_column(table, "image")  # several in each class may be patients
    if unit and not group:
        raise InputError("--unit divides a group, so it needs --group.")
    if group:
        table, said = with_known_group(table, group)
        notes += said
    classes, names = (classes, names) if len(table) == len(classes) else levels(table[label])
    chosen = choose_positive(label, names, np.bincount(classes), positive)

    keys = list(dict.fromkeys(name for name in (group, unit, label) if name))
    groups = group_numbers(table, group)
    units = subdivide(groups, classes) if group else groups
    if unit:
        units = subdivide(groups, group_numbers(table, unit))
        if (mixed := classes != classes[first_rows(units)][units]).any():
            raise InputError(f"row {table.index[mixed][0]}: its {label} differs within one {unit} of one {group}.")

    candidates = {name: role for name, role in roles.items() if name not in (*keys, COLUMN) or role is Role.SHARED}
    if clinical and visible is None and not features:
        categorical += [name for name, role in candidates.items() if role is Role.TEXT and is_clinical(name)]
    candidates |= dict.fromkeys(categorical, Role.MEASUREMENT)
    used, left_out = _features(
        candidates, features and features + categorical, exclude, visible and {*visible, *categorical}
    )
    if nuclear:
        left_out = {name: why.replace("by a probe", "from the image") for name, why in left_out.items()}
    named = [
        name for name in features if name in used and table[name].dtype.kind not in "fiub" and table[name].notna().any()
    ]
    categorical += sorted(set(named) - set(numeric_columns(table[named])))
    categories = {name: levels_of(table[name]) for name in used if name in categorical}
    values = feature_values(table, used, categories)
    numbers = [name for name, role in roles.items() if role is Role.MEASUREMENT and table[name].dtype.kind == "f"]
    hidden = table[[name for name in numbers if visible and not nuclear and name not in visible]]
    if join_copies and (copies := _copies(values, table, [name for name in numbers if name not in used])) is not None:
        groups, before = _joined(groups, copies), groups.max()
        if groups.max() < before:
            notes.append(f"Rows that copy another, and are grouped with it: {len(copies) - copies.max() - 1:,}.")
    others = () if chosen is None else tuple(names[:chosen] + names[chosen + 1 :])
    return Samples(
        values=values,
        classes=classes if chosen is None else 1 * (classes == chosen),
        groups=groups,
        units=units,
        keys=table[keys],
        features=tuple(feature_names(used, categories)),
        columns=tuple(used),
        categories=categories,
        label=label,
        names=tuple(names)
        if chosen is None
        else (others[0] if len(others) == 1 else f"not {names[chosen]}", names[chosen]),
        negatives=others,
        group=group,
        unit=unit,
        likely_unit=_likely_unit(table, [name for name in left_out if name not in keys], group, units),
        left_out=left_out,
        instrument=instrument,
        length_unit=length_unit(table) if nuclear else None,
        identifiers=table[[name for name, role in roles.items() if _may_name(table[name], role)]],
        hidden=hidden,
        notes=tuple(notes),
    )


def a_sample_a_row(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return a table with any telling index as columns, and turned if `name` heads a row and not a column."""
    if any(table.index.names) or table.index.nlevels > 1 or not table.index.is_unique:
        names = [str(each or f"index_{k + 1}") for k, each in enumerate(table.index.names)]
        table = table.assign(**{n: table.index.get_level_values(k) for k, n in enumerate(names) if n not in table})
    table = table.rename(columns=str)
    if table.size and name not in respell(table.iloc[:0], [name]):
        heads = table.iloc[: limits.TABLE_COLUMNS, 0]
        if key(name) in map(key, heads):
            return turned(table)
    return table


def with_known_group(table: pd.DataFrame, group: str) -> tuple[pd.DataFrame, list[str]]:
    """Leave out rows whose group is blank: each may be the twin of any other."""
    if table[group].hasnans and is_written_once(table[group]):
        return table.assign(**{group: table[group].ffill()}), [f"A blank {group} is taken to be the one above it."]
    if table[group].dtype.kind in "iu" and not table[group].hasnans:
        return table, []
    codes = identities(table[group])
    if codes.max() < 0 or not repeats(codes[codes >= 0]):
        return table, []
    if 2 * np.count_nonzero(codes < 0) > len(codes):
        raise InputError(f"rows that share a '{group}' belong together, but most have none. Fill it in.")
    return _having(table, group, codes >= 0)


def _having(table: pd.DataFrame, column: str, known: BoolArray) -> tuple[pd.DataFrame, list[str]]:
    if known.all():
        return table, []
    return table[known], [
        f"Rows left out for having no {column}: {(~known).sum():,} ({listed(table.index[~known], 4)})."
    ]


def _may_name(column: pd.Series, role: Role) -> bool:
    named = role is Role.TEXT or (role is Role.IDENTIFIER and hint(column.name) in ("subject", "thing", "number"))
    return role is Role.GROUP or (named and column.head(1000).nunique() > min(len(column), 1000) / 2)


def _features(
    roles: dict[str, Role], named: Sequence[str], excluded: Sequence[str], visible: set[str] | None
) -> tuple[list[str], dict[str, str]]:
    """Return the features, and the reason for leaving out each other column."""
    left_out = dict.fromkeys(excluded, "excluded")
    for name, role in () if named else roles.items():
        if visible is not None and name not in visible:
            left_out.setdefault(name, "not measured by a probe")
        elif role not in (Role.MEASUREMENT, Role.SHARED):
            left_out.setdefault(name, role.value)
    if used := [name for name in dict.fromkeys(named or roles) if name not in left_out]:
        return used, left_out
    reasons = listed(f"{name} ({why})" for name, why in left_out.items()) or "nothing"
    raise InputError(f"no column is left to use as a feature. Left out: {reasons}. Name one with --feature.")


def _copies(values: FloatArray, table: pd.DataFrame, others: list[str]) -> IntArray | None:
    """Find copies by the features or, where those are too coarse to show them, by all the measurements."""
    copies = copy_numbers(values)
    if copies is None and others and not pd.Index(values[:50_000, 0]).is_unique:
        return copy_numbers(np.hstack([values, table[others].to_numpy(float, na_value=np.nan)]))
    return copies


def _joined(groups: IntArray, copies: IntArray) -> IntArray:
    """Merge the groups that hold copies of one row."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(groups)), (groups, groups[first_rows(copies)][copies])), (len(groups),) * 2)
    return renumber(csgraph.connected_components(links, directed=False)[1].astype(np.intp)[groups])


def _likely_unit(table: pd.DataFrame, spare: list[str], group: str | None, units: IntArray) -> str | None:
    if group is None or not spare:
        return None
    head, units = table.head(5000), renumber(units[:5000])
    if (groups := group_numbers(head, group)).max() == units.max():
        return None
    return next((name for name in spare[:50] if (subdivide(groups, group_numbers(head, name)) == units).all()), None)


def group_numbers(table: pd.DataFrame, column: str | None) -> IntArray:
    """Number the values of a column, and each blank on its own."""
    alone = np.arange(len(table))
    if column is None:
        return alone
    codes = identities(table[column])
    return codes if codes.min() >= 0 else renumber(np.where(codes < 0, -1 - alone, codes))
