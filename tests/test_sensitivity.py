from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from SALib.analyze import sobol as salib
from scipy import stats

import emulator as eis
from emulator import Caution, InputError, Uniform
from emulator.sensitivity.estimators import rank_correlations, saltelli_design, sobol_indices

ANGLES = dict.fromkeys("abc", Uniform(low=-np.pi, high=np.pi))
UNIT = dict.fromkeys("ab", Uniform(low=0, high=1))
V1, V2, V13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
ISHIGAMI = {"sobol_first": np.array([V1, V2, 0]), "sobol_total": np.array([V1 + V13, V2, V13])}
ISHIGAMI = {method: parts / (V1 + V2 + V13) for method, parts in ISHIGAMI.items()}


def ishigami(t):
    return np.sin(t.a) + 7 * np.sin(t.b) ** 2 + 0.1 * t.c**4 * np.sin(t.a)


def pick(table, method, column="value"):
    return table.loc[table["method"] == method, column].to_numpy()


def test_ishigami_converges_to_its_exact_indices():
    found = eis.sensitivity_analysis(ishigami, ANGLES)
    assert found.converged
    for method, exact in ISHIGAMI.items():
        assert pick(found.indices, method) == pytest.approx(exact, abs=0.005)
    assert found.interactions["value"].tolist() == pytest.approx([0, V13 / (V1 + V2 + V13), 0], abs=0.005)
    assert eis.sensitivity_analysis(ishigami, ANGLES, tolerance=0.05).samples < found.samples


def test_indices_follow_the_real_distributions():
    inputs = {"a": eis.Normal(mean=0, sd=2, low=-2, high=6), "b": eis.LogUniform(low=0.1, high=10), "c": 3.0}
    variances = np.array([stats.truncnorm(-1, 3, 0, 2).var(), stats.loguniform(0.1, 10).var()])
    found = eis.sensitivity_analysis(lambda t: t.a + t.b + t.c, inputs)
    assert pick(found.indices, "sobol_first") == pytest.approx(variances / variances.sum(), abs=0.005)
    effect = found.main_effects.query("input == 'a'")
    assert np.diff(effect["mean"]) == pytest.approx(np.diff(effect["at"]))


def test_estimators_are_those_of_salib():
    design = saltelli_design(np.random.default_rng(0).uniform(size=(64, 6)), pairs=False)
    y = design[..., 0] * design[..., 1] + design[..., 2] ** 2
    theirs = salib.analyze({"num_vars": 3, "names": list("abc")}, y[[0, 2, 3, 4, 1]].T.ravel(), False, num_resamples=2)
    ours = sobol_indices((y - y.mean())[..., None], 3)[:, 0]
    assert ours[3:] == pytest.approx(theirs["ST"])
    assert ours[:3] == pytest.approx(theirs["S1"], abs=0.02)  # they centre on other rows


@given(st.integers(0, 1000), st.integers(1, 5))
def test_second_order_indices_are_those_of_salib(seed, d):
    y = np.random.default_rng(seed).normal(size=(2 * d + 2, 16, 3))
    y -= y[:2].mean(axis=(0, 1))
    a, b, ab, ba = y[0], y[1], y[2 : 2 + d], y[2 + d :]
    theirs = [
        (salib.second_order(a, ab[j], ab[k], ba[j], b) + salib.second_order(b, ba[j], ba[k], ab[j], a)) / 2
        for j, k in zip(*np.triu_indices(d, 1), strict=True)
    ]
    assert sobol_indices(y, d)[2 * d :] == pytest.approx(np.reshape(theirs, (-1, 3)))


@given(st.integers(0, 1000), st.integers(1, 5))
def test_correlations_match_their_definitions_with_ties(seed, d):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, d)).round(1)
    y = (x @ rng.normal(size=d) + rng.normal(size=30)).round()
    found = eis.correlate(pd.DataFrame(x).assign(y=y), outputs=["y"])
    others = np.c_[np.ones(30), stats.rankdata(x[:, 1:], axis=0)]
    left = [ranks - others @ np.linalg.lstsq(others, ranks)[0] for ranks in stats.rankdata([x[:, 0], y], axis=1)]
    r = stats.pearsonr(*left).statistic
    assert pick(found, "prcc")[0] == pytest.approx(r)
    assert pick(found, "prcc", "p_value")[0] == pytest.approx(stats.f.sf(r**2 / (1 - r**2) * (29 - d), 1, 29 - d))
    assert [pick(found, "spearman", c)[0] for c in ("value", "p_value")] == pytest.approx(stats.spearmanr(x[:, 0], y))


