import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from emulator.core.errors import InputError
from emulator.simulation.design import hypercube
from emulator.simulation.solver import Solver
from emulator.spectra.dispersion import FREQUENCIES_HZ, mid_frequency
from emulator.study.distributions import LogNormal, LogUniform, Normal, Uniform
from emulator.study.files import BUILT_IN, load_study
from emulator.study.template import write_study

P = np.linspace(0, 1, 21)
OTHER = 'outputs = ["TAT,a"]\n[inputs]\n"k,ft" = { distribution = "uniform", low = -1, high = 2 }\nload = 3'
LINE = "[probe]\ndrive_mm = [[-1.5, 0], [1.5, 0]]\nsense_mm = [[-0.5, 0], [0.5, 0]]"


@pytest.fixture
def study(tmp_path):
    def load(text, name="mine.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_study(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Uniform(low=-1, high=3), stats.uniform(-1, 4).ppf(P)),
        (LogUniform(low=0.1, high=30), stats.loguniform(0.1, 30).ppf(P)),
        (Normal(mean=5, sd=2, low=4, high=11), stats.truncnorm(-0.5, 3, 5, 2).ppf(P)),
        (LogNormal(median=4, geometric_sd=2, low=2, high=32), 4 * 2 ** stats.truncnorm(-1, 3).ppf(P)),
    ],
)
def test_quantiles_match_scipy(ours, theirs):
    assert ours.quantile(P) == pytest.approx(theirs)


@given(st.integers(1, 60), st.integers(0, 1000))
def test_hypercube_fills_every_slice_once(runs, seed):
    study = load_study("thyroid-fascia")
    table = hypercube(study, runs, seed)
    assert table.equals(hypercube(study, runs, seed))
    for name, distribution in study.uncertain.varied.items():
        edges = distribution.quantile(np.linspace(0, 1, runs + 1))
        assert (np.histogram(table[name], edges)[0] == 1).all()


def test_fmid_of_a_debye_dispersion():
    f, corner = np.array(FREQUENCIES_HZ), np.array([[3e3], [2e4]])
    real = 50 + 200 / (1 + (f / corner) ** 2)
    exact = corner[:, 0] * np.sqrt(200 / ((real[:, 0] + real[:, -1]) / 2 - 50) - 1)
    assert mid_frequency(f, real) == pytest.approx(exact, rel=1e-2)  # PCHIP on octaves


def test_fmid_is_the_first_crossing_and_a_flat_spectrum_has_none():
    first, rising, flat = mid_frequency(10.0 ** np.arange(4), np.array([[1, 0, 1, 0], [0, 1, 2, 3], [2, 2, 2, 2.0]]))
    assert 1 < first < 10
    assert np.isnan([rising, flat]).all()


def test_bases_merge_in_order(study, tmp_path):
    (tmp_path / "probe.toml").write_text(f"frequencies_hz = [1e5, 1e3, 1e4]\n{LINE}\n[inputs]\nd_electrode_mm = 0.4")
    mine = study('\ufeffbase = ["parathyroid-fascia", "probe.toml"]\n[inputs]\nd_para_mm = 5')
    assert (mine.name, mine.label, mine.comparison) == ("mine", "parathyroid", "fascia")
    assert list(mine.uncertain.varied) == ["x_cell_um", "y_cell_um", "d_ecs_um", "d_fascia_mm"]
    assert mine.instrument.indices == ["Z1", "Z3", "fmid"]
    run = Solver(mine)(hypercube(mine, 1)).iloc[0]
    assert run.Z1 > run.Z3 > 0 > run.X3


@pytest.mark.parametrize("text", [*(f'base = "{name}"' for name in BUILT_IN), OTHER, f'base = "thyroid"\n{LINE}'])
def test_a_written_study_reads_back(study, tmp_path, text):
    original = study(text)
    write_study(original, tmp_path / "copy.toml")
    copy = load_study(tmp_path / "copy.toml")
    assert copy.model_dump(exclude={"name", "tissue"}) == original.model_dump(exclude={"name", "tissue"})
    with pytest.raises(InputError, match="exists already"):
        write_study(original, tmp_path / "copy.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tisue = 'x'", "unknown key 'tisue'. Did you mean 'tissue'"),
        ("[inputs]\nd_ecs = 1", "Did you mean 'd_ecs_um'"),
        ("[inputs]\ntissue = 'x'", "Move it to the top"),
        ("[inputs]\nd_ecs_um = '0,3'", "d_ecs_um: .* number, not '0,3'"),
        ("[inputs]\nd_ecs_um = true", "d_ecs_um: .* number"),
        ("[inputs]\nd_ecs_um = nan", "d_ecs_um: .* finite"),
        ("[inputs]\nd_ecs_um = 0,3", "not a TOML file.*line 3"),
        ("[inputs]\nd_ecs_um = {distribution='unifrom', low=1, high=2}", "Did you mean 'uniform'"),
        ("[inputs]\nd_ecs_um = {distribution='uniform', low=2, high=1}", "low = 2 must be below high = 1"),
        ("[inputs]\nd_ecs_um = {distribution='normal', mean=1, sd=1}", "d_ecs_um.*low: this key is missing"),
        ("[inputs]\nd_ecs_um = {distribution='normal', mean=300, sd=9, low=0.1, high=1}", "check their units"),
        ("[inputs]\nd_ecs_um = {distribution='log-normal', mean=1, sd=1, low=1, high=2}", "unknown key 'mean'"),
        ("[inputs]\nd_ecs_um = {distribution='uniform', low=0, high=1}", "d_ecs_um = 0 is impossible"),
        ("[inputs]\nd_follicle_um = 28", "d_follicle_um = 28, y_cell_um = 14.05.*two walls"),
        ("[inputs]\nd_membrane_nm = 2000", "x_cell_um = 3.01, d_membrane_nm = 2000"),
        ("[inputs]\nd_electrode_mm = {distribution='uniform', low=0.5, high=1.5}", "d_electrode_mm = 1.5.*overlap"),
        (f"{LINE}\n[inputs]\nd_probe_mm = 3", "one or the other"),
        ("[probe]\ndrive = [[0, 0], [1, 0]]", "Did you mean 'drive_mm'"),
        ("frequencies_hz = [100, 100]", "listed twice"),
    ],
)
def test_faults_are_named(study, text, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        study(f'base = "thyroid"\n{text}')


def test_a_loop_of_bases_and_a_misspelt_name_are_refused(study):
    with pytest.raises(InputError, match="its own base"):
        study('base = "mine.toml"')
    with pytest.raises(InputError, match="Did you mean 'thyroid-fascia'"):
        load_study("thyroid_fascia")
