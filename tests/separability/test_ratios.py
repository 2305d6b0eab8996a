import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from emulator.core.errors import InputError
from emulator.separability import auc, classify, make_classifier, ratio_scores, top_ratios
from emulator.separability.ratios import SelectedRatios, ratio_steps
from emulator.separability.samples import labelled


def table_of(values, y):
    return pd.DataFrame(values).add_prefix("m").assign(y=y)


@pytest.fixture
def ions(rng):
    """Intensities under a gain that varies widely from row to row. Class 1 has more m3 and less m7."""
    y = np.arange(120) % 2
    logs = 0.3 * rng.normal(size=(120, 20)) + 2 * rng.normal(size=(120, 1))
    logs[:, [3, 7]] += np.outer(y, [0.5, -0.5])
    return np.exp(logs), y


@pytest.mark.parametrize("reduction", ["pls", "pca"])
def test_components_are_those_of_the_ratios_written_out(ions, reduction):
    values, y = ions
    i, j = np.triu_indices(20, 1)
    ratios = np.log(values[:, i] / values[:, j])
    train, test, y = slice(90), slice(90, None), y[:90]
    t, p = ttest_ind(ratios[train][y == 1], ratios[train][y == 0])
    scaled = StandardScaler().fit(ratios[train, p < 0.05]).transform(ratios[:, p < 0.05])
    model = (PLSRegression(9, scale=False) if reduction == "pls" else PCA(9)).fit(scaled[train], y)
    expected = model.transform(scaled[test]) / model.transform(scaled[train]).std(axis=0)

    steps = Pipeline(ratio_steps(reduction)).fit(values[train], y)
    np.testing.assert_allclose(np.sort(steps["ratios"].t_), np.sort(t[p < 0.05]))
    found = steps.transform(values[test])
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-7)


def test_163_features_give_13203_ratios(rng):
    assert len(SelectedRatios(alpha=1).fit(rng.normal(size=(30, 163)), np.arange(30) % 2).t_) == 13_203


def test_ratios_cancel_the_gain_and_the_sign_of_a_reactance(ions, rng):
    values, y = ions
    expected = make_classifier("logistic", ratios=True).fit(values, y).predict_proba(values)
    changed = values * rng.lognormal(size=(120, 1)) * np.where(np.arange(20) < 10, 1, -1)
    found = make_classifier("logistic", ratios=True).fit(changed, y).predict_proba(changed)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("draw", ["lognormal", "normal"])
def test_pure_noise_gives_chance_in_scores_and_in_the_plot(rng, draw):
    table = table_of(getattr(rng, draw)(size=(200, 163)), np.arange(200) % 2)
    result = classify(table, label="y", ratios=True, classifiers=["mlp", "svm"])
    assert result.scores["auc"].between(0.37, 0.63).all()
    scores = ratio_scores(result.samples)
    assert 0.37 < auc(scores["x"][scores["class"] == "1"], scores["x"][scores["class"] == "0"]) < 0.63


def test_a_planted_ratio_is_found_among_zeros_and_blanks(ions, rng):
    values, y = ions
    values[:, 10:] = np.where(rng.random((120, 10)) < 0.1, rng.choice([0, np.nan], (120, 10)), values[:, 10:])
    values[10:, 0] = 0
    values[:, 1] = 2 * values[:, 2]
    result = classify(table_of(values, y), label="y", ratios=True, classifiers=["svm"])
    assert result.scores["auc"][0] > 0.85
    top = top_ratios(result.samples, count=1000)
    assert top["ratio"][0] == "m3 / m7"
    assert top["fold_change"][0] == pytest.approx(np.e, rel=0.2)
    assert "m0" not in {*top["numerator"], *top["denominator"]}


@pytest.mark.parametrize("method", ["pls", "pca", "tsne"])
@pytest.mark.parametrize("features", [["m3", "m7"], ["m3", "m7", "m8"]])
def test_score_plots_show_a_real_difference(ions, method, features):
    scores = ratio_scores(labelled(table_of(*ions)[:40], label="y", features=features), method)
    positive = scores["class"] == "1"
    assert max(abs(auc(scores[axis][positive], scores[axis][~positive]) - 0.5) for axis in "xy") > 0.3


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.full((20, 1001), 0.5), "1,001 features for ratios is past the limit of 1,000"),
        (np.full((20, 1), 0.5), "ratios need two features"),
        (np.outer(np.linspace(1, 2, 20), [1, 2, 3]), "no ratio varies"),
    ],
)
def test_tables_that_cannot_give_ratios_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        classify(table_of(values, np.arange(20) % 2), label="y", ratios=True)