def test_prcc_of_an_output_that_follows_one_input():
    x = np.random.default_rng(0).uniform(size=(500, 3))
    assert rank_correlations(x, np.exp(-x[:, :1]))[0][:, 0] == pytest.approx([-1, 0, 0], abs=1e-6)


def test_only_the_hypercube_of_our_runs_is_correlated():
    with pytest.warns(Caution, match="200 adaptive runs are left out"):
        found = eis.correlate(eis.load_runs("parathyroid"))
    assert set(found["samples"]) == {200}
    assert set(found["level"]) == {"low", "medium", "high"}


def test_constant_and_tiny_outputs():
    def function(t):
        return pd.DataFrame({"y": t.a + 2 * t.b, "tiny": 1e-12 * (t.a + 2 * t.b), "flat": 0.1, "zero": 0.0})

    table = eis.sensitivity_analysis(function, UNIT).indices.set_index("output")
    assert table.loc["tiny", "value"].to_numpy() == pytest.approx(table.loc["y", "value"].to_numpy())
    assert set(table.loc[["flat", "zero"], "note"]) == {"constant"}
    assert table.loc["flat", "value"].isna().all()


def test_a_nan_names_its_inputs():
    with pytest.raises(InputError, match=r"gave y = nan at a = 0\.9\d+, b = "):
        eis.sensitivity_analysis(lambda t: t.a.where(t.a < 0.9).rename("y"), UNIT)


def test_a_complex_output_is_refused():
    with pytest.raises(InputError, match="real numbers"):
        eis.sensitivity_analysis(lambda t: t.a + 5j * t.b, UNIT)


def test_seed_0_is_a_seed():
    first, again, other = (eis.sensitivity_analysis(ishigami, ANGLES, tolerance=0.1, seed=s).indices for s in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


def test_says_when_it_did_not_converge():
    with pytest.warns(Caution, match="Sampling stopped"):
        found = eis.sensitivity_analysis(ishigami, ANGLES, tolerance=1e-5, most_samples=10_000)
    assert not found.converged
    assert "not converged" in set(found.indices["note"])


def test_intervals_of_a_poor_emulator_hold_the_exact_indices():
    held, widths = [], []
    for seed in range(6):
        study = eis.Study(inputs=ANGLES, outputs=("y",))
        model = eis.train(eis.hypercube(study, 40, seed).assign(y=ishigami), study)
        with pytest.warns(Caution) if model.poor else np.errstate():
            table = eis.sensitivity_analysis(model, tolerance=0.01, seed=seed).indices
        for method, exact in ISHIGAMI.items():
            low, high = pick(table, method, "low"), pick(table, method, "high")
            held += list(((low <= exact) & (exact <= high))[exact > 0.05])
            widths += list(high - low)
    assert np.mean(held) >= 0.8
    assert 0.03 < np.median(widths) < 0.5


def test_estimates_from_small_studies_stray_as_the_root_of_their_size():
    curves = eis.sensitivity_analysis(ishigami, ANGLES, tolerance=0.05).convergence.query("method == 'spearman'")
    width = (curves["high"] - curves["low"]).groupby(curves["samples"]).mean()
    assert width[100] / width[1600] == pytest.approx(4, rel=0.3)


def test_a_table_without_a_study():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (40, 2)), columns=["a", "b"])
    model = eis.train(table.assign(b=table.a + table.b / 2, y=lambda t: t.a * t.b), outputs=["y"])
    with pytest.raises(InputError, match="'a' and 'b' are dependent"):
        eis.sensitivity_analysis(model)
    with pytest.warns(Caution, match=r"independent: a \(uniform, from 1"):
        assert eis.sensitivity_analysis(model, assume_independent=True).converged


