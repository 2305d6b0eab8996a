import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtr, ndtri

import emulator as eis
from emulator.cohorts.worlds import Worlds
from emulator.inference.likelihood import Likelihood
from emulator.inference.prior import Prior
from emulator.inference.tempering import annealed, temper
from emulator.study.inputs import Correlation, UncertainInputs

pytestmark = pytest.mark.filterwarnings("ignore::emulator.Caution")
WIDE, BOX = eis.Normal(mean=0, sd=1, low=-7, high=7), eis.Uniform(low=-1, high=1)


def inputs(count, distribution):
    return {f"x{k}": distribution for k in range(count)}


def as_function(outputs):
    return lambda table: pd.DataFrame({f"y{k}": y for k, y in enumerate(outputs(table.to_numpy().T))})


def observed(values, sd):
    return {f"y{k}": (value, sd) for k, value in enumerate(values)}


def test_a_linear_gaussian_posterior_is_exact():
    """With correlated inputs, an output that is measured twice, and a discrepancy that its repeats share."""
    rng = np.random.default_rng(0)
    matrix, prior = rng.normal(size=(3, 6)), np.eye(6)
    correlation = Correlation(inputs=("x0", "x1"), rank=0.6)
    prior[0, 1] = prior[1, 0] = correlation.latent
    study = eis.Study(inputs=inputs(6, WIDE), outputs=("y0", "y1", "y2"), correlations=(correlation,))
    rows = pd.DataFrame({"output": ["y0", "y1", "y2", "y2"], "value": [1, -2, 0.5, 0.7], "sd": [0.05, 0.1, 0.2, 0.2]})
    found = eis.calibrate(rows.assign(discrepancy=[0, 0, 0.3, 0.3]), as_function(lambda x: matrix @ x), study=study)
    design, errors = matrix[[0, 1, 2, 2]], np.diag(rows["sd"] ** 2) + 0.09 * np.outer(*[[0, 0, 1, 1]] * 2)
    gain = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + errors)
    whitener = np.linalg.inv(np.linalg.cholesky(prior - gain @ design @ prior))
    standard = (found.posterior.to_numpy() - gain @ rows["value"].to_numpy()) @ whitener.T
    assert standard.mean(axis=0) == pytest.approx(0, abs=0.06)
    assert np.cov(standard.T) == pytest.approx(np.eye(6), abs=0.08)
    assert found.effective_size > 3000


@pytest.mark.parametrize(
    "prior",
    [
        eis.Uniform(low=0.1, high=9),
        eis.LogUniform(low=0.1, high=9),
        eis.Normal(mean=2, sd=2, low=0.1, high=9),
        eis.LogNormal(median=1, geometric_sd=2, low=0.1, high=9),
    ],
    ids=str,
)
def test_each_distribution_is_the_prior_that_it_says(prior):
    found = eis.calibrate({"y0": (1, 0.8)}, as_function(lambda x: [np.log(x[0])]), study={"x": prior})
    grid = prior.quantile(np.linspace(0, 1, 20_001))
    assert prior.probability(grid) == pytest.approx(np.linspace(0, 1, 20_001), abs=1e-9)
    shares = stats.norm.pdf(np.log(grid), 1, 0.8).cumsum()
    assert stats.kstest(np.interp(found.posterior["x"], grid, shares / shares[-1]), "uniform").statistic < 0.035


def test_every_mode_is_found_with_its_weight():
    """Eight modes, among three idle inputs. x0's slope is twice as steep below 0, so that side has a third."""
    function = as_function(lambda x: [np.maximum(x[0], -2 * x[0]), x[1] ** 2, x[2] ** 2])
    found = eis.calibrate(observed([0.6, 0.4, 0.3], 0.01), function, study=inputs(6, BOX))
    modes = np.bincount((found.posterior.iloc[:, :3] > 0) @ [4, 2, 1]) / len(found.posterior)
    assert modes == pytest.approx([1 / 12] * 4 + [1 / 6] * 4, abs=0.025)
    assert found.summary["modes"].tolist() == [2, 2, 2, 1, 1, 1]
    assert found.undetermined == ["x3", "x4", "x5"]


