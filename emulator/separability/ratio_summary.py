"""Which ratios separate the classes, and a map of the rows in two of their components."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.pipeline import Pipeline

from emulator.core.errors import InputError, suggest
from emulator.separability.ranks import auc
from emulator.separability.ratios import ratio_steps
from emulator.separability.samples import Samples
from emulator.separability.sampling import sample_rows
from emulator.separability.validation import fold_numbers

PROJECTIONS = ("pls", "pca", "tsne")
PLOTTED_ROWS = 1_000


def top_ratios(samples: Samples, count: int = 50) -> pd.DataFrame:
    """Return the ratios with the largest t statistics, which also have the largest weights in the first PLS component.

    Each is written so that it is higher in the positive class, by the factor `fold_change`. They are chosen and scored
    on all rows, so `auc` describes this table and flatters the next.
    """
    if len(samples.names) > 2:
        each = (
            top_ratios(samples.against_rest(k), count).assign(**{"class": name}) for k, name in enumerate(samples.names)
        )
        return pd.concat(each).sort_values("t", ascending=False, kind="stable").head(count).reset_index(drop=True)
    steps = Pipeline(ratio_steps()[:-1]).fit(samples.values, samples.is_positive)
    logs, selected, positive = steps[:-1].transform(samples.values), steps["ratios"], samples.is_positive
    names = np.array(samples.features)[steps["log"].kept_].tolist()
    rows = []
    for i, j, t in zip(selected.first_[:count], selected.second_[:count], selected.t_[:count], strict=True):
        above, below = (i, j) if t > 0 else (j, i)
        ratio = logs[:, above] - logs[:, below]
        change = np.exp(ratio[positive].mean() - ratio[~positive].mean())
        pair = names[above], names[below]
        rows.append((" / ".join(pair), *pair, abs(t), change, auc(ratio[positive], ratio[~positive])))
    return pd.DataFrame(rows, columns=["ratio", "numerator", "denominator", "t", "fold_change", "auc"])


def ratio_scores(samples: Samples, method: str = "pls", *, seed: int = 0) -> pd.DataFrame:
    """Place up to 1,000 rows in two components of their ratios. Returns `row, class, method, x, y`.

    A fit that has seen the labels would part the classes of pure noise. So each row's `pls` scores come from the folds
    that do not hold it, and `pca` and `tsne` use all ratios, with no t-test.
    """
    if method not in PROJECTIONS:
        raise InputError(f"there is no score plot '{method}'. {suggest(method, PROJECTIONS)}")
    rng = np.random.default_rng(seed)
    values, known = samples.values, samples.classes
    shown = sample_rows(known, PLOTTED_ROWS, rng)
    scores = np.zeros((len(values), 2))  # two features have one ratio, and so no second component
    if method == "pls":
        fold = fold_numbers(samples, 5, rng)
        for held in (fold == k for k in np.unique(fold)):
            found = Pipeline(ratio_steps()).fit(values[~held], known[~held]).transform(values[held])[:, :2]
            scores[held, : found.shape[1]] = found
    else:
        spanned = Pipeline(ratio_steps(alpha=1)[:-1]).fit(values, known).transform(values[shown])
        if method == "tsne" and spanned.shape[1] > 1:
            found = TSNE(perplexity=min(30, (len(shown) - 1) / 3), random_state=seed).fit_transform(spanned)
        else:
            found = PCA(min(2, spanned.shape[1]), random_state=seed).fit_transform(spanned)
        scores[shown, : found.shape[1]] = found
    classes = np.array(samples.names)[samples.classes]
    table = {"row": samples.keys.index, "class": classes, "method": method, "x": scores[:, 0], "y": scores[:, 1]}
    return pd.DataFrame(table).iloc[shown].reset_index(drop=True)
