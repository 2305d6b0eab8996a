from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, ndtr, softmax
from scipy.stats import multivariate_normal

import emulator as eis
from emulator import MeasurementError
from emulator.cohorts.patients import measured
from emulator.inference.ceiling import bayes_probabilities
from emulator.inference.hypotheses import Hypothesis, View
from emulator.inference.likelihood import Likelihood
from emulator.inference.neighbours import Neighbours
from emulator.inference.readings import Reading
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.study.files import PAPER_STUDIES, SURGERY_STUDIES

REAL, F = [f"Z{k}" for k in range(1, 15)], np.array(FREQUENCIES_HZ)


infer = partial(eis.infer, models=PAPER_STUDIES)


@pytest.fixture(scope="module", autouse=True)
def shared_samples():
    """Every model here is a built-in one, so its large sample need be drawn only once."""
    drawn, draw = {}, Hypothesis.of

    def of(model, seed):
        if (model.name, seed) not in drawn:
            drawn[model.name, seed] = draw(model, seed)
        return drawn[model.name, seed]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Hypothesis, "of", of)
        yield


@pytest.fixture(scope="module")
def patients(fresh_runs):
    rng = np.random.default_rng(0)
    solved = {name: fresh_runs(name).head(20) for name in PAPER_STUDIES}
    noisy = [
        measured(t, eis.load_study(name).instrument, MeasurementError(), rng).assign(study=name)
        for name, t in solved.items()
    ]
    return pd.concat(noisy, ignore_index=True).assign(tissue=lambda t: t["study"].str.removesuffix("-fascia"))


@pytest.fixture(scope="module")
def found(patients):
    return infer(patients[REAL])


def hypothesis(name):
    return Hypothesis.of(eis.load_emulator(name), 0)


def test_the_update_is_exact_for_a_linear_gaussian_model():
    """So narrow that no member of the sample comes near, and the Kalman step does most of the work."""
    rng = np.random.default_rng(0)
    z, matrix = rng.normal(size=(2**15, 8)), rng.normal(size=(8, 5))
    linear = Hypothesis(None, z, View(z @ matrix, np.zeros((5, 5))), None)
    y, covariance = rng.normal(size=8) @ matrix, matrix.T @ matrix + 1e-4 * np.eye(5)
    likelihood = Likelihood(np.eye(5), 1e-4 * np.eye(5), np.zeros((5, 5)))
    found = Neighbours(linear, likelihood, Reading(np.ones(5, bool), F[:5], y[None], False), 0, 0)
    gain = matrix @ np.linalg.inv(covariance)
    assert found.log_evidence - 2.5 * np.log(2 * np.pi) == pytest.approx(
        multivariate_normal(cov=covariance).logpdf(y), abs=0.2
    )
    assert found.weights @ found.z == pytest.approx(gain @ y, abs=0.1)
    assert np.cov(found.z.T, aweights=found.weights) == pytest.approx(np.eye(8) - gain @ matrix.T, abs=0.12)
    assert found.weights @ np.square(found.residuals).sum(axis=1) == pytest.approx(5, rel=0.1)


def test_evidence_and_inputs_agree_with_brute_force(patients):
    """With wide noise, a quarter of a million draws from the prior are enough to check against."""
    model, y = eis.load_emulator("parathyroid-fascia").select(REAL), np.log(patients[REAL].to_numpy()[-1])
    gland, reading = hypothesis("parathyroid-fascia"), Reading(np.ones(14, bool), F, y[None], False)
    likelihood, cube = (
        gland.likelihood(reading, MeasurementError(noise_sd=0.03)),
        np.random.default_rng(0).random((2**18, 5)),
    )
    log_weights = -likelihood.misfit(y, np.log(model(model.study.uncertain.at(cube)).to_numpy()))[1]
    found = Neighbours(gland, likelihood, reading, 0, 0)
    assert found.log_evidence == pytest.approx(
        logsumexp(log_weights) - np.log(len(cube)) + likelihood.constant, abs=0.1
    )
    assert found.weights @ ndtr(found.z) == pytest.approx(softmax(log_weights) @ cube, abs=0.025)


def test_solved_spectra_are_inferred_with_honest_intervals(patients, found):
    table = found.table
    assert table["fits_model"].all()
    assert table["effective_samples"].min() >= 390
    assert ((table["p_parathyroid"] > 0.5) == (patients["tissue"] == "parathyroid")).mean() > 0.88
    assert ((table["p_fascia"] > 0.5) == patients["d_fascia_mm"].notna()).mean() > 0.88
    for name in ("d_fascia_mm", "d_ecs_um"):
        held = patients[name].between(table[f"{name}_low"], table[f"{name}_high"])[patients[name].notna()]
        assert 0.78 < held.mean() < 0.99
    assert found.residuals["residual"].groupby(found.residuals["spectrum"]).std().mean() == pytest.approx(
        0.009, abs=0.003
    )


