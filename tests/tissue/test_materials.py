from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.constants import epsilon_0

import emulator as eis
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.study.files import SURGERY_STUDIES
from emulator.tissue.fem.unit_cell import effective_admittivity
from emulator.tissue.materials import NAMED, ColeCole, ConstantPhase
from emulator.tissue.parameters import SCALARS

CASES = pd.read_csv(Path(__file__).parents[1] / "data/spectra_surgery.csv", index_col="case")
F = np.array(FREQUENCIES_HZ)
GLAND = eis.Tissue(x_cell_um=7, y_cell_um=8, d_ecs_um=0.6, d_para_mm=5, d_film_mm=0.03, d_fascia_mm=0.1)


@pytest.fixture
def study(tmp_path):
    def load(text):
        (tmp_path / "s.toml").write_text(text, encoding="utf-8")
        return eis.load_study(tmp_path / "s.toml")

    return load


@pytest.mark.parametrize("name", CASES.index)
def test_matches_an_independent_solver(name):
    case = CASES.loc[name].dropna()
    materials = {"bed": case["bed"]} if "bed" in case else {}
    study = eis.Study(inputs=case[case.index.isin(SCALARS)].to_dict(), materials=materials)
    ours = eis.Solver(study)(pd.DataFrame(index=[0])).iloc[0]
    z, reference = (
        v.filter(regex="^Z").to_numpy(float) + 1j * v.filter(regex="^X").to_numpy(float) for v in (ours, case)
    )
    assert z == pytest.approx(reference, rel=3e-3)
    assert ours["fmid":].to_dict() == pytest.approx(case["fmid":].to_dict(), rel=5e-3)


@pytest.mark.parametrize(
    ("name", "conductivity", "permittivity"), [("muscle", 0.36185, 8089.2), ("blood", 0.70292, 5120)]
)
def test_gabriels_tissues_at_100_khz(name, conductivity, permittivity):
    gamma = NAMED[name].admittivity(np.array(1e5))
    assert (gamma.real, gamma.imag / (2e5 * np.pi * epsilon_0)) == pytest.approx((conductivity, permittivity), rel=1e-4)


@given(st.floats(0, 0.9))
def test_a_constant_phase_membrane_has_its_capacitance_at_100_khz(alpha):
    gamma = ConstantPhase(0, 8.7, alpha).admittivity(np.array([1e3, 1e5]))
    assert np.angle(gamma) == pytest.approx([(1 - alpha) * np.pi / 2] * 2)
    assert abs(gamma[1]) == pytest.approx(abs(ColeCole(0, 8.7).admittivity(np.array(1e5))))


def test_warming_constant_materials_scales_the_impedance_and_shifts_the_frequency():
    factor = 1 + 0.02 * (28 - 37)
    cool = eis.spectrum(replace(GLAND, temperature_c=28), F * factor).impedance
    assert cool == pytest.approx(eis.spectrum(GLAND, F).impedance / factor, rel=1e-7)


@pytest.mark.parametrize(("fat", "polarisability"), [(1e-4, -1.6384), (1e4, 3.6443)])
def test_dilute_fat_has_a_cubes_polarisability(fat, polarisability):
    boxes = replace(GLAND, fat_fraction=0.002).anatomy.gland.material.boxes
    gamma = effective_admittivity(boxes, np.array([1.0]), np.array([[fat], [fat], [1]], complex))
    assert (gamma.item() - 1) / 0.002 == pytest.approx(polarisability, rel=0.02)


def test_the_glands_fat_vanishes_smoothly():
    none, *some = (eis.spectrum(replace(GLAND, fat_fraction=share)).impedance for share in (0, 1e-3, 1e-4, 1e-8))
    assert (some[1] - none) / 1e-4 == pytest.approx((some[0] - none) / 1e-3, rel=0.03)
    assert some[2] == pytest.approx(none, rel=1e-7)


