"""The surgery studies, an error in phase, and spectra with no dispersion."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import emulator as eis
from emulator.report.tissue import draw_cells, draw_follicles, draw_section
from emulator.study.files import SURGERY_STUDIES


def complex_spectra(table):
    return table.filter(regex=r"^Z\d+$").to_numpy() + 1j * table.filter(regex=r"^X\d+$").to_numpy()


@pytest.fixture(scope="module")
def flattish():
    """Fat under fascia, which has no dispersion in this band unless the fascia is very capacitive."""
    inputs = {"d_fascia_mm": 0.3, "fascia_permittivity": eis.LogUniform(low=1e3, high=1e6)}
    inputs["fat_conductivity"] = eis.Uniform(low=0.2, high=0.3)
    study = eis.Study(
        name="flat", inputs=inputs, materials={"bed": "fat"}, frequencies_hz=np.geomspace(1e3, 3e4, 6).tolist()
    )
    with pytest.warns(eis.Caution, match="no dispersion"):
        runs = eis.simulate(study, 45, jobs=1)
    return runs, eis.train(runs, study, spectrum=True, outputs=["fmid"])


@pytest.mark.parametrize("name", SURGERY_STUDIES)
def test_predictions_are_physical_even_in_the_corners(name):
    model = eis.load_emulator(name)
    corners = model.study.uncertain.at(np.random.default_rng(0).integers(2, size=(3000, len(model.inputs))) * 1.0)
    found = model(corners)
    assert (found.filter(regex="^Z|_") > 0).all(axis=None)
    assert (found.filter(regex="^X") < 0).all(axis=None)
    assert found["fmid"].dropna().between(76, 625e3).all()
    assert found["fmid"].isna().tolist() == (found["Z14"] >= 0.99 * found["Z1"]).tolist()


def test_every_view_of_a_spectral_emulator_agrees(tmp_path):
    model = eis.load_emulator("parathyroid-surgery")
    inputs = eis.hypercube("parathyroid-surgery", 200, seed=3)
    means, predicted = model(inputs), model.predict(inputs)
    pd.testing.assert_frame_equal(predicted[means.columns], means)
    pd.testing.assert_frame_equal(model.select("fmid", "X3")(inputs), means[["fmid", "X3"]])
    np.testing.assert_allclose(eis.indices(means)["fmid"], means["fmid"])
    drawn = model.select("Z14", "fmid").draws(200)(inputs)
    ratios = drawn.std(axis=2) / predicted[["Z14_sd", "fmid_sd"]]
    assert ratios[means["Z14"] < 0.9 * means["Z1"]].notna().all(axis=None)  # a draw of a flatter one may have no fmid
    spread = ratios.median()
    assert ((spread > 0.5) & (spread < 1.5)).all()


def test_the_phase_errs_as_much_as_the_size_unless_told_otherwise():
    exact = complex_spectra(eis.cohort("thyroid-fascia", 3000, spectrum=True))
    errors = [
        np.log(complex_spectra(eis.cohort("thyroid-fascia", 3000, spectrum=True, error=error)) / exact)
        for error in (eis.MeasurementError(noise_sd=0.02), eis.MeasurementError(noise_sd=0.02, phase_sd=0))
    ]
    assert [error.imag.std() for error in errors] == pytest.approx([0.02, 0], abs=3e-4)
    assert [error.real.std(axis=1, ddof=1).mean() for error in errors] == pytest.approx([0.02] * 2, rel=0.03)


def test_the_likelihood_has_the_cohorts_error():
    """Under thick fascia the reactance is twice the resistance, so an error in phase is most of the real part's."""
    error, study = eis.MeasurementError(phase_sd=0.03), {"d_fascia_mm": eis.Uniform(low=0.4, high=0.5)}
    spectra = eis.cohort("parathyroid-fascia", 30, study=study, spectrum=True, error=error)
    with_phase, without = (
        eis.infer(spectra, "parathyroid-fascia", error=each).table["fit_p_value"]
        for each in (error, eis.MeasurementError(phase_sd=0))
    )
    assert 0.3 < with_phase.mean() < 0.7
    assert (without < 0.01).mean() > 0.4


@pytest.mark.filterwarnings("ignore::emulator.Caution")
def test_a_flat_spectrum_has_a_blank_fmid_and_a_note_all_the_way(flattish):
    runs, model = flattish
    assert 0.2 < runs["fmid"].isna().mean() < 0.8
    assert (runs["note"] == "no dispersion").tolist() == runs["fmid"].isna().tolist()
    assert model(runs)["fmid"].isna().tolist() == runs["fmid"].isna().tolist()
    patients = eis.cohort(model, 200).assign(half=np.arange(200) % 2)
    assert (patients["note"] == "no dispersion").tolist() == patients["fmid"].isna().tolist()
    said = eis.classify(patients, label="half", classifiers="qda").samples.describe()
    assert any(f"fmid ({patients['fmid'].isna().sum()})" in line for line in said)
    indices = eis.sensitivity_analysis(model, outputs="fmid", tolerance=0.05).indices
    assert indices["value"].notna().all()
    assert indices["note"].str.contains("have no dispersion").all()


def test_every_command_takes_the_surgery_studies(run):
    run("init fat-surgery --out fat.toml")
    assert 'bed = "fat"' in Path("fat.toml").read_text(encoding="utf-8")
    assert eis.load_study("fat.toml").solves_as(eis.load_study("fat-surgery"))
    run("design fat-surgery --adaptive --runs 2 --out next.csv")
    run("simulate fat-surgery --inputs next.csv --jobs 1 --out runs.csv")
    run("validate fat-surgery runs.csv --out validation")
    run("predict fat-surgery runs.csv --output fmid --out predicted.csv")
    assert pd.read_csv("predicted.csv").eval("fmid / fmid_observed").between(0.5, 2).all()
    run(f"cohort {' '.join(SURGERY_STUDIES)} --patients 2 --spectrum --phase-sd 0.01 --out cohort.csv")
    run("compare cohort.csv fat-surgery lymph-node-surgery --out compared")
    run("infer cohort.csv fat-surgery thyroid-surgery --out inferred")
    assert (pd.read_csv("inferred/inference.csv").query("tissue == 'fat'")["p_fat"] > 0.5).all()
    run("sensitivity fat-surgery --output Z1 --tolerance 0.05 --out indices")


def test_drawings_name_each_layer():
    tissue = eis.Tissue(d_film_mm=0.02, d_fascia_mm=0.1, d_cover_mm=0.3, materials={"bed": "muscle"})
    axes = [draw(tissue, ax=Figure().subplots()) for draw in (draw_cells, draw_follicles, draw_section)]
    assert [text.get_text() for text in axes[2].get_legend().texts] == ["film 0.02 mm", "fascia 0.1 mm", "cover 0.3 mm"]
    assert "muscle" in [text.get_text() for text in axes[2].texts]
