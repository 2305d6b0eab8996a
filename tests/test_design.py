"""Any simulator stands in for any other, results carry their instrument, and arguments take any of their forms."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import emulator as eis
from emulator.report.validation import predicted_against_solved
from emulator.separability import call_blind, paper_protocol
from emulator.spectra.instrument import Instrument

pytestmark = pytest.mark.filterwarnings("ignore::emulator.Caution")
PAIR = ["thyroid", "parathyroid"]


def other(**keys):
    return eis.Study(**dict(eis.load_study("parathyroid")) | {"name": "other"} | keys)


OTHERS = {
    "circle": other().with_inputs(d_probe_mm=3.0),
    "discs": other().with_inputs(d_electrode_mm=0.4),
    "layout": other(probe={"drive_mm": [[-1.5, 0], [1.5, 0]], "sense_mm": [[-0.5, 0], [0.5, 0]]}),
    "frequencies": other(frequencies_hz=np.geomspace(1e3, 2e6, 14).tolist()),
}


@pytest.fixture(scope="module", params=list(OTHERS))
def foreign(request):
    """Runs of the parathyroid study under another instrument, and that study."""
    return eis.simulate(OTHERS[request.param], 8, jobs=1), OTHERS[request.param]


def test_another_instruments_simulator_is_never_pooled(foreign):
    models, spectra = ["thyroid", eis.Solver(foreign[1])], eis.cohort("thyroid", 2, spectrum=True)
    for pool in (
        lambda: eis.cohort(models, 2),
        lambda: eis.compare(spectra, models),
        lambda: eis.infer(spectra, models),
    ):
        with pytest.raises(eis.InputError, match="another probe or other frequencies"):
            pool()


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_another_instruments_runs_are_known_after_a_trip_through_pandas(foreign, tmp_path, kind):
    runs, path = foreign[0].drop(columns=["d_probe_mm", "d_electrode_mm"], errors="ignore"), tmp_path / f"runs.{kind}"
    runs.to_csv(path) if kind == "csv" else runs.to_excel(path)
    both = pd.concat([runs, eis.simulate("parathyroid", 1, jobs=1)]).assign(y=np.arange(9) % 2)
    for use in (
        lambda: eis.train(path, "parathyroid"),
        lambda: eis.validate("parathyroid", path),
        lambda: eis.train(both),
        lambda: eis.roc(both, label="y"),
    ):
        with pytest.raises(eis.InputError, match="another probe or other frequencies"):
            use()
    assert eis.validate(eis.Solver(foreign[1]), path).scores["relative_rmse"].max() < 1e-9
    predicted = eis.load_emulator("parathyroid").select("Z1").predict(path)
    assert predicted["instrument"].iloc[0] != predicted["instrument_observed"].iloc[0]


def test_an_emulator_with_no_study_keeps_the_instrument_of_its_runs(foreign, tmp_path):
    eis.save_emulator(eis.train(foreign[0], outputs=["Z1"]), tmp_path / "m.json")
    with pytest.raises(eis.InputError, match="another probe or other frequencies"):
        eis.cohort([eis.load_emulator("thyroid").select("Z1"), tmp_path / "m.json"], 2, assume_independent=True)


def test_spectra_of_another_probe_are_refused_and_other_frequencies_are_read_as_recorded(foreign):
    runs, study = foreign
    np.testing.assert_allclose(eis.indices(runs)["fmid"], runs["fmid"], rtol=1e-5)
    if study is not OTHERS["frequencies"]:
        with pytest.raises(eis.InputError, match="another probe"):
            eis.compare(runs, "parathyroid")


def test_the_top_of_the_band_has_one_name():
    runs = eis.simulate(other(frequencies_hz=np.geomspace(100, 1e6, 20).tolist()), 1, jobs=1)
    found = eis.indices(runs)
    assert "Z14" not in found
    assert found["Z20"].item() == runs["Z20"].item()


def test_a_blind_table_must_be_on_the_training_band():
    trained = eis.classify(eis.cohort(PAIR, 20), label="tissue", classifiers="qda")
    spectra = eis.cohort(PAIR, 5, spectrum=True, seed=1)
    assert call_blind(trained, eis.indices(spectra, (76, 625e3))).scores["auc"][0] > 0.9
    with pytest.raises(eis.InputError, match="Z1 at 1000 Hz and Z14 at 100000 Hz"):
        call_blind(trained, eis.indices(spectra, (1e3, 1e5)))


@given(st.lists(st.floats(1e-3, 1e9), min_size=2, max_size=30, unique_by=lambda f: round(np.log(f))), st.booleans())
def test_an_instrument_reads_back_from_its_text(hertz, ends):
    hertz = sorted(hertz)
    own = Instrument(count=len(hertz), frequencies_hz=(hertz[0], hertz[-1]) if ends else tuple(hertz), discs="1 mm")
    assert Instrument.parse(str(own)).agrees_with(own)
    assert str(Instrument.parse(str(own))) == str(own)


def test_a_labs_own_column_of_instruments_is_just_a_label():
    spectra = eis.cohort("thyroid", 2, spectrum=True).assign(instrument=["Gamry 600", "3 4 Hz or so"])
    assert eis.indices(spectra)["instrument_observed"].tolist() == ["Gamry 600", "3 4 Hz or so"]


def test_a_scalar_that_the_tissue_lacks_is_refused():
    inputs = eis.hypercube("thyroid", 2)
    for use, message in [
        (lambda: eis.simulate("thyroid", inputs=inputs.assign(bed_d_ecs_um=0.2)), "no effect on thyroid"),
        (lambda: eis.Solver(eis.load_study("thyroid").with_inputs(bed_d_ct_um=1.0)), "no effect on thyroid"),
        (
            lambda: eis.load_emulator("thyroid").predict(inputs.assign(d_para_mm=5)),
            "'d_para_mm': this is 5, but there is none",
        ),
    ]:
        with pytest.raises(eis.InputError, match=message):
            use()
    assert len(eis.load_emulator("thyroid")(inputs.assign(d_para_mm=np.nan))) == 2


def test_another_simulators_study_never_gets_a_built_in_emulator(tmp_path):
    study = other(outputs=["strain"])
    with pytest.raises(eis.InputError, match="different simulators"):
        eis.cohort("parathyroid", 2, study=study)
    with pytest.raises(eis.InputError, match="another simulator"):
        eis.run_study(study, out=tmp_path)


def test_no_name_is_taken():
    found = eis.sensitivity_analysis(lambda t: t.x + 2 * t.y, dict.fromkeys("xy", eis.Uniform(low=0, high=1))).indices
    assert found.query("method == 'sobol_total'")["value"].tolist() == pytest.approx([0.2, 0.8], abs=0.005)
    spectra = eis.cohort("parathyroid", 1, spectrum=True)
    row = eis.infer(spectra, PAIR, study=["thyroid", other(tissue="fascia")]).table.iloc[0]
    assert (row["p_tissue_fascia"] > 0.9, row["p_fascia"]) == (True, 0)


def test_any_simulator_makes_the_same_cohort():
    model = eis.load_emulator("parathyroid")
    expected = eis.cohort(model, 3, study={"d_para_mm": 4.0}, error=eis.MeasurementError())
    study = model.study.with_inputs(d_para_mm=4.0)
    for each in (eis.Solver("parathyroid"), model.draw(1), lambda table: model(table)):
        found = eis.cohort(each, 3, study=study, error=eis.MeasurementError())
        pd.testing.assert_frame_equal(found, expected, rtol=2e-3)


def test_a_draw_is_analysed_and_inferred_from_as_its_emulator_is():
    model = eis.load_emulator("parathyroid")
    ours, drawn = (eis.sensitivity_analysis(m, outputs="Z1", tolerance=0.05).indices for m in (model, model.draw()))
    np.testing.assert_allclose(drawn["value"], ours["value"], atol=1e-3)
    assert eis.infer(eis.cohort(model, 1, spectrum=True), model.draw()).table["fits_model"].item()


def test_a_name_a_path_and_an_object_are_alike(tmp_path):
    model, runs = eis.load_emulator("thyroid"), eis.load_runs(eis.load_study("thyroid"))
    eis.save_emulator("thyroid", saved := tmp_path / "m.json")
    eis.write_table(patients := eis.cohort(PAIR, 20, spectrum=True), table := str(tmp_path / "c.csv"))
    assert eis.validate("thyroid").scores.equals(eis.validate(model).scores)
    assert eis.validate(saved, "thyroid").scores.equals(eis.validate(model, runs).scores)
    assert eis.correlate("thyroid", outputs="fmid").equals(eis.correlate(runs, outputs=["fmid"]))
    assert eis.roc(table, label="tissue", features="fmid").auc.equals(
        eis.roc(patients, label="tissue", features=["fmid"]).auc
    )
    assert eis.classify(table, label="tissue", exclude="fmid", classifiers="qda").scores["classifier"].item() == "qda"
    assert len(paper_protocol(table, label="tissue", features="Z1")) == 3
    assert eis.indices(table)["fmid"].tolist() == eis.indices(eis.read_spectra(patients))["fmid"].tolist()
    assert model.select(["Z1", "fmid"]).outputs == model.select("Z1", "fmid").outputs
    eis.write_table(model.leave_one_out, held_out := tmp_path / "held.csv")
    assert predicted_against_solved(held_out, "Z1", ax=Figure().subplots()).get_xlabel() == "Solved Z1 (Ω)"


def test_a_journal_notices_an_edit_anywhere_in_the_solver(tmp_path):
    shutil.copytree(Path(eis.__file__).parent, tmp_path / "emulator", ignore=shutil.ignore_patterns("training_data"))
    command = [sys.executable, "-m", "emulator", "simulate", "thyroid", "--runs", "1", "--jobs", "1", "--out", "r.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with (tmp_path / "emulator/tissue/fem/line.py").open("a", encoding="utf-8") as source:
        source.write("EDITED = True\n")
    assert "version of the solver" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
