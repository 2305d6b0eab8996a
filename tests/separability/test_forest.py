"""Quick routes that must agree with scikit-learn's own."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from emulator.experiments.scoring import best_subset
from emulator.separability import make_classifier, steps
from emulator.separability.estimators import Forest
from emulator.separability.transforms import scaled_logs


@pytest.mark.parametrize("classes", [2, 3])
def test_the_forest_is_scikit_learns(classes):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(120, 4)), rng.normal(size=(300, 4))
    y = np.digitize(x[:, 0] + x[:, 1] ** 2 + rng.normal(0, 0.5, 120), [0.5, 1.5][: classes - 1])
    ours = Forest(600).fit(x, y).predict_proba(new)
    one, other = (RandomForestClassifier(600, random_state=seed).fit(x, y).predict_proba(new) for seed in (1, 2))
    assert np.std(ours - one) < 1.25 * np.std(other - one)


def test_scaled_logs_begin_every_pipeline():
    values = np.c_[np.exp(np.arange(6.0)), [-2, 1, np.nan, 0, 4, 5], np.ones(6), np.full(6, np.nan)]
    assert steps.run(scaled_logs(values), values) == pytest.approx(make_classifier("svm")[:-1].fit_transform(values))


def test_the_best_subset_may_tell_only_by_its_correlation():
    values, positive = np.random.default_rng(0).normal(size=(400, 6)), np.arange(400) < 200
    values[:, 4] = 0.6 * values[:, 4] + 0.8 * np.where(positive, 1, -1) * values[:, 1]
    assert best_subset(values, positive, list(combinations(range(6), 2))) == (1, 4)
