"""Dealing whole groups into folds, and bounding the size of a table."""

import numpy as np

from emulator.core.arrays import BoolArray, IntArray

RARE = 200  # a sample keeps at least this many of a rare class, where there are so many


def deal_folds(is_positive: BoolArray, groups: IntArray, folds: int, rng: np.random.Generator) -> IntArray:
    """Return each row's fold. Groups stay whole, and those of each class spread evenly."""
    kinds = _kinds(is_positive, groups)
    fold = np.empty_like(kinds)
    fold[np.lexsort((rng.random(len(kinds)), kinds))] = np.arange(len(kinds)) % folds
    return fold[groups]


def sample_groups(is_positive: BoolArray, groups: IntArray, rows: int, rng: np.random.Generator) -> IntArray:
    """Choose whole groups with about this many rows between them, and return those rows."""
    kinds = _kinds(is_positive, groups)
    least = max(10, RARE * len(kinds) // len(groups))
    return np.flatnonzero(np.isin(groups, _stratified(kinds, rows / len(groups), least, rng)))


def sample_rows(is_positive: BoolArray, rows: int, rng: np.random.Generator) -> IntArray:
    """Choose about this many rows, with the classes in proportion."""
    return _stratified(is_positive.astype(np.intp), rows / len(is_positive), RARE, rng)


def _kinds(is_positive: BoolArray, groups: IntArray) -> IntArray:
    """Return 0 for a negative group, 1 for a mixed one and 2 for a positive one."""
    positives = np.bincount(groups, is_positive)
    return np.asarray((positives > 0).astype(np.intp) + (positives == np.bincount(groups)))


def _stratified(kinds: IntArray, share: float, least: int, rng: np.random.Generator) -> IntArray:
    if share >= 1:
        return np.arange(len(kinds))
    members = [np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]
    return np.sort(np.concatenate([rng.permutation(rows)[: max(least, round(share * len(rows)))] for rows in members]))