def test_says_what_a_spectrum_cannot_determine(patients, found):
    vague = found.table["undetermined"][patients["study"] == "thyroid-fascia"]
    assert vague.str.contains("d_ct_um").mean() > 0.8
    assert not vague.str.contains("d_fascia_mm").any()


def test_a_spectrum_gets_the_same_answer_alone(patients, found):
    assert infer(patients[REAL].iloc[[33]]).table["p_parathyroid"].item() == found.table["p_parathyroid"][33]


def test_the_ceiling_agrees_with_full_inference(patients, found):
    quick = bayes_probabilities(list(map(hypothesis, PAPER_STUDIES)), patients[REAL].to_numpy(), MeasurementError())
    assert np.abs(quick[:, [1, 3]].sum(axis=1) - found.table["p_parathyroid"]).mean() < 0.015


def test_foreign_spectra_get_no_probability(patients):
    z = patients[REAL].to_numpy()[0]
    wrong = [z / 40, z[::-1], np.full(14, z[0]), z[0] * (F / F[0]) ** -0.08, 120 + 180 / (1 + (F / 2e3) ** 2), -z]
    table = infer(pd.DataFrame(wrong, columns=REAL)).table
    assert not table["fits_model"].any()
    assert table[["p_parathyroid", "p_fascia", "d_fascia_mm"]].isna().all(axis=None)
    assert (table["note"] != "").all()


def test_uses_the_frequencies_inside_the_measured_band(patients):
    z = patients[REAL].to_numpy()[-1]
    long = pd.DataFrame({"id": ["part"] * 9 + ["short"] * 2, "freq_hz": [*F[5:], *F[:2]], "z_real": [*z[5:], *z[:2]]})
    part, short = infer(long).table.to_dict("records")
    assert (part["frequencies"], part["fits_model"], short["fits_model"]) == (9, True, None)
    assert part["d_fascia_mm"] == pytest.approx(patients["d_fascia_mm"].iloc[-1], rel=0.3)


@pytest.mark.parametrize(
    "hertz", [[1e2, 1e3, 1e4, 1e5, 1e6], [1e3, 5e4, 1.1e5, 2.2e5, 4.5e5], np.geomspace(50, 1e6, 40)]
)
def test_any_grid_of_frequencies_is_as_honest(hertz):
    study = eis.load_study("parathyroid-fascia").model_copy(update={"frequencies_hz": tuple(hertz)})
    runs = eis.simulate(study, 12, seed=3, jobs=1)
    real = measured(runs, study.instrument, MeasurementError(), np.random.default_rng(0))[
        study.instrument.columns("real")
    ]
    table = infer(real.set_axis([f"{f} Hz" for f in hertz], axis="columns")).table
    assert table["fits_model"].all()
    assert table["p_parathyroid"].min() > 0.02
    assert runs["d_fascia_mm"].between(table["d_fascia_mm_low"], table["d_fascia_mm_high"]).sum() >= 9


def test_discrepancy_admits_a_mismatched_model(patients):
    mismatched = patients[REAL][::5] * np.exp(0.12 * np.sin(np.log(F / F[0]) / 1.2))
    strict, lenient = infer(mismatched), infer(mismatched, discrepancy_sd=0.1)
    assert strict.table["fits_model"].mean() < 0.2
    assert lenient.table["fits_model"].all()
    assert ((lenient.table["p_parathyroid"] > 0.5) == (patients["tissue"][::5] == "parathyroid")).mean() > 0.65
    assert lenient.residuals.groupby("frequency_hz")["residual"].mean().iloc[3] > 0.05


def test_a_common_gain_is_recovered(patients):
    found = infer(2.5 * patients[REAL][::3], common_gain_sd=0.7)
    _, low, high = found.common_gain
    assert 2.1 < low < 2.55
    assert 2.45 < high < 2.9
    assert ((found.table["p_parathyroid"] > 0.5) == (patients["tissue"][::3] == "parathyroid")).mean() > 0.8


def test_compare_finds_cohorts_around_their_own_patients():
    spectra = eis.cohort(["thyroid", "parathyroid"], 400, spectrum=True, error=MeasurementError(), seed=9)
    found = eis.compare(spectra.drop(columns=["Z1", "Z2", "X1", "X2"]), ["thyroid", "parathyroid"])
    assert found.band_hz == (F[2], F[-1])
    inside = found.inside.dropna().set_index(["study", "class"]).sort_index()["inside"]
    assert inside["thyroid", "thyroid"].to_numpy() == pytest.approx(0.95, abs=0.035)
    assert inside["thyroid", "parathyroid"].min() < 0.2
    areas = found.auc.pivot(index="feature", columns="source", values="auc")
    assert areas["measured"].to_numpy() == pytest.approx(areas["no-fascia"].to_numpy(), abs=0.04)


