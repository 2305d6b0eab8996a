"""Several classes, categories, a clinic's prevalence, a stated sensitivity, and a tree's rules."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import chi2
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import confusion_matrix, roc_auc_score

from emulator.core.errors import InputError
from emulator.separability import CLASSIFIERS, apply, classify, roc, tree_rules
from emulator.separability.estimators import LatentDiscriminant

pytestmark = pytest.mark.filterwarnings("error")

TISSUES = ["fat", "node", "thyroid"]


def quickly(table, **options):
    return classify(table, **{"label": "tissue", "classifiers": ["logistic"], **options})


@pytest.fixture
def tissues(rng):
    """Ninety patients, each with one of three tissues and three placements."""
    patient = np.repeat(np.arange(90), 3)
    values = rng.normal(size=(270, 2)) + 2 * np.eye(3)[patient % 3, :2]
    return pd.DataFrame(
        {"patient": patient, "tissue": np.take(TISSUES, patient % 3), "a": values[:, 0], "b": values[:, 1]}
    )


def shifted(rng, rows, share=0.5):
    """The log-odds of `yes` are 2x − 2, plus those of its share."""
    positive = rng.random(rows) < share
    return pd.DataFrame({"tissue": np.where(positive, "yes", "no"), "x": rng.normal(size=rows) + 2 * positive})


def test_each_class_is_scored_against_the_rest(tissues):
    result = quickly(tissues)
    rows, scores = result.predictions, result.scores.query("level == 'row'").set_index("class")
    for name in TISSUES:
        expected = roc_auc_score(rows["tissue"] == name, rows[f"logistic_probability_{name}"])
        assert scores["auc"][name] == pytest.approx(expected)
    np.testing.assert_allclose(rows.filter(like="probability_").sum(axis=1), 1)
    counts = result.confusion.pivot_table("count", "class", "call")
    np.testing.assert_array_equal(counts, confusion_matrix(rows["tissue"], rows["logistic_call"]))


def test_votes_among_several_classes(tissues):
    result = quickly(tissues)
    means = result.predictions.groupby("patient")[[f"logistic_probability_{name}" for name in TISSUES]].mean()
    votes = result.votes.query("rule == 'mean'")
    assert votes["call"].tolist() == np.take(TISSUES, means.to_numpy().argmax(axis=1)).tolist()
    assert (votes["call"] == votes["tissue"]).mean() > 0.9


def test_roc_of_several_classes_is_that_of_each_as_positive(tissues):
    found = roc(tissues, label="tissue")
    for name in TISSUES:
        own = found.auc[found.auc["class"] == name].drop(columns="class").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, roc(tissues, label="tissue", positive=name).auc)
    assert set(found.curves["class"]) == set(TISSUES)


@pytest.mark.parametrize(
    "options",
    [
        {"classifiers": CLASSIFIERS[:-2]},
        {"ratios": True},
        {"reduction": "pls"},
        {"categorical": "ward", "classifiers": ["tree", "pls"]},
    ],
)
def test_noise_scores_at_chance_among_several_classes(rng, options):
    patient = np.repeat(np.arange(120), 2)
    values = np.exp(rng.normal(size=(120, 40))[patient] + 0.1 * rng.normal(size=(240, 40)))
    table = pd.DataFrame(values).add_prefix("f").assign(patient=patient, tissue=np.take(TISSUES, patient % 3))
    table["ward"] = rng.choice(list("ABCDEFGHIJKLMNOP"), 120)[patient]
    scores = quickly(table, folds=3, **options).scores.query("level == 'row'")
    assert scores.groupby("classifier")["auc"].mean().between(0.37, 0.61).all()


def test_a_prevalence_restates_by_bayes_rule(rng):
    table = shifted(rng, 4000)
    plain, clinic = quickly(table), quickly(table, prevalence=0.05)
    exact = expit(2 * table["x"] - 2 + np.log(0.05 / 0.95))
    assert np.abs(clinic.predictions["logistic_probability"] - exact).mean() < 0.01
    was, now = plain.scores.iloc[0], clinic.scores.iloc[0]
    found, missed, false = 0.05 * was["sensitivity"], 0.05 * was["fnr"], 0.95 * was["fpr"]
    assert (now["ppv"], now["npv"]) == pytest.approx((found / (found + false), 1 - missed / (1 - found - false)))
    assert now["ppv_low"] < now["ppv"] < now["ppv_high"]
    assert now[["auc", "sensitivity"]].tolist() == was[["auc", "sensitivity"]].tolist()


def test_restated_probabilities_hold_in_the_clinic(rng):
    clinic = shifted(rng, 40_000, 0.05)
    called = apply(quickly(shifted(rng, 3000)), clinic, prevalence=0.05).predictions
    assert called["logistic_probability"].mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("prevalence", [None, 0.1])
def test_a_true_model_lies_on_the_diagonal_of_reliability(rng, prevalence):
    found = quickly(shifted(rng, 6000), prevalence=prevalence).reliability
    misses = (found["probability"] - found["observed"]) / (found["high"] - found["low"]) * 2 * 1.96
    assert np.square(misses).sum() < chi2.ppf(0.99, len(found))
    assert found["rows"].sum() == 6000


@pytest.mark.parametrize("name", ["logistic", "rf"])
def test_a_stated_sensitivity_holds_on_new_rows(rng, name):
    """A forest is sure of its own rows, so a threshold set on those would miss half the new positives."""
    table = shifted(rng, 5600).join(pd.DataFrame(rng.normal(size=(5600, 3)), columns=list("abc")))
    trained = quickly(table[:600], classifiers=name, sensitivity=0.95, folds=2)
    found = apply(trained, table[600:]).scores.iloc[0]
    assert found["sensitivity"] == pytest.approx(0.955, abs=0.035)
    assert trained.scores["sensitivity"][0] == pytest.approx(0.955, abs=0.045)


def test_a_sensitivity_that_needs_every_row_called_is_said_to(rng):
    result = quickly(shifted(rng, 400), classifiers="knn", sensitivity=0.99)
    assert "must call everyone, as too many positives score lowest: knn" in result.notes[-1]


def test_a_folds_threshold_does_not_depend_on_its_own_rows(rng):
    table = shifted(rng, 200)
    first = quickly(table, sensitivity=0.9).predictions
    own = first["fold"] == 1
    second = quickly(table.assign(x=table["x"] + 3 * own), sensitivity=0.9).predictions
    assert first["logistic_threshold"][own].tolist() == second["logistic_threshold"][own].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"prevalence": 5, "positive": "fat"}, "5% is 0.05"), ({"sensitivity": 0.9}, "Name it with --positive")],
)
def test_a_share_that_makes_no_sense_is_refused(tissues, options, message):
    with pytest.raises(InputError, match=message):
        quickly(tissues, **options)


@pytest.fixture
def nodules(rng):
    """The risk is highest in the middle classes, which no line through their numbers can show."""
    grade = rng.integers(1, 7, 600)
    malignant = rng.random(600) < np.where(np.isin(grade, (3, 4)), 0.9, 0.1)
    return pd.DataFrame(
        {
            "tissue": np.where(malignant, "malignant", "benign"),
            "Bethesda": np.take(["I", "II", "III", "IV", "V", "VI"], grade - 1),
            "Sex (M/F)": rng.choice(["F", "M", "f "], 600),
            "site": np.where(malignant, rng.choice(list("AB"), 600), rng.choice(list("BC"), 600)),
            "size": rng.lognormal(size=600),
        }
    )


def test_clinical_categories_are_features_and_other_text_only_if_named(nodules):
    result = quickly(nodules)
    assert result.samples.columns == ("Bethesda", "Sex (M/F)", "size")
    assert len(result.samples.features) == 6 + 1 + 1
    assert result.scores["auc"][0] > 0.85
    assert "site" in quickly(nodules, categorical="site").samples.columns


def test_numbered_categories_are_levels_on_request(nodules):
    nodules["grade"] = nodules.pop("Bethesda").map({"I": 1, "II": 2, "III": 3, "IV": 4, "V": 5, "VI": 6})
    assert quickly(nodules).scores["auc"][0] < 0.7
    assert quickly(nodules, categorical="grade").scores["auc"][0] > 0.85


def test_a_level_that_training_lacked_gets_no_call(nodules):
    new = pd.DataFrame({"bethesda": ["iii", "VII", "II"], "sex (m/f)": ["m", "F", None], "size": 1.0})
    called = apply(quickly(nodules), new).predictions
    assert called["logistic_call"].fillna("").tolist() == ["malignant", "", "benign"]
    assert "no such Bethesda" in called["note"][1]


def test_the_printed_rules_are_the_tree(cohort):
    trained = quickly(cohort, classifiers="tree")
    rules, called = tree_rules(trained), apply(trained, cohort).predictions
    assert rules["rows"].sum() == 80
    for rule, call, probability, rows in rules.to_numpy():
        own = called.query(rule)
        assert (len(own), set(own["tree_call"])) == (rows, {call})
        np.testing.assert_allclose(own["tree_probability"], probability)


def test_pls_finds_a_direction_among_many_noisy_features(rng):
    positive = np.arange(200) % 2
    table = pd.DataFrame(np.exp(rng.normal(size=(200, 100)) + 0.3 * positive[:, None])).add_prefix("ion")
    assert quickly(table.assign(tissue=positive), classifiers="pls").scores["auc"][0] > 0.93


def test_pls_scores_are_those_of_scikit_learns_regression(rng):
    values, y = rng.normal(size=(60, 8)), np.arange(60) % 2
    ours = LatentDiscriminant._fits(values, y, 3)[-1][:, 1]
    np.testing.assert_allclose(ours, PLSRegression(3, scale=False).fit(values, y).coef_[0])


def test_a_category_counts_once_among_blanks(nodules):
    new = pd.DataFrame({"Bethesda": ["II"], "Sex (M/F)": None, "size": np.nan})
    assert "blank" in apply(quickly(nodules), new).predictions["note"][0]


def test_rules_that_count_rows_count_those_that_were_called(glands):
    result = quickly(glands, sensitivity=0.95)
    called = result.predictions.groupby(["patient", "tissue"], sort=False)["logistic_call"]
    shares = called.agg(lambda calls: 100 * (calls == "parathyroid").mean())
    assert result.votes.query("rule == 'percentage'")["score"].tolist() == shares.tolist()
