"""Worlds, correlations, robustness and sweeps, on simulators whose answers are known."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtr

import emulator as eis
from emulator.simulation.simulator import Function


def normal(mean=0, sd=1, shared=0):
    return eis.Normal(mean=mean, sd=sd, low=mean - 8 * sd, high=mean + 8 * sd, shared=shared)


def summed(name, inputs, weights=None, **others):
    """y is a weighted sum of the inputs."""
    study = eis.Study(name=name, inputs=inputs, outputs=("y",), **others)
    return Function.of(lambda t: t[list(inputs)] @ np.array(weights or [1] * len(inputs)), study, study.outputs)


def correlated(**ranks):
    return [{"inputs": tuple(pair), "rank": rank} for pair, rank in ranks.items()]


@given(st.floats(0, 1), st.floats(-0.9, 0.9))
def test_worlds_keep_the_distributions_and_split_the_variance(shared, rank):
    inputs = {"a": normal(shared=shared), "b": eis.LogUniform(low=1, high=100, shared=shared), "c": normal(shared=1)}
    patients = eis.cohort(summed("one", inputs, correlations=correlated(ab=rank)), 10, worlds=2000)
    assert patients["patient"].is_unique
    assert stats.kstest(patients["a"], "norm").statistic < 0.02
    assert stats.kstest(np.log10(patients["b"]) / 2, "uniform").statistic < 0.035
    assert patients.groupby("world")["a"].var().mean() == pytest.approx(1 - shared, abs=0.04)
    assert stats.spearmanr(patients["a"], patients["b"]).statistic == pytest.approx(rank, abs=0.07)
    assert (patients.groupby("world")["c"].std() < 1e-6).all()


def test_tissues_share_an_unknown_only_if_it_has_one_distribution():
    models = [summed(name, {"a": normal(shared=1), "b": normal(mean, shared=1)}) for mean, name in enumerate("xy")]
    means = eis.cohort(models, 2, worlds=300).pivot_table(["a", "b"], "world", "tissue", observed=True)
    assert means["a", "x"].to_numpy() == pytest.approx(means["a", "y"].to_numpy())
    assert abs(means["b"].corr().iloc[0, 1]) < 0.2


@pytest.fixture(scope="module")
def shifted():
    """Two unit normals, m + n apart. Both have a third unknown, which moves them together."""
    both = {"x": normal(), "both": normal(shared=1)}
    ill = both | {"m": normal(1, 0.4, shared=1), "n": normal(0, 0.2, shared=1)}
    return eis.robustness([summed("well", both), summed("ill", ill)], worlds=120, patients=512)


def test_the_auc_of_an_unknown_shift(shifted):
    exact = ndtr((shifted.unknowns["m"] + shifted.unknowns["n"]) / np.sqrt(2))
    found = shifted.worlds.query("feature == 'y'")["auc"]
    assert found.to_numpy() == pytest.approx(exact.to_numpy(), abs=0.005)
    spread = shifted.summary.query("feature == 'y'")[["low", "median", "high"]].to_numpy()[0]
    assert spread == pytest.approx(ndtr(stats.norm(1, 0.2**0.5).ppf([0.05, 0.5, 0.95]) / np.sqrt(2)), abs=0.01)


def test_the_unknowns_are_ranked_by_their_share(shifted):
    drivers = shifted.drivers.query("feature == 'y'")
    assert drivers["input"].tolist() == ["m", "n", "both"]
    assert drivers["share"].tolist() == pytest.approx([0.8, 0.2, 0], abs=0.03)


def test_a_transferred_threshold_suffers_from_what_moves_both_tissues(shifted):
    rows = shifted.summary.query("feature == 'indices'").set_index("training")
    width = rows["specificity_high"] - rows["specificity_low"]
    assert width["transferred"] > 2 * width["retrained"]


def test_the_spread_has_no_sampling_noise():
    models = [summed(name, {"x": normal(mean), "both": normal(shared=1)}) for mean, name in enumerate(["well", "ill"])]
    single = eis.robustness(models, worlds=12, patients=64).worlds.query("feature == 'y'")
    assert np.ptp(single["auc"]) < 1e-12


def test_one_tissue_is_set_against_each_and_all():
    means = {"near": 1, "parathyroid": 2, "far": -1}
    models = [summed(name, {"x": normal(mean), "both": normal(shared=1)}) for name, mean in means.items()]
    found = eis.robustness(models, worlds=3, patients=512).summary.query("feature == 'y'").set_index("against")
    each = ndtr(np.array([1, 3]) / np.sqrt(2))
    assert found["median"].to_dict() == pytest.approx({"near": each[0], "far": each[1], "all": each.mean()}, abs=0.005)


def test_robustness_needs_an_unknown():
    with pytest.raises(eis.InputError, match="only one world"):
        eis.robustness([summed(name, {"x": normal()}) for name in "ab"])


def test_a_sweep_follows_the_exact_curve_on_the_same_patients():
    models = [summed("well", {"x": normal()}), summed("ill", {"x": normal(), "m": eis.Uniform(low=0, high=3)})]
    curve = eis.sweep(models, "m", patients=512).query("feature == 'y'")
    exact = ndtr(curve["value"] / np.sqrt(2))
    assert curve["value"].tolist() == pytest.approx(np.linspace(0, 3, 9))
    assert curve["auc"].tolist() == pytest.approx(exact.tolist(), abs=0.005)
    assert (curve["low"] < exact).all()
    assert (exact < curve["high"]).all()
    close = eis.sweep(models, "m", np.linspace(1, 1.01, 6), patients=100).query("feature == 'y'")
    assert close["auc"].is_monotonic_increasing
    with pytest.raises(eis.InputError, match="None of the models depends on 'mm'"):
        eis.sweep(models, "mm")


def test_shapley_effects_of_a_linear_gaussian_model():
    weights, ranks = np.array([1, 2, 0, -1]), {"ab": 0.6, "bc": -0.5}
    model = summed("sum", dict.fromkeys("abcd", normal()), weights.tolist(), correlations=correlated(**ranks))
    covariance, exact = np.eye(4), np.zeros(4)
    covariance[[0, 1, 1, 2], [1, 0, 2, 1]] = 2 * np.sin(np.pi * np.repeat(list(ranks.values()), 2) / 6)
    for order in map(list, permutations(range(4))):  # what each input adds to those before it
        exact[order] += (weights[order] @ np.linalg.cholesky(covariance[order][:, order])) ** 2
    exact /= exact.sum()
    found = eis.sensitivity_analysis(model).indices
    assert set(found["method"]) == {"prcc", "spearman", "shapley"}
    shapley = found.query("method == 'shapley'")
    assert shapley["value"].tolist() == pytest.approx(exact, abs=0.005)
    assert (shapley["low"] - 0.001 < exact).all()
    assert (exact < shapley["high"] + 0.001).all()


@pytest.mark.parametrize(
    ("ranks", "message"),
    [
        ({"ab": 0.9, "bc": 0.9, "ac": -0.9}, "impossible together"),
        ({"ab": 0.9, "bc": 0.9}, "not listed has 0"),
        ({"ab": 0.5, "ba": 0.5}, "given once"),
        ({"aa": 0.5}, "two inputs"),
        ({"az": 0.5}, "'z' is correlated"),
        ({"ab": 1.5}, "less than 1"),
    ],
)
def test_impossible_correlations_are_refused(ranks, message):
    with pytest.raises(eis.InputError, match=message):
        summed("sum", dict.fromkeys("abc", normal()), correlations=correlated(**ranks))


def test_an_unknown_cannot_follow_what_differs_between_patients():
    model = summed("sum", {"a": normal(shared=1), "b": normal()}, correlations=correlated(ab=0.5))
    with pytest.raises(eis.InputError, match="impossible with those values of `shared`"):
        eis.cohort(model, 5, worlds=5)


def test_inputs_that_a_table_lacks_follow_those_that_it_gives():
    model = summed("sum", dict.fromkeys("abc", normal()), correlations=correlated(ab=0.8))
    patients = eis.cohort(model, 20_000, inputs=pd.DataFrame({"A": [-1, 2], "slide": ["x", "y"]}))
    latent, by_row = 2 * np.sin(np.pi * 0.8 / 6), patients.groupby("a")
    assert by_row.size().to_dict() == {-1: 10_000, 2: 10_000}
    assert by_row["b"].mean().tolist() == pytest.approx([-latent, 2 * latent], abs=0.02)
    assert by_row["b"].var().tolist() == pytest.approx([1 - latent**2] * 2, abs=0.02)
    assert patients["c"].var() == pytest.approx(1, abs=0.03)


LINKED = '[[correlations]]\ninputs = ["x_cell_um", "y_cell_um"]\nrank = 0.9\n'


def test_correlations_reach_every_command(run):
    Path("linked.toml").write_text(f'base = "parathyroid"\n{LINKED}')
    run("init linked.toml --out again.toml")
    assert eis.load_study("again.toml").correlations == eis.load_study("linked.toml").correlations
    Path("only.toml").write_text(LINKED)
    run("cohort parathyroid --study only.toml --patients 2000 --out cohort.csv")
    assert pd.read_csv("cohort.csv")[["x_cell_um", "y_cell_um"]].corr("spearman").iloc[0, 1] == pytest.approx(
        0.9, abs=0.02
    )
    assert "Shapley" in run("sensitivity parathyroid --study linked.toml --output fmid --tolerance 0.02 --out s")
    assert pd.read_csv("s/sensitivity.csv").query("method == 'shapley'")["value"].sum() == pytest.approx(1)


def test_inference_uses_the_correlations(tmp_path):
    (path := tmp_path / "linked.toml").write_text(f'base = "parathyroid"\n{LINKED}')
    truth = eis.cohort("parathyroid", 30, study=path, error=eis.MeasurementError(), spectrum=True)
    found = eis.infer(truth.filter(regex=r"^[ZX]\d+$"), "parathyroid", study=path).table
    assert found[["x_cell_um", "y_cell_um"]].corr("spearman").iloc[0, 1] > 0.9
    assert truth["y_cell_um"].between(found["y_cell_um_low"], found["y_cell_um_high"]).mean() > 0.75


def test_a_lab_gives_its_own_histology(run):
    Path("slides.csv").write_text("Histology\n\nTissue;D_ECS_um\nThyroid;0,3\nParathyroid;0,5\nparathyroid;0,6\n")
    run("cohort thyroid parathyroid --from slides.csv --patients 10 --out cohort.csv")
    counts = pd.read_csv("cohort.csv").value_counts(["tissue", "d_ecs_um"]).to_dict()
    assert counts == {("thyroid", 0.3): 10, ("parathyroid", 0.5): 5, ("parathyroid", 0.6): 5}
    Path("slides.csv").write_text("d_ecs_um\n0.5\n50\n")
    with pytest.raises(SystemExit, match=r"slides.csv.*row 3"):
        run("cohort parathyroid --from slides.csv --patients 10 --out cohort.csv")


def test_a_sweep_builds_what_it_needs(run):
    run("sweep thyroid parathyroid --vary ecs_conductivity --value 0.9 --value 1.3 --runs 20 --patients 100 --out out")
    assert len(list(Path("out/emulators").glob("*.csv"))) == 2
    curve = pd.read_csv("out/sweep.csv")
    assert list(curve.columns[:6]) == ["value", "feature", "training", "auc", "low", "high"]
    assert (curve.query("feature == 'Z14'")["auc"] > 0.9).all()


def test_a_table_of_histology_loses_no_row_and_mixes_no_tissues():
    pair, table = (
        ["thyroid", "parathyroid"],
        pd.DataFrame({"Kind": ["Thyroid", "parathyroid", "node"], "d_ecs_um": [0.3, 0.5, 0.6]}),
    )
    with pytest.warns(eis.Caution, match="left out: node"), pytest.warns(eis.Caution, match="not its inputs: Follicle"):
        assert eis.cohort(pair, 2, inputs=table.assign(Follicle=90.0))["d_ecs_um"].tolist() == [0.3, 0.3, 0.5, 0.5]
    for label in ("Parathyroid gland", "parathyriod", "*parathyroid*", None):
        with pytest.raises(eis.InputError, match="row 2"):
            eis.cohort(pair, 2, inputs=table.assign(Kind=["Thyroid", "parathyroid", label]))


def test_an_effect_that_is_a_hump_is_ranked_or_left_blank():
    inputs = {"x": normal(), "m": eis.Uniform(low=-1, high=1, shared=1), "idle": normal(shared=1)}
    ill = Function.of(lambda t: t["x"] + t["m"] ** 2, eis.Study(name="ill", inputs=inputs, outputs=("y",)), ["y"])
    few, enough = (eis.robustness([summed("well", {"x": normal()}), ill], worlds=n, patients=64) for n in (9, 10))
    assert few.drivers["share"].isna().all()
    assert enough.drivers.query("feature == 'y' and input == 'm'")["share"].item() > 0.95


def test_an_error_that_cannot_be_applied_is_refused():
    with pytest.raises(eis.InputError, match="needs the whole spectrum"):
        eis.sweep([summed(name, {"x": normal()}) for name in "ab"], "x", error=eis.MeasurementError(noise_sd=0.5))


def test_shared_alone_keeps_the_distribution(tmp_path):
    (path := tmp_path / "unknown.toml").write_text("[inputs]\nd_para_mm = { shared = 1 }")
    assert eis.load_emulator("parathyroid").under(path).study.inputs["d_para_mm"] == eis.Uniform(
        low=3, high=8, shared=1
    )
