"""What each column of a table is: a label, a group, an identifier or a measurement."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.tables.columns import numeric_columns
from emulator.tables.copies import copy_numbers
from emulator.tables.labels import first_rows, identities, is_written_once, levels, renumber, subdivide
from emulator.tables.likeness import MANY, Distances, Likeness, Verdict
from emulator.tables.names import hint

Group = str | Literal[False] | None

_SAMPLE = 50_000  # rows that are looked at
_PROFILE = 32  # measurements by which rows are compared
_ALPHA = 1e-3  # the chance of a false finding in a whole table
_NEIGHBOURS = 20  # pairs one apart. A measurement then has about half as many ties, and none once in e¹⁰.


class Role(StrEnum):
    LABEL = "restates the label"
    GROUP = "groups the rows"
    SHARED = "a measurement that groups the rows"
    IDENTIFIER = "row number or identifier"
    MEASUREMENT = "measurement"
    TEXT = "not numbers"
    BLANK = "blank"


def column_roles(
    table: pd.DataFrame, label: str | None = None, group: Group = None, measured: Collection[str] = ()
) -> dict[str, Role]:
    """Say what each column is, from its name and its values. At most one is the group.

    Without a `label` no rows are grouped. With one, `group` names that column, `None` looks for it and refuses if it
    cannot tell, and `False` wants none. The columns in `measured` are known to be measurements.
    """
    numbers = {*numeric_columns(table), *(str(name) for name, kind in table.dtypes.items() if kind.kind == "b")}
    roles = {str(name): _on_its_own(column, name in numbers) for name, column in table.items()}
    roles |= dict.fromkeys(measured, Role.MEASUREMENT)
    if label is None:
        return roles
    roles[label] = Role.LABEL
    rows = _Rows.of(table, label, roles)
    unsettled = [name for name in rows.columns if name not in measured]
    restating = [name for name in unsettled if roles[name] is Role.MEASUREMENT and rows.restates_label(name)]
    if len(restating) < list(roles.values()).count(Role.MEASUREMENT):
        roles |= dict.fromkeys(restating, Role.LABEL)

    copies = rows.distinct()
    candidates = unsettled if copies.max() + 1 == len(copies) else rows.without_copied(unsettled, copies)
    named = group or next((name for name in unsettled if hint(name) == "subject"), None)
    if group or (named and rows.repeats(named)):
        found = [str(named)]
    else:
        found = _groups(rows, candidates, insist=group is None and named is None) or ([named] if named else [])
    shared = [name for name in found if name != named and rows.is_one_of_several(name)]
    roles |= {name: Role.IDENTIFIER for name in found if name not in shared}
    if found and group is not False:
        roles[found[-1]] = Role.SHARED if found[-1] in shared else Role.GROUP
    within = [rows.codes(name) for name in found if name in rows.columns] or [copies]
    for name in (name for name in unsettled if roles[name] is Role.MEASUREMENT):
        if any(_numbers_things(rows.columns[name], each, hint(name) == "number") for each in within):
            roles[name] = Role.IDENTIFIER
    return roles


def _on_its_own(column: pd.Series, is_numeric: bool) -> Role:
    if not (is_numeric or column.notna().any()):
        return Role.BLANK
    named = hint(column.name) in ("subject", "thing", "counter")
    if not is_numeric or column.dtype.kind not in "fiub":
        return Role.IDENTIFIER if named else Role.MEASUREMENT if is_numeric else Role.TEXT
    head = column.to_numpy(float, na_value=np.nan)[:_SAMPLE]
    if column.dtype.kind == "b" or not _is_whole(head):
        return Role.MEASUREMENT
    counts_rows = len(head) > 3 and head[0] in (0, 1) and bool((np.diff(pd.unique(head)) == 1).all())
    counts_rows = counts_rows and len(pd.unique(head)) > max(3, 0.9 * len(head))  # a few rows may be there twice
    return Role.IDENTIFIER if named or counts_rows else Role.MEASUREMENT


def _is_whole(values: FloatArray) -> bool:
    return not np.any(np.floor(values) < values)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Rows:
    """A sample of a table's rows, or of its groups, as numbers. Text is numbered, and a blank is NaN."""

    columns: dict[str, FloatArray]
    measurements: frozenset[str]  # the columns whose values have an order
    filled: frozenset[str]  # those that were written once for several rows
    classes: FloatArray  # rows × classes: 1 for the row's own, or a group's shares
    profile: pd.DataFrame  # the ranks of some measurements, less the mean of the row's class

    @classmethod
    def of(cls, table: pd.DataFrame, label: str, roles: dict[str, Role]) -> _Rows:
        names = [name for name, role in roles.items() if role not in (Role.LABEL, Role.BLANK)]
        filled = [name for name in names if table[name].hasnans and is_written_once(table[name])]
        table = table.assign(**{name: table[name].ffill() for name in filled}) if filled else table
        if len(table) > _SAMPLE:
            table = table.take(np.sort(np.random.default_rng(0).choice(len(table), _SAMPLE, replace=False)))
        measurements, columns = [name for name in names if roles[name] is Role.MEASUREMENT], {}
        for name in names:
            if roles[name] is Role.MEASUREMENT:
                columns[name] = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
            else:
                columns[name] = np.where((codes := identities(table[name])) < 0, np.nan, codes)
        codes = np.minimum(levels(table[label])[0], MANY)
        shown = [name for name in measurements if name not in filled]
        ranks = pd.DataFrame({name: columns[name] for name in shown[:: 1 + len(shown) // _PROFILE]}, range(len(table)))
        ranks = ranks.rank(pct=True)
        return cls(
            columns=columns,
            measurements=frozenset(measurements),
            filled=frozenset(filled),
            classes=1.0 * (codes[:, None] == np.unique(codes)),
            profile=(ranks - ranks.groupby(codes).transform("mean")).fillna(0),
        )

    def codes(self, name: str) -> IntArray:
        """Number a column's values, and each blank on its own."""
        codes = pd.factorize(self.columns[name])[0]
        return renumber(np.where(codes < 0, -1 - np.arange(len(codes)), codes))

    def distinct(self) -> IntArray:
        """Number the rows, and copies alike."""
        values = [self.columns[name] for name in self.profile.columns]
        copies = copy_numbers(np.transpose(values)) if values else None
        return np.arange(len(self.classes)) if copies is None else copies

    def without_copied(self, names: list[str], copies: IntArray) -> list[str]:
        """Drop the measurements that repeat mostly because whole rows do, but for a lone column of serial numbers."""
        once = first_rows(copies)
        spared = {name: pd.Series(self.columns[name][once]).dropna().duplicated().sum() for name in names}
        copied = [name for name in names if name in self.measurements and spared[name] < 2 * (len(copies) - len(once))]
        whole = [name for name in copied if _is_whole(self.columns[name]) and not spared[name]]
        return [name for name in names if name not in copied or [name] == whole]

    def is_one_of_several(self, name: str) -> bool:
        """Tell whether a measurement parts the rows just as others do, and so is no more an identifier than they."""
        codes, whole = self.codes(name), _is_whole(self.columns[name])
        others = [other for other in self.measurements - {name} if _is_whole(self.columns[other]) == whole]
        return name in self.measurements and any(np.mean(self.codes(other) == codes) > 0.9 for other in others)

    def pairs(self, names: list[str]) -> _Rows:
        """Return the pairs of columns that might name a patient together, such as a cage and an ear tag."""
        sizes = {name: len(pd.unique(self.columns[name])) for name in names[:50] if _is_whole(self.columns[name])}
        few = [name for name, size in sizes.items() if 1 < size <= len(self.classes) / 4 and hint(name) != "kind"][:8]
        columns = {
            f"{a}' and '{b}": subdivide(self.codes(a), self.codes(b)).astype(float)
            for a, b in combinations(few, 2)
            if not {a, b} <= self.measurements
        }
        return replace(self, columns=columns, profile=self.profile.drop(columns=few, errors="ignore"))

    def repeats(self, name: str) -> bool:
        return not pd.Index(self.columns[name]).dropna().is_unique

    def restates_label(self, name: str) -> bool:
        """Tell whether each class has one value, in more rows than would do so by chance."""
        known = ~np.isnan(values := self.columns[name])
        distinct = len(pd.unique(values[:200][known[:200]]))
        if known.sum() < 2 * MANY or distinct > self.classes.shape[1] or np.ptp(values[known]) == 0:
            return False
        return all(np.ptp(own) == 0 for each in self.classes.T if (own := values[known & (each > 0)]).size)

    def by_group(self, name: str) -> _Rows:
        """Return a row for each value of a column, with the other columns that hardly ever vary within one."""
        groups = self.codes(name)
        columns = pd.DataFrame(self.columns).drop(columns=name)
        firsts = columns.groupby(groups).first()
        strays = ((columns.to_numpy() != firsts.to_numpy()[groups]) & columns.notna()).mean()
        return _Rows(
            columns={str(other): firsts[other].to_numpy() for other in strays.index[strays < 0.05]},
            measurements=self.measurements,
            filled=self.filled,
            classes=pd.DataFrame(self.classes).groupby(groups).mean().to_numpy(),
            profile=self.profile.groupby(groups).mean(),
        )

    def judge(self, name: str, alpha: float) -> tuple[Verdict, Likeness | None]:
        values = self.columns[name]
        known = np.flatnonzero(~np.isnan(values))
        order = known[values[known].argsort()]
        sizes = np.diff(np.flatnonzero(np.r_[True, values[order][1:] != values[order][:-1], True]))
        measurement, repeated = name in self.measurements, np.count_nonzero(sizes > 1)
        if len(sizes) < 3 or repeated < (4 if measurement else 1) or not self.classes[order].std(axis=0).any():
            return None, None
        classes, others = self.classes[order], self.profile.to_numpy()[order][:, self.profile.columns != name]
        others = others[:, others.std(axis=0) > 1e-9]
        unrelated = Distances(np.ones(repeated), np.ones(repeated), sizes[sizes > 1] - 1, len(sizes))
        likeness = Likeness(
            classes=Distances.of(classes / np.sqrt(classes.var(axis=0, ddof=1).sum()), sizes),
            measurements=Distances.of(others / others.std(axis=0, ddof=1) / np.sqrt(others.shape[1]), sizes)
            if others.size
            else unrelated,
            class_count=classes.shape[1],
            chance=float(1 - np.square(classes.mean(axis=0)).sum()),
            alpha=alpha,
        )
        if name in self.filled and hint(name) != "thing" and not likeness.measurements.is_alike(0.3, alpha):
            return None, None  # in a table that is sorted by class, any sparse column would seem to keep to one
        if measurement:
            return likeness.of_numbers(values[known], hint(name)), likeness
        return likeness.of_names(hint(name), complete=len(known) == len(values)), likeness


def _groups(rows: _Rows, candidates: list[str], insist: bool, finest: bool = True) -> list[str]:
    """Return the columns that group the rows, each coarser than the last: a slide, say, and then its patient.

    The coarser ones are judged on a row for each group, where a patient's age is an ordinary measurement again.
    """
    merits, doubtful = {}, []
    for name in (name for name in candidates if name in rows.columns):
        verdict, likeness = rows.judge(name, _ALPHA / len(candidates))
        if verdict == "group" and likeness and (finest or likeness.classes.within < 0.25):
            is_name = name not in rows.measurements
            merits[name] = (likeness.is_pure, is_name, likeness.strength, _is_whole(rows.columns[name]))
        elif verdict == "doubtful":
            doubtful.append(name)
    if merits:
        best = max(merits, key=merits.__getitem__)
        return [best, *_groups(rows.by_group(best), candidates, insist=False, finest=False)]
    pairs = rows.pairs(candidates) if insist and not doubtful else replace(rows, columns={})
    for name in pairs.columns:
        likeness = pairs.judge(name, _ALPHA / len(pairs.columns))[1]
        if likeness and likeness.names_patients:
            raise InputError(
                f"rows that share both '{name}' are so alike that they may be one patient's. If so, join the two in "
                "one column and name it with --group. If not, add --no-group."
            )
    if doubtful and insist:
        raise InputError(
            f"rows that share a value of '{doubtful[0]}' are so alike that it may stand for a patient, and they would "
            f"then give each other away. If so, add --group '{doubtful[0]}'. If it is a measurement or a category, add "
            "--no-group."
        )
    return []


def _numbers_things(values: FloatArray, groups: IntArray, so_named: bool) -> bool:
    """Tell whether whole numbers count something: the groups or their parts, or the rows within each group.

    A counter never gives two things one number, however close it runs. A measurement would.
    """
    known = np.isfinite(values)
    values, groups = values[known], groups[known]
    if len(values) < MANY or not _is_whole(values):
        return False
    once = np.sort(first_rows(subdivide(groups, pd.factorize(values)[0])))
    steps, distinct = np.diff(values[once]), len(np.unique(values)) == len(once)
    if len(once) > _NEIGHBOURS and distinct and (so_named or (steps > 0).all() or (steps < 0).all()):
        return True
    order = np.lexsort((values, groups))
    for gaps in (np.diff(np.sort(values[once])), np.diff(values[order])[np.diff(groups[order]) == 0]):
        neighbours = np.count_nonzero(gaps == 1)
        if neighbours >= (MANY + 3 if neighbours == len(gaps) else _NEIGHBOURS) + 50 * np.count_nonzero(gaps == 0):
            return True
    return False
