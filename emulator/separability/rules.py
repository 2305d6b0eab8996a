"""A decision tree in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from emulator.core.errors import InputError
from emulator.separability import steps
from emulator.separability.kept import load_classifiers
from emulator.separability.validation import Classification

_Bounds = dict[int, tuple[float, float]]


def tree_rules(trained: Classification) -> pd.DataFrame:
    """Return `rule, call, probability, rows` for each leaf of `tree`, fitted to all rows. A blank is the mean."""
    if "tree" not in trained.models:
        raise InputError("there is no tree among the classifiers. Add --classifier tree.")
    kept, samples = load_classifiers(trained), trained.samples
    *before, tree = (model := kept.models["tree"]).steps
    values, nodes, classes = steps.run(before, samples.values), tree.arrays["nodes"], kept.classes
    names = kept.features if len(before) == 1 else [f"component {k + 1}" for k in range(values.shape[1])]
    levels = set(kept.features) - set(kept.columns)

    def leaves(at: int, bounds: _Bounds, rows: np.ndarray) -> Iterator[tuple[_Bounds, np.ndarray]]:
        feature, threshold, left, right = int(nodes[at, 0]), nodes[at, 1], *nodes[at, 2:4].astype(int)
        if feature < 0:
            yield bounds, rows
            return
        (low, high), below = (
            bounds.get(feature, (-np.inf, np.inf)),
            values[rows, feature].astype(np.float32) <= threshold,
        )
        yield from leaves(left, bounds | {feature: (low, threshold)}, rows[below])
        yield from leaves(right, bounds | {feature: (threshold, high)}, rows[~below])

    def condition(name: str, low: float, high: float) -> str:
        if name in levels:
            return name if np.isfinite(low) else " is not ".join(name.rsplit(" = ", 1))
        if np.isfinite(low) and np.isfinite(high):
            return f"{low:.5g} < {name} <= {high:.5g}"
        return f"{name} > {low:.5g}" if np.isfinite(low) else f"{name} <= {high:.5g}"

    found = []
    for bounds, rows in leaves(0, {}, np.arange(len(values))):
        called = model(samples.values[rows[:1]], len(kept.names))
        probability = called.probability.max() if len(kept.names) > 2 else classes.restated(called.probability[0, 1])
        rule = " and ".join(condition(names[k], *limits) for k, limits in bounds.items()) or "always"
        found.append((rule, kept.names[called.vote().called[0]], probability, len(rows)))
    return pd.DataFrame(found, columns=["rule", "call", "probability", "rows"])