def test_ranks_are_uniform_on_a_curved_problem_of_ten_inputs():
    """Simulation-based calibration, with few truths. The benchmark has more, and an emulator."""

    def curved(x):
        return [x[0] + x[1] ** 2 + x[2] * x[3], np.sin(2 * x[4]) + x[5] * x[6], x[7] ** 2 + x[8] ** 2 + 0.3 * x[9]]

    rng, ranks, misfits = np.random.default_rng(0), [], []
    for seed in range(6):
        y = curved(truth := rng.uniform(-1, 1, 10)) + rng.normal(0, 0.15, 3)
        draws = eis.calibrate(observed(y, 0.15), as_function(curved), study=inputs(10, BOX), seed=seed).posterior
        ranks += list((draws < truth).mean())
        misfits += list((np.transpose(curved(draws.to_numpy().T)) < curved(truth)).mean(axis=0))
    assert min(stats.kstest(each, "uniform").pvalue for each in (ranks, misfits)) > 0.01


def test_a_thin_arm_gets_its_weight_within_the_reported_error():
    """A tenth of this posterior is an arm towards x2 = −1. One last stage left this seed 4.6 errors out."""
    y, rng = np.array([-0.83853209, -0.2081161, 1.06356536, -0.70685328]), np.random.default_rng(0)

    def misses(x):
        a, b = x[0] + x[1] ** 2 + 0.5 * x[2] * x[3], np.sin(2 * x[2]) + x[4] * x[5]
        return (np.array([a, b, x[6] ** 2 + x[7] ** 2 + 0.3 * x[0], np.exp(0.7 * x[8]) * x[1] + x[4]]).T - y) / 0.05

    # Importance sampling, in which x0, x4 and x6² + x7² are solved for, each with a Jacobian of 1.
    x, noise = rng.uniform(-1, 1, (10, 2**21)), rng.normal(size=(3, 2**21))
    x[[0, 4]] += 0.05 * (noise[:2] - misses(x).T[[0, 3]])
    z = np.sqrt(np.abs(y[2] - 0.3 * x[0] + 0.05 * noise[2])) * np.exp(1j * np.pi * x[6])
    x[6], x[7] = z.real, z.imag
    weights = np.exp(-(misses(x)[:, 1] ** 2) / 2) * (np.abs(x) < 1).all(axis=0)
    prior = Prior(UncertainInputs(inputs(10, BOX)))
    found = temper(lambda x: np.square(misses(x.T)).sum(axis=1) / 2, prior, annealed, np.random.default_rng(40))
    error = found.inputs.std(axis=0) * np.sqrt(1 / found.effective_size + weights @ weights / weights.sum() ** 2)
    assert np.abs((found.inputs.mean(axis=0) - x @ weights / weights.sum()) / error).max() < 4


@pytest.mark.parametrize("sd", [0.1, 0.002])
def test_the_share_not_ruled_out_is_the_volume_of_a_box(sd):
    found = eis.calibrate(observed([0.2, -0.3, 0], sd), as_function(lambda x: x[:3]), study=inputs(4, BOX))
    assert found.share_not_ruled_out == pytest.approx((3 * sd) ** 3, rel=0.2)
    assert stats.kstest(found.not_ruled_out["x0"], stats.uniform(0.2 - 3 * sd, 6 * sd).cdf).statistic < 0.05
    assert found.not_ruled_out["implausibility"].max() <= 3


@pytest.mark.parametrize(
    ("values", "at_fault"),
    [([0.3, 0.3, 0.3, 50], ["y3"]), ([0.3, -0.5, 0.3, 0], ["y1"]), ([0.3, 0.3, 0.3, 1.3], ["y3"])],
)
def test_what_nothing_explains_has_no_posterior(values, at_fault):
    function = as_function(lambda x: [x[0], x[0], x[0], x[1]])
    with pytest.warns(eis.Caution, match=f"nothing explains {at_fault[0]}"):
        found = eis.calibrate(observed(values, 0.05), function, study=inputs(2, BOX))
    assert (found.fits, len(found.posterior), len(found.summary), found.at_fault) == (False, 0, 0, at_fault)
    assert found.share_not_ruled_out == 0
    assert eis.calibrate(observed(values, 20), function, study=inputs(2, BOX)).fits


