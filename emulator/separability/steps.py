"""A fitted classifier as plain arrays and the few operations on them.

This is what is saved, and what calls new rows. So a saved classifier needs no pickle, and gives the same calls under
any later scikit-learn. Saved files rest on these operations: to change one, add another.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field
from scipy.special import softmax

from emulator.core.arrays import FloatArray
from emulator.core.documents import Array
from emulator.core.schema import Record
from emulator.core.threads import by_blocks

_LINEAR_TO = 0.02  # from 0 and from 1, where a linear output begins to level off


class Step(Record):
    kind: str
    arrays: dict[str, Array] = Field(default_factory=dict)
    members: list[list[Step]] = Field(default_factory=list)


def step(kind: str, **arrays: Any) -> Step:
    return Step(kind=kind, arrays=arrays)


def run(steps: Sequence[Step], values: FloatArray) -> FloatArray:
    for each in steps:
        if each.members:
            found = np.array([run(member, values) for member in each.members])
            votes = np.eye(found.shape[2])[found.argmax(axis=2)].sum(axis=0)
            values = (votes + found.mean(axis=0)) / (len(found) + 1) if each.kind == "vote" else found.mean(axis=0)
        else:
            values = _OPERATIONS[each.kind](values, **each.arrays)
    return values


def holds_rows(steps: Sequence[Step]) -> bool:
    """Tell whether they hold any training rows as they are, apart from scaling."""
    return any(each.kind == "neighbours" or any(map(holds_rows, each.members)) for each in steps) or any(
        (first.kind, second.kind) == ("kernels", "softmax") for first, second in pairwise(steps)
    )


def of(fitted: Any) -> list[Step]:
    """Return the steps of a fitted pipeline, or of any part of one."""
    if hasattr(fitted, "named_steps"):
        return [each for _, part in fitted.steps for each in of(part)]
    match type(fitted).__name__:
        case "SimpleImputer":
            return [step("fill", means=np.nan_to_num(fitted.statistics_))]
        case "StandardScaler":
            return [step("scale", centre=fitted.mean_, spread=fitted.scale_)]
        case "LogisticRegression":
            return logistic(fitted.coef_.T, fitted.intercept_)
        case "KNeighborsClassifier":
            return [step("neighbours", rows=fitted._fit_X, classes=fitted._y, count=fitted.n_neighbors)]
        case "QuadraticDiscriminantAnalysis":
            whiteners = [axes / np.sqrt(sizes) for axes, sizes in zip(fitted.rotations_, fitted.scalings_, strict=True)]
            heights = np.log(fitted.priors_) - np.log(fitted.scalings_).sum(axis=1) / 2
            return [step("quadrics", means=fitted.means_, whiteners=whiteners, heights=heights), step("softmax")]
        case "DecisionTreeClassifier":
            return [trees([fitted.tree_], fitted.tree_.value[:, 0])]
    return list(fitted.steps_)  # one of this package's own


def trees(grown: Sequence[Any], shares: FloatArray) -> Step:
    """Join scikit-learn's trees, given the classes' shares at all their nodes."""
    sizes = np.array([tree.node_count for tree in grown])
    roots = sizes.cumsum() - sizes
    names = "feature", "threshold", "children_left", "children_right"
    nodes = np.column_stack([*(np.concatenate([getattr(tree, name) for tree in grown]) for name in names), shares])
    nodes[:, 2:4] += roots.repeat(sizes)[:, None]
    return step("trees", roots=roots, nodes=nodes)


def logistic(weights: FloatArray, offsets: FloatArray) -> list[Step]:
    if len(offsets) == 1:  # of two classes, the first has the score 0
        weights, offsets = np.c_[0 * weights, weights], np.r_[0, offsets]
    return [step("affine", weights=weights, offsets=offsets), step("softmax")]


def _log(values: FloatArray, sign: FloatArray, floor: FloatArray) -> FloatArray:
    magnitudes = values * sign
    return np.log(np.where(magnitudes <= 0, floor, magnitudes), out=values.copy(), where=sign != 0)


def _detected(values: FloatArray, sign: FloatArray, kept: FloatArray) -> FloatArray:
    magnitudes = (values * sign)[:, kept.astype(int)]
    return np.where(magnitudes > 0, magnitudes, np.nan)


def gaussians(centres: FloatArray, gamma: float | FloatArray, kind: DTypeLike) -> Callable[[FloatArray], NDArray[Any]]:
    """Return the function exp(−γ |row − centre|²), rows × centres. In single precision it is five times as fast."""
    right = (gamma * np.vstack([2 * centres.T, -np.vecdot(centres, centres), -np.ones(len(centres))])).astype(kind)

    def at(rows: FloatArray) -> NDArray[Any]:
        exponents = np.column_stack([rows, np.ones(len(rows)), np.vecdot(rows, rows)]).astype(kind) @ right
        return np.asarray(np.exp(exponents.clip(-80, 0, out=exponents), out=exponents))

    return at


def _kernels(
    values: FloatArray, centres: FloatArray, gamma: FloatArray, weights: FloatArray, offsets: FloatArray
) -> FloatArray:
    """The sum has the precision of the values."""
    at, heights = gaussians(centres, gamma, values.dtype), weights.astype(values.dtype)
    return by_blocks(lambda rows: at(rows) @ heights + offsets, values, 256)


def _bound(outputs: FloatArray) -> FloatArray:
    """Make probabilities of linear outputs. Past the limits they level off, and do not stop, so that no ranks tie."""
    below, above = _LINEAR_TO - outputs, outputs - (1 - _LINEAR_TO)
    tails = _LINEAR_TO**2 / (_LINEAR_TO + np.maximum(below, above).clip(0))
    bounded = np.where(below > 0, tails, np.where(above > 0, 1 - tails, outputs))
    return np.asarray(bounded / bounded.sum(axis=1, keepdims=True))


def _neighbours(values: FloatArray, rows: FloatArray, classes: FloatArray, count: FloatArray) -> FloatArray:
    from sklearn.neighbors import KNeighborsClassifier

    return np.asarray(KNeighborsClassifier(int(count)).fit(rows, classes.astype(int)).predict_proba(values))


def _quadrics(values: FloatArray, means: FloatArray, whiteners: FloatArray, heights: FloatArray) -> FloatArray:
    squares = [
        np.square((values - mean) @ whitener).sum(axis=1) for mean, whitener in zip(means, whiteners, strict=True)
    ]
    return np.asarray(heights - np.transpose(squares) / 2)


def _trees(values: FloatArray, roots: FloatArray, nodes: FloatArray) -> FloatArray:
    """A node is its feature (negative for a leaf), its threshold, its two children, and its classes' shares."""
    feature, children = nodes[:, 0].astype(int), nodes[:, 2:4].astype(int)

    def block(rows: FloatArray) -> FloatArray:
        rows = rows.clip(-3e38, 3e38).astype(np.float32).astype(float)  # as the thresholds were found on
        at = np.tile(roots.astype(int), len(rows))
        moving = np.flatnonzero(feature[at] >= 0)
        for _ in range(len(nodes)):
            if not len(moving):
                break
            here = at[moving]
            at[moving] = children[here, 1 * (rows[moving // len(roots), feature[here]] > nodes[here, 1])]
            moving = moving[feature[at[moving]] >= 0]
        return np.asarray(nodes[at, 4:].reshape(len(rows), len(roots), -1).mean(axis=1))

    return by_blocks(block, values, 512)


_OPERATIONS: dict[str, Callable[..., FloatArray]] = {
    "log": _log,
    "detected": _detected,
    "fill": lambda values, means: np.asarray(np.where(np.isnan(values), means, values)),
    "scale": lambda values, centre, spread: (values - centre) / spread,
    "log shares": lambda values: np.log(values / np.linalg.norm(values, axis=1, keepdims=True)),
    "affine": lambda values, weights, offsets: values @ weights + offsets,
    "relu": lambda values: np.maximum(values, 0),
    "softmax": lambda values: softmax(values, axis=1),
    "kernels": _kernels,
    "bound": _bound,
    "neighbours": _neighbours,
    "quadrics": _quadrics,
    "trees": _trees,
}
