import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from scipy.stats.contingency import relative_risk

from emulator.separability import balanced_threshold, diagnose, diagnostic_indices, group_scores

NAMES = ["sensitivity", "specificity", "ppv", "npv", "fpr", "fnr", "accuracy", "plr", "nlr", "odds_ratio"]

# The RBF paper's counts (tn, fp, fn, tp) in its Tables 4 and 6, and its indices in Tables 5 and 7.
PUBLISHED = {
    (12517, 716, 1291, 6090): [82.51, 94.59, 89.48, 90.65, 5.41, 17.49, 90.26, 15.25, 0.18, 82.47],
    (12028, 1335, 1369, 5978): [81.37, 90.01, 81.74, 89.78, 9.99, 18.63, 86.94, 8.14, 0.21, 39.34],
    (24545, 2051, 2660, 12068): [81.94, 92.29, 85.47, 90.22, 7.71, 18.06, 88.60, 10.63, 0.20, 54.29],
    (137, 8, 6, 73): [92.41, 94.48, 90.12, 95.80, 5.52, 7.59, 93.75, 16.75, 0.08, 208.35],
    (134, 9, 7, 73): [91.25, 93.71, 89.02, 95.04, 6.29, 8.75, 92.83, 14.50, 0.09, 155.27],
    (271, 17, 13, 146): [91.82, 94.10, 89.57, 95.42, 5.90, 8.18, 93.29, 15.56, 0.09, 179.03],
    (139, 6, 4, 75): [94.94, 95.86, 92.59, 97.20, 4.14, 5.06, 95.54, 22.94, 0.05, 434.38],
    (136, 7, 4, 76): [95.00, 95.10, 91.57, 97.14, 4.90, 5.00, 95.07, 19.41, 0.05, 369.14],
    (275, 13, 8, 151): [94.97, 95.49, 92.07, 97.17, 4.51, 5.03, 95.30, 21.04, 0.05, 399.28],
}


@pytest.mark.parametrize(("counts", "published"), PUBLISHED.items())
def test_the_rbf_papers_counts_give_its_indices(counts, published):
    tn, fp, fn, tp = counts
    found = diagnostic_indices(tp=tp, fp=fp, fn=fn, tn=tn).loc[NAMES, "value"] * ([100] * 7 + [1] * 3)
    np.testing.assert_allclose(found, published, atol=0.00501, rtol=0)


def test_intervals_agree_with_scipy():
    found = diagnostic_indices(tp=73, fp=9, fn=7, tn=134)[["low", "high"]]
    np.testing.assert_allclose(found.loc["sensitivity"], binomtest(73, 80).proportion_ci(method="wilson"))
    np.testing.assert_allclose(found.loc["npv"], binomtest(134, 141).proportion_ci(method="wilson"))
    np.testing.assert_allclose(found.loc["plr"], relative_risk(73, 80, 9, 143).confidence_interval())
    np.testing.assert_allclose(found.loc["nlr"], relative_risk(7, 80, 134, 143).confidence_interval())
    woolf = 73 * 134 / 63 * np.exp(np.array([-1, 1]) * 1.959964 * np.sqrt(1 / 73 + 1 / 9 + 1 / 7 + 1 / 134))
    np.testing.assert_allclose(found.loc["odds_ratio"], woolf, rtol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.tuples(*[st.sampled_from([0, 0, 1, 3, 40])] * 4))
def test_intervals_hold_their_values_even_with_empty_cells(counts):
    found = diagnostic_indices(**dict(zip(("tp", "fp", "fn", "tn"), counts, strict=True))).dropna(how="all")
    assert ((found["low"] >= 0) & (found["low"] <= found["value"]) & (found["value"] <= found["high"])).all()
    assert (found["low"] < found["high"]).all()


def test_copies_of_a_row_narrow_no_interval(rng):
    y = np.arange(50) < 20
    scores = rng.normal(size=50) + y
    once = diagnose(y, scores, scores > 0.5)
    groups = np.repeat(np.arange(50), 10)
    copied = diagnose(y[groups], scores[groups], scores[groups] > 0.5, groups)
    for name in [*NAMES, "pr_auc"]:
        assert [copied[f"{name}_low"], copied[f"{name}_high"]] == pytest.approx(
            [once[f"{name}_low"], once[f"{name}_high"]]
        )
    assert copied["auc_high"] - copied["auc_low"] == pytest.approx(once["auc_high"] - once["auc_low"], rel=0.1)
    assert once["sensitivity_low"] == pytest.approx(binomtest(once["tp"], 20).proportion_ci(method="wilson").low)


@pytest.mark.parametrize(
    ("rule", "expected"), [("percentage", [100, 40]), ("count", [0, -3]), ("mean", [0.6, 0.44]), ("top", [0.6, 0.8])]
)
def test_rules_of_the_vote(rule, expected):
    probability, groups = np.array([0.1, 0.9, 0.6, 0.2, 0.7, 0.3]), np.array([7, 7, 3, 7, 7, 7])
    assert group_scores(probability, groups, rule) == pytest.approx(expected)


def test_threshold_balances_sensitivity_and_specificity(rng):
    y = rng.random(200) < 0.2
    scores = np.round(rng.normal(size=200) + y, 1)

    def imbalance(t):
        return abs(np.mean(scores[y] > t) - np.mean(scores[~y] <= t))

    assert imbalance(balanced_threshold(scores, y)) == pytest.approx(min(map(imbalance, scores)))
    assert balanced_threshold(np.array([0.0, 10, 90, 100]), np.array([False, False, True, True])) == 50