def test_two_that_conflict_are_both_named():
    found = eis.calibrate(observed([0.5, -0.5, 0], 0.02), as_function(lambda x: x[[0, 0, 1]]), study=inputs(2, BOX))
    assert found.at_fault == ["y0", "y1"]
    assert "conflicts" in found.describe()[1]


@given(st.integers(0, 1000))
def test_the_likelihood_is_the_normal_density(seed):
    rng = np.random.default_rng(seed)
    mapping, y, values = rng.normal(size=(3, 4)), rng.normal(size=4), rng.normal(size=(2, 3))
    own, other = (stats.wishart(6, np.eye(k)).rvs(random_state=rng) for k in (3, 4))
    likelihood, scales = Likelihood(mapping, other, own), np.vstack([np.ones(3), rng.uniform(0.3, 3, 3)])
    local = likelihood.misfit(y, values, scales * np.sqrt(np.diag(own)))[1]
    for k, scale in enumerate(scales):
        exact = stats.multivariate_normal(
            values[k] @ mapping, other + mapping.T @ (np.outer(scale, scale) * own) @ mapping
        )
        assert likelihood.constant - local[k] - 2 * np.log(2 * np.pi) == pytest.approx(exact.logpdf(y))
    assert likelihood.misfit(y, values)[1][0] == pytest.approx(local[0])


def simulate(table):
    return table.assign(
        u=np.sin(4 * table["a"]) + 3 * table["b"] ** 2, v=np.cos(5 * table["b"]) * table["a"] + table["a"]
    )


def test_a_second_wave_narrows_what_is_not_ruled_out(run):
    Path("box.toml").write_text(
        'outputs = ["u", "v"]\n[inputs]\n'
        + "".join(f'{name} = {{ distribution = "uniform", low = 0, high = 1 }}\n' for name in "ab")
    )
    simulate(eis.hypercube("box.toml", 14)).to_csv("runs.csv", index=False)
    truth = simulate(pd.DataFrame({"a": [0.7], "b": [0.35]})).iloc[0]
    Path("observed.csv").write_text(
        f"Measured in May\n\nOutput;Value;SD\nU;{truth['u']};0.005\nv;{truth['v']};0.005\n".replace(".", ",")
    )
    run("train runs.csv --study box.toml --out first.json")
    assert "More runs would help" in run("calibrate observed.csv first.json --out first")
    simulate(proposed := pd.read_csv("first/next_runs.csv")).to_csv("more.csv", index=False)
    assert len(proposed.merge(pd.read_csv("first/not_ruled_out.csv").drop_duplicates())) == 20
    run("calibrate observed.csv first.json --add more.csv --out second")
    first, second = (
        pd.read_csv(f"{wave}/calibration.csv")["share_not_ruled_out"].item() for wave in ("first", "second")
    )
    slopes = [[4 * np.cos(2.8), 2.1], [np.cos(1.75) + 1, -3.5 * np.sin(1.75)]]
    assert second == pytest.approx(0.03**2 / np.linalg.det(slopes), rel=0.15)  # as for the simulator itself
    assert first > 1.5 * second
    for wave in ("first", "second"):  # the first is wide enough only because the emulator's error counts
        assert np.hypot(*(pd.read_csv(f"{wave}/posterior.csv") - truth[["a", "b"]]).to_numpy().T).min() < 0.01
    assert len(eis.load_emulator("second/emulator.json").runs) == 34
    assert {"corner.png", "check.svg", "summary.csv"} <= {path.name for path in Path("second").iterdir()}
    with pytest.raises(SystemExit, match="no run of u is new"):
        run("calibrate observed.csv second/emulator.json --add more.csv --out third")

    Path("observed.csv").write_text("output,value,sd\nu,400,0.1\nv,0.5,0.1\n")
    with pytest.raises(SystemExit, match=r"no posterior. At fault:\n- u was 400 ± 0.1; the model gives .*\nCheck"):
        run("calibrate observed.csv first.json --out first")
    assert not Path("first/posterior.csv").exists()


