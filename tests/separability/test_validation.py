import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.svm import SVC

from emulator.core import limits
from emulator.core.errors import InputError
from emulator.separability import RULES, call_blind, classify, make_classifier, paper_protocol
from emulator.separability.sampling import deal_folds, sample_groups

pytestmark = pytest.mark.filterwarnings("error")

INDICES = ["Z1", "Z14", "fmid"]


def quickly(table, **options):
    return classify(table, **{"label": "tissue", "classifiers": ["logistic"], **options})


def test_scores_are_those_of_scikit_learns_own_cross_validation(cohort):
    result = quickly(cohort, classifiers=["svm"])
    y, split = cohort["tissue"] == "parathyroid", PredefinedSplit(result.predictions["fold"])
    expected = cross_val_predict(make_classifier("svm"), cohort[INDICES], y, cv=split, method="predict_proba")[:, 1]
    np.testing.assert_allclose(result.predictions["svm_probability"], expected)
    called = expected > 0.5
    assert result.scores[["auc", "accuracy", "sensitivity", "specificity"]].iloc[0].tolist() == pytest.approx(
        [roc_auc_score(y, expected), accuracy_score(y, called), recall_score(y, called), recall_score(~y, ~called)]
    )
    assert result.scores["level"].tolist() == ["row"]


def test_morphology_changes_nothing_and_the_seed_decides_the_rest(cohort):
    first = quickly(cohort).predictions
    pd.testing.assert_frame_equal(first, quickly(cohort.assign(size_mm=1.0, d_para_mm=2.0)).predictions)
    assert not first["fold"].equals(quickly(cohort, seed=1).predictions["fold"])


def test_random_labels_on_groups_of_near_copies_give_chance(rng):
    who = np.repeat(np.arange(150), 4)
    values = rng.normal(size=(150, 8))[who] + 0.01 * rng.normal(size=(600, 8))
    table = pd.DataFrame(values).assign(slide=[f"s{k}" for k in who], tissue=rng.integers(2, size=150)[who])
    assert quickly(table, classifiers=["knn", "rbf"]).scores["auc"].between(0.35, 0.65).all()
    assert quickly(table, classifiers=["knn"], group=False).scores["auc"][0] > 0.8  # the leak that grouping stops


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(st.integers(0, 25), st.booleans()), min_size=1, max_size=80), st.integers(2, 6))
def test_folds_keep_groups_whole_and_classes_even(rows, folds):
    groups, y = pd.factorize(np.array(rows)[:, 0])[0], np.array(rows)[:, 1] == 1
    fold = deal_folds(y, groups, folds, np.random.default_rng(0))
    assert pd.Series(fold).groupby(groups).nunique().max() == 1
    for side in (y, ~y):
        assert np.ptp([len(set(groups[side & (fold == k)])) for k in range(folds)]) <= 1


def test_folds_go_by_patient_and_votes_by_gland(glands):
    result = quickly(glands, classifiers=["rbf"])
    assert result.predictions.groupby("patient")["fold"].nunique().max() == 1
    assert result.votes.groupby(["rule", "tissue"]).size().tolist() == [40] * 8
    scores = result.scores.set_index("rule")
    assert scores.index.tolist() == ["", *RULES]
    assert scores["auc"]["mean"] > scores["auc"][""] + 0.1
    correct = (result.votes["call"] == result.votes["tissue"]).groupby(result.votes["rule"]).mean()
    np.testing.assert_allclose(scores["accuracy"][list(RULES)], correct[list(RULES)])


def test_held_out_rows_reach_neither_the_fit_nor_the_thresholds(glands):
    before = quickly(glands)
    held = before.predictions.query("fold == 1")["patient"].unique()
    changed = glands["patient"].isin(held[1:])
    after = quickly(glands.assign(signal=glands["signal"].mask(changed, -50 * glands["signal"])))
    pd.testing.assert_frame_equal(*(result.votes[result.votes["patient"] == held[0]] for result in (before, after)))
    assert not before.votes["threshold"].equals(after.votes["threshold"])


