"""Dealing whole groups into folds, and bounding the size of a table."""

import numpy as np

from emulator.core.arrays import IntArray

RARE = 200  # a sample keeps at least this many of a rare class, where there are so many


def deal_folds(classes: IntArray, groups: IntArray, folds: int, rng: np.random.Generator) -> IntArray:
    """Return each row's fold. Groups stay whole, and those of each class spread evenly."""
    kinds = _kinds(classes, groups)
    fold = np.empty_like(kinds)
    fold[np.lexsort((rng.random(len(kinds)), kinds))] = np.arange(len(kinds)) % folds
    return fold[groups]


def sample_groups(classes: IntArray, groups: IntArray, rows: int, rng: np.random.Generator) -> IntArray:
    """Choose whole groups with about this many rows between them, and return those rows."""
    kinds = _kinds(classes, groups)
    least = max(10, RARE * len(kinds) // len(groups))
    return np.flatnonzero(np.isin(groups, _stratified(kinds, rows / len(groups), least, rng)))


def sample_rows(classes: IntArray, rows: int, rng: np.random.Generator) -> IntArray:
    """Choose about this many rows, with the classes in proportion."""
    return _stratified(classes.astype(np.intp), rows / len(classes), RARE, rng)


def _kinds(classes: IntArray, groups: IntArray) -> IntArray:
    """Return twice each group's lowest class, and one more if it holds another."""
    lowest, highest = np.full(groups.max() + 1, classes.max(), np.intp), np.zeros(groups.max() + 1, np.intp)
    np.minimum.at(lowest, groups, classes.astype(np.intp))
    np.maximum.at(highest, groups, classes.astype(np.intp))
    return np.asarray(2 * lowest + (highest > lowest))


def _stratified(kinds: IntArray, share: float, least: int, rng: np.random.Generator) -> IntArray:
    if share >= 1:
        return np.arange(len(kinds))
    members = [np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]
    return np.sort(np.concatenate([rng.permutation(rows)[: max(least, round(share * len(rows)))] for rows in members]))