def test_commands(run, patients):
    patients[["tissue", *REAL]][::8].replace("thyroid", "$_x^$").to_csv("spectra.csv", index=False)
    assert "10 of 10 spectra fit" in run("infer spectra.csv --out inferred")
    columns = {"p_parathyroid", "p_fascia", "fits_model", "d_fascia_mm", "d_fascia_mm_low", "d_fascia_mm_high"}
    assert columns <= set(pd.read_csv("inferred/inference.csv"))
    run("compare spectra.csv thyroid parathyroid --out compared")
    assert {"inside.csv", "auc.csv", "spectra.svg", "indices.png"} <= {path.name for path in Path("compared").iterdir()}


@pytest.fixture(scope="module")
def surgery():
    """Thirty patients of each tissue, with four placements on each."""
    return eis.cohort(SURGERY_STUDIES, 30, spectrum=True, error=MeasurementError(), placements=4, seed=3)


@pytest.fixture(scope="module")
def from_one_placement(surgery):
    return eis.infer(surgery[::4].reset_index(drop=True).filter(regex=r"^[ZX]\d+$")).table


def log_loss(table, patients):
    return -np.log(
        [row[f"p_{tissue}"] for (_, row), tissue in zip(table.iterrows(), patients["tissue"], strict=True)]
    ).mean()


def test_surgery_is_the_default_and_its_intervals_hold_when_materials_vary(surgery, from_one_placement):
    first, table = surgery[::4].reset_index(drop=True), from_one_placement
    assert table["fits_model"].all()
    assert table[["p_thyroid", "p_parathyroid", "p_lymph-node", "p_fat"]].sum(axis=1).to_numpy() == pytest.approx(1)
    for name in ("d_fascia_mm", "fascia_permittivity", "temperature_c"):
        assert 0.83 < first[name].between(table[f"{name}_low"], table[f"{name}_high"]).mean() < 0.97
    assert log_loss(table, first) < 0.45


def test_the_imaginary_part_and_repeated_placements_each_add_knowledge(surgery, from_one_placement):
    patients = surgery[np.arange(len(surgery)) % 12 < 4]  # every third, with all its placements
    spectra = patients.filter(regex=r"^(patient|placement|[ZX]\d+)$")
    joined = eis.infer(spectra, group="patient").table
    real, both = eis.infer(spectra[REAL][::4]).table, from_one_placement[::3]
    assert (joined["placements"].tolist(), "placement" in joined) == ([4] * 40, False)
    assert joined["fits_model"].all()
    widths = [
        np.log(each["fascia_permittivity_high"] / each["fascia_permittivity_low"]).mean()
        for each in (real, both, joined)
    ]
    assert widths[0] > 1.02 * widths[1] > 1.04 * widths[2]
    names = "d_fascia_mm", "fascia_permittivity", "temperature_c"
    held = [patients[::4][name].between(joined[f"{name}_low"], joined[f"{name}_high"]) for name in names]
    assert 0.83 < np.mean(held) < 0.97


def test_placements_on_different_tissues_are_not_averaged(patients):
    row = infer(patients[REAL].iloc[[0, 30]].assign(patient=1), group="patient").table.iloc[0]
    assert (row["fits_model"], row["note"]) == (False, "its placements differ by more than the measurement error")


def test_a_fit_that_is_bought_with_an_absurd_allowance_is_none(patients):
    with pytest.warns(eis.Caution, match="a gain of 0.01"):
        table = infer(0.014 * patients[REAL][::8], common_gain_sd=2, discrepancy_sd=0.2).table
    assert not table["fits_model"].any()
    assert table["p_parathyroid"].isna().all()
    bent = patients[REAL][::8] * np.exp(0.6 * np.sin(np.log(F / F[0])))
    assert (
        infer(bent, discrepancy_sd=0.6).table["note"] == "it fits only with an error too large to tell tissues apart"
    ).all()


def test_nothing_beyond_the_sample_fits_by_extrapolation():
    """Each is a patient's own shape, scaled or bent past anything that the studies hold."""
    z = eis.cohort("parathyroid-surgery", 6, spectrum=True)[REAL].to_numpy()
    wrong = np.vstack([z * 20, z / 20, z * (F / F[0]) ** 0.1, z * (1 + 0.5 * (F < 1e3))])
    assert not eis.infer(pd.DataFrame(wrong, columns=REAL)).table["fits_model"].any()
