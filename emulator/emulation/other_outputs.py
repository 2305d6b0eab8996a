"""Telling a simulator's other outputs from its inputs, in a table that does not say which is which."""

import re

import numpy as np
import pandas as pd

from emulator.core.arrays import FloatArray
from emulator.tables.columns import numeric


def other_outputs(table: pd.DataFrame, inputs: list[str], outputs: list[str]) -> list[str]:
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
        if not causes or (
            unexplained < 0.5 and values[name].nunique() < len(values) / 2
        ):  # a few levels were chosen, not computed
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
    tied = alone < 1e-9 or (unexplained < 0.5 and (_is_sum(y, x) or share > alone / 2))
    return share < unexplained and not tied
