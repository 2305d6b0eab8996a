import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, norm
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from emulator.core.errors import InputError
from emulator.separability import auc, roc
from emulator.separability.ranks import Ranking, area

tied = st.lists(st.integers(-3, 3).map(float), min_size=2, max_size=25)
quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def two_classes(positive, negative):
    return pd.DataFrame({"y": [1] * len(positive) + [0] * len(negative), "x": np.r_[positive, negative]})


def pairs(positive, negative):
    return (np.sign(np.subtract.outer(positive, negative)) + 1) / 2


def delong_covariance(scores, y):
    """The matrix of DeLong et al. (1988), straight from all pairs."""
    kernels = np.array([pairs(score[y], score[~y]) for score in scores])
    return np.cov(kernels.mean(axis=2)) / y.sum() + np.cov(kernels.mean(axis=1)) / (~y).sum()


@quick
@given(tied, tied)
def test_auc_is_the_mann_whitney_statistic_under_ties(positive, negative):
    expected = mannwhitneyu(positive, negative, method="asymptotic").statistic / len(positive) / len(negative)
    assert auc(positive, negative) == pytest.approx(expected, abs=1e-14)
    assert auc(negative, positive) == pytest.approx(1 - expected, abs=1e-14)
    assert auc(np.exp(positive), np.exp(negative)) == auc(positive, negative)


@quick
@given(tied, tied)
def test_curve_threshold_and_precision_agree_with_scikit_learn(positive, negative):
    table = two_classes(positive, negative)
    result = roc(table, label="y", features=["x"])
    fpr, tpr, thresholds = roc_curve(table["y"], table["x"], drop_intermediate=False)
    np.testing.assert_allclose(result.curves[["fpr", "tpr", "threshold"]].T, [fpr, tpr, thresholds])
    row = result.auc.iloc[0]
    assert row["auc"] == pytest.approx(roc_auc_score(table["y"], table["x"]))
    assert row["low"] <= row["auc"] <= row["high"]
    ranking = Ranking.of(table["x"].to_numpy(), table["y"].to_numpy() == 1)
    assert ranking.average_precision() == pytest.approx(average_precision_score(table["y"], table["x"]))
    if row["auc"] != 0.5:
        sign = 1 if row["higher"] == "1" else -1
        assert sign == np.sign(row["auc"] - 0.5)
        assert row["sensitivity"] == pytest.approx(np.mean(sign * (np.array(positive) - row["threshold"]) > 0))
        assert row["specificity"] == pytest.approx(np.mean(sign * (np.array(negative) - row["threshold"]) < 0))
        assert row["sensitivity"] + row["specificity"] - 1 == pytest.approx(max(sign * (tpr - fpr)))


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_and_paired_test_are_delongs(rng, sign):
    y = np.arange(90) < 35
    shared = rng.normal(size=90)
    a, b = (np.round(shared + rng.normal(size=90) + shift * y) for shift in (1.5, 0.8))
    result = roc(pd.DataFrame({"y": y, "a": a, "b": sign * b}), label="y")
    covariance = delong_covariance([a, b], y)
    reach = norm.ppf(0.975) * np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(result.auc["high"] - result.auc["auc"], reach)
    np.testing.assert_allclose(result.auc["auc"] - result.auc["low"], reach)
    z = (auc(a[y], a[~y]) - auc(b[y], b[~y])) / np.sqrt(np.array([1, -1]) @ covariance @ [1, -1])
    assert result.comparisons[["z", "p"]].iloc[0].tolist() == pytest.approx([z, 2 * norm.sf(abs(z))])


def test_grouped_variance_is_that_of_leaving_out_each_group(rng):
    groups, y = rng.integers(15, size=120), rng.random(120) < 0.4
    scores = np.round(rng.normal(size=120) + y)
    without = [auc(scores[y & (groups != g)], scores[~y & (groups != g)]) for g in range(15)]
    found = area(Ranking.of(scores, y), groups, 15)
    assert found.influence @ found.influence == pytest.approx(14 * np.var(without))


def test_grouped_intervals_cover_the_truth_where_rowwise_ones_do_not(rng):
    groups = np.repeat(np.arange(40), 8)
    y, truth = groups < 20, norm.cdf(1 / np.sqrt(2 * 1.09))
    covered = []
    for _ in range(400):
        ranking = Ranking.of(rng.normal(size=40)[groups] + 0.3 * rng.normal(size=320) + y, y)
        covered.append(
            [a.low < truth < a.high for a in (area(ranking, groups, 40), area(ranking, np.arange(320), 320))]
        )
    grouped, rowwise = np.mean(covered, axis=0)
    assert 0.92 < grouped < 0.985
    assert rowwise < 0.65


def test_groups_of_one_row_get_delongs_interval(cohort):
    by_patient, ungrouped = (roc(cohort, label="tissue", group=group).auc for group in ("patient", False))
    pd.testing.assert_frame_equal(by_patient, ungrouped)


def test_perfect_separation_of_few_rows_is_not_certain():
    row = roc(two_classes([5.5, 6.5, 7.5], [0.5, 1.5, 2.5, 3.5]), label="y").auc.iloc[0]
    assert row[["auc", "low", "high", "threshold"]].tolist() == pytest.approx([1, 0.025 ** (1 / 3), 1, 4.5])


def test_a_feature_is_judged_where_it_is_not_blank(cohort):
    cohort.loc[::7, "fmid"] = np.nan
    found = roc(cohort, label="tissue", features=["fmid", "d_para_mm"]).auc
    pd.testing.assert_frame_equal(found[:1], roc(cohort.dropna(subset="fmid"), label="tissue", features=["fmid"]).auc)
    assert np.isnan(found["auc"][1])
    assert found["negatives"][1] == 0


def test_large_curves_are_thinned_and_keep_their_area(rng):
    result = roc(two_classes(rng.normal(1, size=30_000), rng.normal(size=30_000)), label="y")
    assert len(result.curves) <= 401
    assert np.trapezoid(result.curves["tpr"], result.curves["fpr"]) == pytest.approx(result.auc["auc"][0], abs=1e-4)
    assert result.auc["low"][0] < norm.cdf(1 / np.sqrt(2)) < result.auc["high"][0]


def test_only_the_best_features_are_compared(rng):
    y = np.arange(60) < 30
    table = pd.DataFrame(rng.normal(size=(60, 30)) - 3 * np.outer(y, np.arange(30) >= 10)).assign(y=y)
    compared = roc(table, label="y").comparisons
    assert {*compared["feature_a"], *compared["feature_b"]} == {str(k) for k in range(10, 30)}


@pytest.mark.parametrize("positive", [[], [1.0, np.nan]])
def test_auc_refuses_missing_scores(positive):
    with pytest.raises(InputError, match="each class"):
        auc(positive, [0.0])


def test_a_few_tied_positives_do_not_give_a_sure_area():
    """Half of all positives may score 1, and five would still all score 0 one time in 32."""
    table = pd.DataFrame({"score": np.r_[np.zeros(5 + 195), np.ones(5)], "ill": ["yes"] * 5 + ["no"] * 200})
    row = roc(table, label="ill", group=False).auc.iloc[0]
    assert row["auc"] == pytest.approx(195 / 400)
    assert row["high"] == pytest.approx(1 - 0.025**0.2 * (1 - 195 / 400))
