"""Small files in the forms that people bring, through the command line. Their numbers are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulator as eis

INPUTS = Path(__file__).parent / "data/inputs"


@pytest.mark.parametrize(
    "path", [*sorted(INPUTS.glob("noise-*")), INPUTS / "cellprofiler-nuclei.csv"], ids=lambda p: p.stem
)
def test_noise_scores_at_chance(run, path):
    label = "dx" if path.name.startswith("noise") else "Metadata_Class"
    run(f"classify {path} --label {label} --out out")
    scores = pd.read_csv("out/scores.csv").query("level == 'row'")
    assert scores["auc"].between(0.25, 0.7).all()


def test_object_numbers_are_no_features():
    samples = eis.roc(INPUTS / "cellprofiler-nuclei.csv", label="Metadata_Class").samples
    assert (samples.group, samples.features) == ("ImageNumber", ("AreaShape_Area", "AreaShape_Eccentricity"))


def test_samples_may_be_in_columns():
    row = eis.roc(INPUTS / "peaks-samples-in-columns.csv", label="Label").auc.set_index("feature").loc["101.05__30"]
    assert row[["auc", "positives", "negatives"]].tolist() == [1, 6, 6]


def test_a_threshold_between_neighbouring_floats_parts_them():
    assert eis.roc(INPUTS / "roc-near-tie.csv", label="sick").auc["threshold"].item() == 0.3


@pytest.mark.parametrize(
    ("name", "output", "runs", "prcc"),
    [
        ("failed-runs-as-minus-one.csv", "y", 30, {"x1": 0.98, "x2": 0.92, "x3": -0.03}),
        ("ansys-design-points.csv", "P3", 12, {"P1": 0.932, "P2": -0.938}),
        ("comsol-sweep.csv", "Resistance (Ω)", 12, {"gap (mm)": 0.932, "sigma (S/m)": -0.938}),
        ("comsol-sweep-two-columns.csv", "Resistance (Ω)", 12, {"gap (mm)": 1}),
    ],
)
def test_a_simulators_own_export(run, name, output, runs, prcc):
    run(f"correlate {INPUTS / name} --output '{output}' --out out")
    found = pd.read_csv("out/sensitivity.csv").query("method == 'prcc'")
    assert found.set_index("input")["value"].to_dict() == pytest.approx(prcc, abs=0.006)
    assert set(found["samples"]) == {runs}


def test_dakotas_table(run):
    assert eis.read_table(INPUTS / "dakota-tabular.dat").shape == (40, 6)
    said = run(f"train {INPUTS / 'dakota-tabular.dat'} --output response_fn_1 --out m.json")
    assert "10 runs have failed, to judge by -1 in response_fn_1" in said
    model = eis.load_emulator("m.json")
    assert (model.inputs, len(model.runs)) == (("x1", "x2", "x3"), 30)
    run(f"correlate {INPUTS / 'dakota-tabular.dat'} --output response_fn_1 --failed none --out out")
    assert set(pd.read_csv("out/sensitivity.csv")["samples"]) == {40}


@pytest.mark.filterwarnings("ignore::emulator.Caution")
@pytest.mark.parametrize(
    "name",
    [
        "polar-neg-phase.csv",
        "no-header-polar.csv",
        "ad5933-eval.csv",
        "ad5933-eval-one-kept.csv",
        "powersuite-zimg.tsv",
        "palmsens-utf16.csv",
        "comsol-spectrum.csv",
    ],
)
def test_one_spectrum_in_many_forms(name):
    """Each holds Z = 100 + 400 / (1 + jf / 10 kHz)."""
    spectra = eis.read_spectra(INPUTS / name)
    found = eis.indices(spectra, (100, 1e6))[["Z1", "Z14", "fmid"]]
    np.testing.assert_allclose(found, [[499.96, 100.04, 10_000]], rtol=1e-5)
    np.testing.assert_allclose(spectra.at(1e4), [[[300]], [[-200]]], rtol=1e-5)
