"""Telling which rows of a long table belong to which spectrum."""

import numpy as np
import pandas as pd

from emulator.core.arrays import BoolArray, FloatArray, IntArray
from emulator.core.errors import InputError
from emulator.tables.labels import subdivide
from emulator.tables.names import hint

_FEWEST_POINTS = 3


def find_sweeps(others: pd.DataFrame, frequency_hz: FloatArray) -> tuple[IntArray, pd.DataFrame]:
    """Number each row's spectrum in order of appearance, and return the spectra's labels.

    `others` holds the columns that are not frequency or impedance. Some identify a spectrum, and some (a time, a
    temperature) change along it and are left out. Sweeps that nothing tells apart are numbered in a new column.
    """
    starts = _sweep_starts(frequency_hz, np.zeros(len(others), dtype=np.intp))
    stacked = len(others) >= (_FEWEST_POINTS + 1) * starts.sum()  # else shuffled, or sorted by frequency
    if stacked:  # a label may be written only on its sweep's first row
        sparse = others.columns[others[~starts].isna().all().to_numpy(dtype=bool)]
        others = others.copy()
        others[sparse] = others[sparse].groupby(starts.cumsum()).ffill()
    codes = {name: pd.factorize(column, use_na_sentinel=False)[0] for name, column in others.items()}
    point = pd.factorize(frequency_hz)[0]

    group = np.zeros(len(others), dtype=np.intp)
    named = {name for name in codes if hint(name) not in (None, "number")}
    numeric = set(others.select_dtypes("number"))
    for name in sorted(codes, key=lambda name: (name not in named, name in numeric, -_evenness(codes[name], point))):
        code, finer = codes[name], subdivide(group, codes[name])
        if subdivide(code, point).max() + 1 < 2 * (code.max() + 1):
            continue  # it counts the rows or the frequencies
        changes = np.flatnonzero(np.diff(code)) + 1
        if name in named:
            identifies = True
        elif stacked and starts.sum() > 1:
            identifies = 2 * int(starts[changes].sum()) >= len(changes)
        else:
            whole = np.bincount(finer).min() >= _FEWEST_POINTS and name not in numeric
            identifies = bool(whole or subdivide(finer, point).max() > subdivide(group, point).max())
        if not identifies:
            continue
        if stacked and (stray := _strays(finer, group, starts)).any():
            at = int(stray.argmax())
            raise InputError(
                f"row {others.index[at]}, column '{name}': {str(others[name].iloc[at])!r} differs from the rest "
                "of its sweep. Write the label alike in every row."
            )
        group = finer

    spectrum = _split_repeats(group, frequency_hz, bool(stacked), others.index)
    first = np.unique(spectrum, return_index=True)[1]
    labels = others.iloc[first][[name for name, code in codes.items() if (code == code[first][spectrum]).all()]]
    if len(first) > group.max() + 1:
        name = "sweep"
        while name in labels.columns:
            name += "_repeat"
        labels = labels.assign(**{name: pd.Series(first).groupby(group[first]).cumcount().to_numpy() + 1})
    return spectrum, labels


def label_changes(others: pd.DataFrame) -> BoolArray:
    """Mark the rows at which a column of labels takes a new value. One that changes at most rows is no label."""
    changes = np.zeros(len(others), bool)
    for _, column in others.items():
        if (own := np.diff(pd.factorize(column.ffill())[0], prepend=0) != 0).sum() * _FEWEST_POINTS < len(own):
            changes |= own
    return changes


def without_settings(others: pd.DataFrame, frequency_hz: FloatArray) -> pd.DataFrame:
    """Keep the columns that name a subject, or that change only from sweep to sweep, as a range or a bias need not."""
    starts, kept = _sweep_starts(frequency_hz, np.zeros(len(others), dtype=np.intp)), []
    for name, column in others.items():
        changes = np.flatnonzero(np.diff(pd.factorize(column)[0])) + 1
        is_word = column.dtype.kind not in "fiub"
        if (hint(name) in ("subject", "thing", "kind") and is_word) or (changes.size and starts[changes].all()):
            kept.append(name)
    return others[kept]


def _split_repeats(group: IntArray, frequency_hz: FloatArray, stacked: bool, rows: pd.Index) -> IntArray:
    """Split each group that goes over its band more than once."""
    order = np.argsort(group, kind="stable")
    if (starts := _sweep_starts(frequency_hz[order], group[order])).sum() == group.max() + 1:
        return group
    points = pd.DataFrame({"group": group[order], "log_f": np.log(frequency_hz[order]), "sweep": starts.cumsum()})
    points["repeat"] = points.duplicated(["group", "log_f"])
    extent = {"low": ("log_f", "min"), "high": ("log_f", "max")}
    sweeps = points.groupby("sweep").agg(group=("group", "first"), size=("log_f", "size"), **extent)
    by_group = sweeps.assign(span=sweeps.high - sweeps.low).groupby("group")
    orderly = (by_group["size"].min() >= _FEWEST_POINTS).to_numpy()
    overlapping = (by_group.span.sum() > 1.5 * (by_group.high.max() - by_group.low.min())).to_numpy()
    if (muddled := points["repeat"].to_numpy() & ~orderly[group[order]]).any():
        at = order[np.argmax(muddled)]
        raise InputError(
            f"row {rows[at]} repeats {frequency_hz[at]:g} Hz, and nothing tells which sweep it belongs to. "
            "Add a column that identifies each spectrum, or list each sweep whole and in order of frequency."
        )
    split = points.groupby("group")["repeat"].any().to_numpy() | (stacked & orderly & overlapping)
    sweep = np.empty_like(group)
    sweep[order] = points["sweep"]
    return subdivide(group, sweep * split[group])


def _sweep_starts(frequency_hz: FloatArray, group: IntArray) -> BoolArray:
    """Mark the rows at which the group changes, or the frequency stops going the way it went."""
    direction = np.r_[0, np.sign(np.diff(frequency_hz)) * (np.diff(group) == 0)]
    starts: BoolArray = direction == 0
    for row in np.flatnonzero(np.diff(direction)) + 1:
        starts[row] |= not starts[row - 1]  # a sweep's second row is free to set its direction
    return starts


def _evenness(code: IntArray, point: IntArray) -> float:
    """Return 1 if the rows of each of a column's values make whole sweeps, and less the more ragged they are."""
    pair = subdivide(code, point)
    repeats = pd.Series(np.bincount(pair)).groupby(code[np.unique(pair, return_index=True)[1]])
    return float(len(code) / (repeats.max().sum() * repeats.size().max()))


def _strays(finer: IntArray, group: IntArray, starts: BoolArray) -> BoolArray:
    """Mark the rows that a finer grouping cuts off from their sweep, in a piece too small to be a spectrum."""
    sweep = subdivide(group, starts.cumsum())
    piece = np.bincount(finer)[finer]
    return np.asarray((piece < _FEWEST_POINTS) & (piece < np.bincount(sweep)[sweep]))