def test_another_study_swaps_distributions_within_the_trained_range(tmp_path):
    def analysed(text):
        (tmp_path / "s.toml").write_text(text)
        return eis.sensitivity_analysis("parathyroid-fascia", tmp_path / "s.toml", outputs=["Z14"], tolerance=0.02)

    found = analysed("[inputs]\nd_fascia_mm = 0.025")
    assert "d_fascia_mm" not in set(found.indices["input"])
    assert pick(found.indices, "sobol_first").sum() > 0.8
    assert found.published.empty
    for text, message in {
        "[inputs]\nd_fascia_mm = 0.7": "outside the trained range",
        'base = "parathyroid"': "'d_fascia_mm' reaches 0",
        "[inputs]\nd_electrode_mm = 0.5": "'d_electrode_mm' fixed at 0.6",
        'base = "parathyroid-fascia"\nfrequencies_hz = [10, 100]': "other frequencies",
    }.items():
        with pytest.raises(InputError, match=message):
            analysed(text)


def test_a_built_in_study_at_every_scale():
    found = eis.sensitivity_analysis("parathyroid", tolerance=0.02)
    totals = found.indices.query("method == 'sobol_total'").set_index(["output", "input"])["value"]
    assert totals["cell_rho1", "d_para_mm"] < 1e-6  # a cell knows nothing of its gland
    by_frequency = found.frequencies.set_index(["output", "input"])["value"]
    assert by_frequency["Z14"].to_numpy() == pytest.approx(totals["Z14"].to_numpy(), abs=0.02)
    assert len(found.published) == 13


def test_emulator_error_is_not_taken_for_an_effect():
    cells = {"x_cell_um": 8.0, "y_cell_um": 7.0, "d_ecs_um": 0.6}
    table = eis.sensitivity_analysis("parathyroid-fascia", cells, tolerance=0.05).indices.set_index("output")
    assert table.loc[["cell_rho1", "cell_rho14", "cell_fmid"], "value"].isna().all()
    assert table.loc["cell_rho1", "note"].str.startswith("constant").all()
    assert table.loc["Z1", "value"].notna().all()


def test_a_rerun_leaves_no_outdated_table(run):
    run("sensitivity parathyroid --tolerance 0.1 --out out")
    assert Path("out/frequencies.csv").exists()
    run("sensitivity parathyroid --tolerance 0.1 --output Z3 --out out")
    assert not Path("out/frequencies.csv").exists()
    assert not Path("out/published.csv").exists()


def test_a_thinned_emulator_is_smaller_and_gives_the_same_indices(monkeypatch):
    model = eis.load_emulator("parathyroid-fascia").select("Z1", "fmid")
    thin, points = model.thinned(0.005), eis.hypercube(model.study, 5000, seed=3)
    assert len(thin.processes["Z1",].lead.x) <= 96
    assert ((thin(points) - model(points)).std() < 0.01 * model(points).std()).all()
    quick = eis.sensitivity_analysis(model).indices
    monkeypatch.setattr(type(model), "thinned", lambda self, _: self)
    whole = eis.sensitivity_analysis(model).indices
    assert quick["value"].to_numpy() == pytest.approx(whole["value"].to_numpy(), abs=0.002)


def test_rounding_a_surgery_emulator_adds_little_to_its_error_and_keeps_its_sd():
    model = eis.load_emulator("parathyroid-surgery").select("Z1", "Z14")
    points = eis.hypercube(model.study, 500, seed=3)
    exact, rounded = (each.predict(points) for each in (model, model.thinned()))
    assert 0 < (model.thinned()(points) - model(points))["Z14"].std() < 0.2 * exact["Z14_sd"].mean()
    assert rounded["Z14_sd"].to_numpy() == pytest.approx(exact["Z14_sd"].to_numpy())


def test_the_papers_levels_are_as_published():
    found = eis.sensitivity_analysis("parathyroid", outputs="cell_rho14", tolerance=0.05).published
    assert found.set_index("published")["published_level"].to_dict() == {-0.76: "high", -0.42: "low", 0.37: "low"}