def test_the_size_of_a_class_within_a_group_cannot_vote(glands, rng):
    uneven = glands[(glands["tissue"] == "thyroid") | (glands["placement"] == 0)]
    scores = quickly(uneven.assign(signal=rng.normal(size=len(uneven)))).scores
    assert scores["rule"].tolist() == ["", "percentage", "mean"]
    assert scores["auc"].between(0.3, 0.7).all()


def test_large_tables_are_sampled_and_say_so(glands, monkeypatch):
    monkeypatch.setattr(limits, "CLASSIFIED_ROWS", 1000)
    monkeypatch.setattr(limits, "SLOW_TRAINING_ROWS", 500)
    table = pd.concat(
        [glands.assign(patient=glands["patient"] + 40 * k, signal=glands["signal"] + k / 99) for k in range(10)],
        ignore_index=True,
    )
    result = quickly(table, classifiers=["knn", "logistic"], folds=3)
    assert result.predictions.groupby("patient").size().tolist() == [8] * 125
    assert "Scores come from a random sample of 1,000 of the 3,200 rows." in result.notes
    assert "Each fit of knn trains on a random sample of 500 rows." in result.notes


def test_a_sample_keeps_a_rare_class(rng):
    y = np.arange(100_000) < 30
    assert y[sample_groups(y, np.arange(len(y)), 1000, rng)].sum() == 30


def test_small_classes_get_fewer_folds_or_a_refusal(cohort):
    assert quickly(cohort[:44]).notes[0] == "4-fold cross-validation, as a class is too small for 5."
    with pytest.raises(InputError, match="needs 4 rows in each class, and 'parathyroid' has 3"):
        quickly(cohort[:43])


def test_the_papers_protocol_is_unscaled_and_averages_over_folds(cohort):
    table = cohort[34:46]
    y = (table["tissue"] == "parathyroid").to_numpy()
    split = PredefinedSplit(deal_folds(y, np.arange(12), 6, np.random.default_rng(0)))
    found = paper_protocol(table, label="tissue").set_index("classifier")
    assert found.index.tolist() == ["svm", "knn", "rf"]
    assert found["auc"]["svm"] == cross_val_score(SVC(), table[INDICES], y, cv=split, scoring="roc_auc").mean()


def test_blind_calls_come_from_the_first_table_alone(cohort):
    training, blind = cohort[::2], cohort[1::2]
    trained = quickly(training)
    model = make_classifier("logistic").fit(training[INDICES], training["tissue"] == "parathyroid")
    expected = model.predict_proba(blind[INDICES])[:, 1]
    with_labels, without = call_blind(trained, blind), call_blind(trained, blind[INDICES[::-1]])
    for called in (with_labels, without):
        np.testing.assert_allclose(called.predictions["logistic_probability"], expected)
    assert with_labels.predictions.columns.tolist() == [
        *cohort.columns,
        "logistic_probability",
        "logistic_call",
        "note",
    ]
    assert with_labels.scores["auc"][0] == pytest.approx(roc_auc_score(blind["tissue"] == "parathyroid", expected))
    assert without.scores.empty


def test_undetermined_blind_rows_are_called_and_not_scored(cohort):
    blind = cohort[1::2].assign(tissue=["thyroid"] * 20 + ["undetermined"] * 10 + [None] * 10)
    called = call_blind(quickly(cohort[::2]), blind)
    assert len(called.predictions) == 40
    assert called.scores[["tp", "fp", "fn", "tn"]].sum(axis=None) == 20
    assert "undetermined" in called.notes[0]


def test_unlabelled_glands_vote_only_if_a_column_tells_them_apart(glands):
    training, blind = glands[:240], glands[240:].drop(columns="tissue")
    assert call_blind(quickly(training), blind.drop(columns="gland")).votes.empty
    votes = call_blind(quickly(training), blind).votes.query("rule == 'mean'")
    assert votes["rows"].tolist() == [4] * 20
    assert ((votes["gland"] == "right") == (votes["call"] == "parathyroid")).mean() > 0.7