def test_a_posterior_of_dependent_runs_goes_on_to_a_cohort(run):
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, 50)
    simulate(pd.DataFrame({"a": a, "b": (a + rng.uniform(0, 0.5, 50)) / 1.5})).to_csv("runs.csv", index=False)
    Path("observed.csv").write_text("output,value,sd\nu,1.66,0.05\nv,0.1,0.05\n")
    run("train runs.csv --output u --output v --out model.json")
    run("calibrate observed.csv model.json --out found")
    run("cohort model.json --from found/posterior.csv --patients 500 --out cohort.csv")
    assert pd.read_csv("cohort.csv")[["u", "v"]].median().tolist() == pytest.approx([1.66, 0.1], abs=0.05)


def test_a_spectrum_is_calibrated_as_infer_infers_it():
    model, error = eis.load_emulator("parathyroid-fascia"), eis.MeasurementError(gain_sd=0, phase_sd=0)
    real = eis.cohort(model, 1, spectrum=True, error=error, seed=2)[model.spectrum("real")]
    inferred = pd.concat(eis.infer(real, model, error=error, discrepancy_sd=0.02, seed=k).table for k in range(4)).mean(
        numeric_only=True
    )
    summary = eis.calibrate(
        {name: (z, 0.01 * z) for name, z in real.iloc[0].items()}, model, discrepancy_sd=0.02
    ).summary
    for name, low, high in summary[["input", "low", "high"]].to_numpy():
        assert [low, high] == pytest.approx(inferred[[f"{name}_low", f"{name}_high"]].tolist(), abs=0.1 * (high - low))


def test_two_models_are_parts_of_one_system():
    parts = [lambda t: pd.DataFrame({"sum": t["a"] + t["b"]}), lambda t: pd.DataFrame({"gap": t["a"] - t["b"]})]
    found = eis.calibrate({"sum": (0.6, 0.01), "gap": (0.2, 0.01)}, parts, study={"a": BOX, "b": BOX})
    assert found.summary["median"].tolist() == pytest.approx([0.4, 0.2], abs=0.002)


