import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC

from emulator.core.errors import InputError
from emulator.separability import CLASSIFIERS, auc, make_classifier
from emulator.separability.estimators import SupportVectorMachine
from emulator.separability.transforms import LogMagnitudes

pytestmark = pytest.mark.filterwarnings("error")


def spectra(rng, rows):
    """A resistance, a reactance and a frequency, whose logarithms lie 2 sd apart between the classes."""
    y = np.arange(rows) % 2 == 1
    return np.exp(rng.normal(size=(rows, 3)) + np.outer(y, [np.sqrt(2), np.sqrt(2), 0])) * [300, -20, 2e5], y


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_nears_the_best_possible_auc(rng, name):
    model = clone(make_classifier(name, members=["knn", "logistic", "qda"]))
    values, y = spectra(rng, 2000)
    with pytest.raises(NotFittedError):
        model.predict(values)
    probability = model.fit(*spectra(rng, 300)).predict_proba(values)[:, 1]
    assert auc(probability[y], probability[~y]) == pytest.approx(norm.cdf(np.sqrt(2)) - 0.025, abs=0.04)
    assert np.mean((probability - y) ** 2) < 0.15  # the best possible is 0.11


@pytest.mark.parametrize("name", ["svm", "knn", "mlp", "rbf", "logistic", "qda"])
def test_six_patients_with_blank_and_constant_features_are_enough(name):
    values = np.column_stack([[1, 1.2, 1.1, 9, 8, 10], np.ones(6), np.full(6, np.nan)])
    y = np.array(["a"] * 3 + ["b"] * 3)
    assert make_classifier(name).fit(values, y).predict(values).tolist() == y.tolist()


def test_rbf_network_learns_a_ring():
    values, y = make_circles(600, noise=0.1, factor=0.4, random_state=0)
    assert make_classifier("rbf").fit(values[:300], y[:300]).score(values[300:], y[300:]) > 0.97


def test_svm_probabilities_rank_and_call_as_its_margins_do(rng):
    values, y, fresh = rng.normal(size=(20, 3)), np.arange(20) % 2, rng.normal(size=(100, 3))
    ours, theirs = SupportVectorMachine().fit(values, y), SVC(C=10).fit(values, y)
    np.testing.assert_array_equal(ours.predict_proba(fresh)[:, 1].argsort(), theirs.decision_function(fresh).argsort())
    np.testing.assert_array_equal(ours.predict(fresh), theirs.predict(fresh))


@pytest.mark.parametrize(("name", "voting"), [("vote", "hard"), ("blend", "soft")])
def test_fusion_agrees_with_scikit_learn(rng, name, voting):
    members = ["svm", "knn", "logistic"]
    (values, y), (fresh, _) = spectra(rng, 60), spectra(rng, 300)
    expected = VotingClassifier([(member, make_classifier(member)) for member in members], voting=voting).fit(values, y)
    found = make_classifier(name, members=members).fit(values, y)
    np.testing.assert_array_equal(found.predict(fresh), expected.predict(fresh))


def test_logarithms_are_taken_only_of_features_that_keep_one_sign():
    step = LogMagnitudes().fit(pd.DataFrame({"z": [2, 0, 8], "x": [-4, np.nan, -6], "mixed": [-1, 0, 1]}))
    found = step.transform(pd.DataFrame({"z": [0.1, 0, np.nan], "x": [-5, 3, -1], "mixed": [-7, 0, 7]}))
    np.testing.assert_allclose(found.T, [np.log([0.1, 1, np.nan]), np.log([5, 2, 1]), [-7, 0, 7]])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("svn", {}, "Did you mean 'svm'"),
        ("mlp", {"paper": True}, "only svm, knn, rf"),
        ("vote", {"members": ["svm"]}, "two or more"),
        ("svm", {"ratios": True, "reduction": "ica"}, "no reduction 'ica'"),
    ],
)
def test_unknown_choices_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        make_classifier(name, **options)