def test_one_material_by_name_by_its_terms_and_as_a_table(study, tmp_path):
    hertz = np.geomspace(1e6, 10, 60)
    gamma = NAMED["blood"].admittivity(hertz)
    columns = {"Frequency (kHz)": hertz / 1e3, "Conductivity [mS/cm]": 10 * gamma.real}
    table = pd.DataFrame(columns | {"Relative permittivity": gamma.imag / (2 * np.pi * hertz * epsilon_0)})
    table.to_csv(tmp_path / "blood.csv", sep=";", decimal=",", index=False)
    terms = "[{ delta = 56, tau_s = 8.377e-12, alpha = 0.1 }, { delta = 5200, tau_s = 132.629e-9, alpha = 0.1 }]"
    forms = ['"blood"', f"{{ conductivity = 0.7, permittivity = 4, terms = {terms} }}", '"blood.csv"']
    studies = [study(f'[inputs]\nd_film_mm = 0.05\n[materials]\nbed = "fat"\nfilm = {form}') for form in forms]
    (tmp_path / "blood.csv").unlink()
    eis.write_study(studies[2], tmp_path / "alone.toml")
    named, *others = (eis.Solver(each)(pd.DataFrame(index=[0])) for each in (*studies, tmp_path / "alone.toml"))
    for other in others:
        np.testing.assert_allclose(other, named, rtol=5e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[materials]\nbed = "fatt"', "Did you mean 'fat'"),
        ('base = "thyroid"\n[materials]\nfacia = "fat"', "Did you mean 'fascia'"),
        ('base = "thyroid"\n[materials]\nbed = "fat"', "describes no part of a named bed"),
        (
            "[materials]\nbed = { frequency_hz = [100, 1e6], conductivity = [1, 1], permittivity = [9, 9] }",
            "never extrapolated",
        ),
        (
            "[materials]\nbed = { frequency_hz = [1, 1e6], conductivity = [1], permittivity = [9, 9] }",
            "one conductivity",
        ),
        ('[materials]\nbed = "missing.csv"', "missing.csv: there is no such file"),
        ('base = "parathyroid"\n[inputs]\nfat_fraction = 30', "must be from 0 to 0.95"),
        ('base = "thyroid"\n[inputs]\ntemperature_c = 310', "must be from 0 to 60"),
        ('base = "thyroid"\n[inputs]\nfat_fraction = 0.2', "no effect on thyroid"),
        ('[inputs]\nfat_conductivity = 0.05\n[materials]\nbed = "muscle"', "no effect on a bed"),
    ],
)
def test_a_faulty_study_names_its_cause(study, text, message):
    with pytest.raises(eis.InputError, match=message):
        eis.Solver(study(text))


def test_a_new_material_takes_the_place_of_the_old_ones_inputs(study):
    buried = study('base = "parathyroid-surgery"\n[materials]\nbed = "fat"')
    assert set(eis.load_study("parathyroid-surgery").inputs) - set(buried.inputs) == {
        "ct_conductivity",
        "ct_permittivity",
        "colloid_conductivity",
    }


def test_other_materials_are_not_taken_for_a_studys_own(study):
    buried = study('base = "parathyroid"\n[materials]\nbed = "fat"')
    runs = eis.simulate(buried, 2, jobs=1)
    for use, message in [
        (lambda: eis.train(runs, "parathyroid"), "these runs have bed of fat"),
        (lambda: eis.validate("parathyroid", runs), "these runs have bed of fat"),
        (lambda: eis.cohort("parathyroid", 2, study=buried), "other materials"),
        (lambda: eis.simulate("parathyroid", inputs=runs.assign(bed="fat")), "only a study can choose the bed"),
    ]:
        with pytest.raises(eis.InputError, match=message):
            use()


@pytest.mark.parametrize("name", SURGERY_STUDIES)
def test_the_closed_form_is_near_the_solver(name):
    study = eis.load_study(name)
    for row in eis.load_runs(name).head(20).to_dict("records"):
        z = np.array([row[f"Z{k}"] + 1j * row[f"X{k}"] for k in range(1, 15)])
        assert study.approximate(study.uncertain.fixed | row) == pytest.approx(z, rel=0.2)
