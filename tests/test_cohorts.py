import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emulator as eis
from emulator import InputError, MeasurementError
from emulator.cohorts import patients as cohorts
from emulator.separability import auc

PAIR = ["thyroid-fascia", "parathyroid-fascia"]


def test_columns_and_distributions():
    table = eis.cohort(["thyroid", "parathyroid-fascia"], 3000)
    assert list(table.columns[:3]) == ["patient", "study", "tissue"]
    assert list(table.columns[-5:]) == ["Z1", "Z14", "fmid", "measured", "instrument"]
    assert table["patient"].is_unique
    thyroid = table[table["tissue"] == "thyroid"]
    assert thyroid["d_para_mm"].isna().all()
    assert (thyroid["d_fascia_mm"] == 0).all()
    follicles = stats.truncnorm((35 - 113.77) / 63.13, (303 - 113.77) / 63.13, 113.77, 63.13)
    assert stats.kstest(thyroid["d_follicle_um"], follicles.cdf).pvalue > 0.01


def test_the_seed_alone_decides_the_patients(monkeypatch):
    first = eis.cohort(PAIR, 9000, error=MeasurementError())
    with eis.using_cores(1):
        assert eis.cohort(PAIR, 9000, error=MeasurementError()).equals(first)
    monkeypatch.setattr(cohorts, "_CHUNK_VALUES", 14 * 1000)
    pd.testing.assert_frame_equal(eis.cohort(PAIR, 9000, error=MeasurementError()), first, rtol=1e-8)
    assert eis.cohort(PAIR[1], 10)["x_cell_um"].tolist() == first["x_cell_um"][9000:9010].tolist()
    assert eis.cohort(PAIR[0], 10, seed=1)["x_cell_um"].tolist() != first["x_cell_um"][:10].tolist()


def test_measurement_error_has_the_stated_form():
    clean = eis.cohort("thyroid", 2000, spectrum=True)
    noisy = eis.cohort(
        "thyroid", 2000, spectrum=True, error=MeasurementError(gain_sd=0.05, noise_sd=0.02), placements=3
    )
    assert noisy["placement"].head(4).tolist() == [1, 2, 3, 1]
    read, true = (t.filter(regex="^Z").to_numpy() + 1j * t.filter(regex="^X").to_numpy() for t in (noisy, clean))
    error = np.log(read / true.repeat(3, 0))
    real = error.real
    assert np.cov(error.imag.T) == pytest.approx(0.02**2 * np.eye(14), abs=0.08 * 0.02**2)
    assert np.cov(real.T) == pytest.approx(0.05**2 + 0.02**2 * np.eye(14), rel=0.08)
    assert abs(np.corrcoef(real[::3, 0], real[1::3, 0])[0, 1]) < 0.08
    found = eis.indices(eis.read_spectra(noisy))["fmid"]
    assert found.dropna().to_numpy() == pytest.approx(noisy["fmid"][found.notna()].to_numpy())


def test_emulated_patients_have_the_aucs_of_solved_ones():
    table = eis.cohort(PAIR, 25)
    solved = [eis.Solver(eis.load_study(name))(table[table["study"] == name]) for name in PAIR]
    for index in ("Z1", "Z14", "fmid"):
        emulated = auc(table[index][25:].to_numpy(), table[index][:25].to_numpy())
        assert emulated == pytest.approx(auc(solved[1][index].to_numpy(), solved[0][index].to_numpy()), abs=0.01)


def test_one_file_fixes_an_input_of_both_tissues(tmp_path):
    (tmp_path / "thin.toml").write_text("[inputs]\nd_fascia_mm = 0.03")
    table = eis.cohort(PAIR, 500, study=tmp_path / "thin.toml")
    assert set(table["d_fascia_mm"]) == {0.03}
    assert eis.roc(table, label="tissue").auc.set_index("feature")["auc"]["Z14"] > 0.95
    with pytest.raises(InputError, match=r"emulator 1 of 2.*Give a study for each"):
        eis.cohort(PAIR, 5, study="parathyroid-fascia")


def test_true_morphology_never_becomes_a_feature(run):
    run("cohort thyroid parathyroid --patients 60 --placements 2 --out cohort.csv")
    run("classify cohort.csv --label tissue --classifier qda --out scores")
    assert "patient" in run("roc cohort.csv --label tissue --positive parathyroid --out roc")
    assert pd.read_csv("roc/auc.csv")["feature"].tolist() == ["Z1", "Z14", "fmid"]
    assert set(pd.read_csv("scores/scores.csv")["level"]) == {"row", "group"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--patients 200000000 --out c.parquet", "past the limit"),
        ("--patients 5 --gain-sd 3 --out c.csv", "3% is 0.03"),
        ("--patients 2000000 --out c.xlsx", "past the limit"),
    ],
)
def test_refusals(run, options, message):
    with pytest.raises(SystemExit, match=message):
        run(f"cohort thyroid {options}")


def test_a_file_of_inputs_changes_nothing_else_even_if_it_lists_them_all(tmp_path):
    (tmp_path / "one.toml").write_text("[inputs]\nx_cell_um = 7\ny_cell_um = 7\nd_ecs_um = 0.5\nd_para_mm = 5")
    table = eis.cohort("parathyroid-fascia", 5, study=tmp_path / "one.toml")
    assert set(table["tissue"]) == {"parathyroid"}
    assert table["d_fascia_mm"].is_unique


def test_a_probe_cannot_measure_the_lower_scales():
    model = eis.train(eis.load_runs("parathyroid").head(30), outputs=["Z1", "cell_rho1"])
    with pytest.warns(eis.Caution, match="independent"):
        assert list(eis.cohort(model, 2).columns[3:]) == [*model.inputs, "Z1", "measured", "instrument"]