@pytest.mark.parametrize(
    ("text", "models", "message"),
    [
        ("output,value\nZ1,300", "thyroid", "no column 'sd'"),
        ("output,value,sd\nZ1,300,", "thyroid", "row 2, column 'sd': the cell is empty"),
        ("output,value,sd\nZ1,300,-1", "thyroid", "row 2, column 'sd'.*not negative"),
        ("output,value,sd\nfmidd,300,1", "thyroid", "row 2: there is no output 'fmidd'. Did you mean 'fmid'"),
        ("output,value,sd,discrepency\nZ1,300,1,5", "thyroid", "Did you mean 'discrepancy'"),
        ("output,value,sd\nZ1,300,0\nZ1,301,0", "thyroid", "row 2: the sd is 0"),
        ("output,value,sd\nZ1,300,1", "thyroid parathyroid", "'Z1' is an output of thyroid, parathyroid"),
        ("tissue,output,value,sd\nthyroid,Z1,300,1\nparathyroid,Z1,300,1", "thyroid parathyroid", "different distrib"),
        ("statistic,output,value,sd\nmedain,Z1,300,1", "thyroid", "Did you mean 'median'"),
        ("statistic,output,value,sd\nmedian,Z1,300,1", "thyroid parathyroid", "say whose median"),
        ("statistic,output,value,sd\nauc,Z1,72,1", "thyroid parathyroid", "from 0 to 1, not 72"),
        ("statistic,output,value,sd\nauc,Z1,0.7,1", "thyroid", "another tissue"),
        ("statistic,output,value,sd\nauc,Z1,0.7,1", "thyroid parathyroid", "only one world"),
        ("output,value,sd\n" + "Z1,300,1\n" * 301, "thyroid", "past the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_observations_are_refused(run, text, models, message):
    Path("observed.csv").write_text(text)
    with pytest.raises(SystemExit, match=f"observed.csv: .*{message}"):
        run(f"calibrate observed.csv {models} --out out")
    assert not Path("out").exists()


def tissue(label, **own):
    """y = a + b, where a is 0.64 unknown and common to both tissues."""
    stated = {"a": WIDE.model_copy(update={"shared": 0.64}), "b": WIDE} | own
    return eis.Study(name=label, inputs=stated, outputs=("y",))


def total(table):
    return pd.DataFrame({"y": table["a"] + table["b"]})


STUDIES = [tissue("well"), tissue("ill", b=eis.Normal(mean=1, sd=1, low=-6, high=8, shared=0.36))]


@pytest.fixture(scope="module")
def worlds():
    rows = {
        "statistic": ["median", "auc"],
        "output": "y",
        "tissue": ["well", ""],
        "value": [0.9, 0.6],
        "sd": [0.1, 0.03],
    }
    return eis.calibrate(pd.DataFrame(rows), [total, total], study=STUDIES)


def test_worlds_have_their_exact_posterior(worlds):
    """In a world, a's median is A ~ N(0, 0.64), ill's b has B ~ N(1, 0.36), and AUC = Φ(B / √(2 × 0.36 + 1 + 0.64))."""
    assert list(worlds.posterior) == ["world", "a", "b"]
    precision = 1 / 0.64 + 1 / 0.1**2
    assert worlds.posterior["a"].mean() == pytest.approx(0.9 / 0.1**2 / precision, abs=0.02)
    assert worlds.posterior["a"].std() == pytest.approx(precision**-0.5, rel=0.12)
    grid = 1 + 0.6 * ndtri(np.linspace(0, 1, 20_001)[1:-1])
    shares = stats.norm.pdf(ndtr(grid / np.sqrt(2.36)), 0.6, 0.03).cumsum()
    exact = np.interp([0.5, 0.05, 0.95], shares / shares[-1], grid)
    assert worlds.summary.iloc[1][["median", "low", "high"]].tolist() == pytest.approx(exact, abs=0.025)
    assert worlds.check["median"].tolist() == pytest.approx([0.9, 0.6], abs=0.04)


def test_robustness_and_cohorts_keep_to_the_worlds_that_fit(worlds):
    models = {"models": [total, total], "study": STUDIES}
    found = eis.robustness(**models, worlds=30, patients=512, among=worlds.posterior)
    assert found.summary.iloc[0][["low", "high"]].tolist() == pytest.approx([0.555, 0.655], abs=0.03)
    assert found.drivers.query("feature == 'y'").set_index("input")["share"].to_dict() == pytest.approx(
        {"b": 1, "a": 0}, abs=0.05
    )
    assert len(found.unknowns.round(6).merge(worlds.posterior.round(6), on=["a", "b"])) >= 30
    pooled = eis.cohort(**models, patients=20_000, inputs=worlds.posterior).query("tissue == 'well'")["a"]
    assert [pooled.mean(), pooled.std()] == pytest.approx([0.886, np.hypot(0.6, 0.1)], abs=0.03)
    assert eis.cohort(**models, patients=5, worlds=3, inputs=worlds.posterior)["world"].nunique() == 3
    with pytest.raises(eis.InputError, match="'c' is not an unknown"):
        eis.robustness(**models, among=worlds.posterior.assign(c=1))


def test_an_unknown_that_a_table_lacks_is_drawn():
    drawn = Worlds(STUDIES, 2000).among(pd.DataFrame({"a": [0.5] * 2000}), 0).table()
    assert drawn["a"].to_numpy() == pytest.approx(0.5)
    assert [drawn["b"].mean(), drawn["b"].std()] == pytest.approx([1, 0.6], abs=0.04)


def test_no_world_fits_and_the_statistic_is_named():
    rows = {"statistic": ["median", "sd"], "output": "y", "value": [0.5, 3], "sd": [0.1, 0.1]}
    found = eis.calibrate(pd.DataFrame(rows), total, study=STUDIES[0])
    assert found.check["at_fault"].tolist() == [False, True]
    assert "No world explains" in found.describe()[0]
    assert "sd of y in well was 3" in found.describe()[1]


def test_statistics_of_the_same_patients_share_their_error():
    """A normal sample's mean and median have a correlation of √(2/π) = 0.8, which forbids a gap that 0 would allow."""
    rows = pd.DataFrame({"statistic": ["median", "mean"], "output": "y", "value": [0, 0.35], "sd": 0.1})
    assert eis.calibrate(rows, total, study=STUDIES[0]).fits
    assert not eis.calibrate(rows.assign(cohort="ours"), total, study=STUDIES[0]).fits


def test_a_discrepancy_that_is_stated_once_holds_for_all_repeats():
    rows = pd.DataFrame({"output": "y0", "value": 0.1, "sd": 0.01, "discrepancy": [0.2, None, None]})
    found = eis.calibrate(rows, as_function(lambda x: x), study={"x": WIDE})
    assert found.posterior["x"].std() == pytest.approx((1 + 1 / 0.2**2) ** -0.5, rel=0.05)


def test_waves_keep_their_runs_and_a_fixed_input_stays_fixed(run):
    for seed, name in enumerate(("first", "second", "third")):
        simulate(
            pd.DataFrame(np.random.default_rng(seed).uniform(0.02 * seed, 1 - 0.1 * seed, (20, 2)), columns=["a", "b"])
        ).to_csv(f"{name}.csv", index=False)
    Path("observed.csv").write_text("output,value,sd\nu,1,0.1\n")
    Path("fixed.toml").write_text("[inputs]\nb = 0.3\n")
    run("train first.csv --output u --output v --out model.json")
    assert "has 60 runs" in run("calibrate observed.csv model.json --add second.csv --add third.csv --out out")
    run("calibrate observed.csv out/emulator.json --study fixed.toml --out out")
    run("cohort out/emulator.json --from out/posterior.csv --patients 50 --out cohort.csv")
    assert set(pd.read_csv("cohort.csv")["b"]) == {0.3}
    with pytest.raises(eis.InputError, match="Check their units"):
        eis.add_runs("model.json", pd.read_csv("second.csv").eval("u = 1000 * u"))


def test_results_among_failed_runs_say_so(run):
    """The two modes, a = ±0.7, are equally likely, and the simulator fails at one of them."""
    study = eis.Study(name="corner", inputs={"a": BOX, "b": BOX}, outputs=["square"])
    runs = eis.hypercube(study, 40).assign(square=lambda t: (1 + t.a**2 + 0.01 * t.b).mask((t.a > 0.5) & (t.b > 0.4)))
    assert 0 < runs["square"].isna().sum() < 4  # too few for the note on the emulator as a whole
    eis.save_emulator(eis.train(runs, study), "corner.json")
    Path("narrow.toml").write_text('[inputs]\nb = { distribution = "uniform", low = 0.6, high = 0.9 }')
    Path("observed.csv").write_text("output,value,sd\nsquare,1.5,0.02")
    for line in (
        "calibrate observed.csv corner.json --study narrow.toml --out fit",
        "cohort corner.json --from fit/posterior.csv --patients 10 --out cohort.csv",
        "predict corner.json fit/posterior.csv --out predicted.csv",
    ):
        assert 35 < int(re.search(r"(\d+)% of .* among runs that failed", run(line))[1]) < 55
    pd.DataFrame({"a": [-0.7], "b": [0.7]}).to_csv("safe.csv", index=False)
    assert "failed" not in run("predict corner.json safe.csv --out predicted.csv")
    with pytest.raises(eis.InputError, match="every run failed to give square"):
        eis.add_runs("corner.json", runs[runs["square"].isna()])


@pytest.mark.parametrize(
    "text",
    [
        "output,value,sd\nSquare,1.49,0.02\nSquare,1.51,0.02\nTotal,3.0,0.04",
        "output,value,sd\nSquare,1.49,0.02\nSquare,1.51,0.02\nMean,7,0.05",
        "Statistic,output,value,sd\nauc,Z1,0.4,0.06\nmedian,Z1,300,10\nsd,Z1,50,5",
    ],
)
def test_an_observation_is_no_footer(text, tmp_path):
    (tmp_path / "observed.csv").write_text(text)
    assert len(eis.read_table(tmp_path / "observed.csv")) == 3
