from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, ndtr, softmax

import emulator as eis
from emulator import MeasurementError
from emulator.cohorts.patients import measured
from emulator.inference import posterior
from emulator.inference.ceiling import bayes_probabilities
from emulator.inference.hypotheses import Hypothesis
from emulator.inference.sampler import Sampler
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.study.files import PAPER_STUDIES

REAL, F = [f"Z{k}" for k in range(1, 15)], np.array(FREQUENCIES_HZ)


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    solved = {name: eis.simulate(name, 20, seed=5, jobs=1) for name in PAPER_STUDIES}
    noisy = [
        measured(t, eis.load_study(name).instrument, MeasurementError(), rng).assign(study=name)
        for name, t in solved.items()
    ]
    return pd.concat(noisy, ignore_index=True).assign(tissue=lambda t: t["study"].str.removesuffix("-fascia"))


@pytest.fixture(scope="module")
def found(patients):
    return eis.infer(patients[REAL])


def hypothesis(name):
    return Hypothesis.of(eis.load_emulator(name), 0)


def test_sampler_agrees_with_brute_force(patients):
    """With wide noise, a quarter of a million draws from the prior are enough to check against."""
    gland, y = hypothesis("parathyroid-fascia"), np.log(patients[REAL].to_numpy()[-1])
    likelihood = gland.likelihood(F, MeasurementError(noise_sd=0.03))
    z, log_spectra = gland.prior(2**18)
    log_weights = -np.square(likelihood.residuals(y, log_spectra)).sum(axis=1) / 2
    sampler = Sampler(gland, likelihood, y, np.random.default_rng(0))
    for _ in range(8):
        sampler.refine()
    assert sampler.log_evidence == pytest.approx(logsumexp(log_weights) - np.log(len(z)) + likelihood.constant, abs=0.1)
    assert sampler.weights @ ndtr(sampler.z) == pytest.approx(softmax(log_weights) @ ndtr(z), abs=0.025)


def test_solved_spectra_are_inferred_with_honest_intervals(patients, found):
    table = found.table
    assert table["fits_model"].all()
    assert table["effective_samples"].min() >= posterior.ADEQUATE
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
    assert eis.infer(patients[REAL].iloc[[33]]).table["p_parathyroid"].item() == found.table["p_parathyroid"][33]


def test_the_ceiling_agrees_with_full_inference(patients, found):
    quick = bayes_probabilities(list(map(hypothesis, PAPER_STUDIES)), patients[REAL].to_numpy(), MeasurementError())
    assert np.abs(quick[:, [1, 3]].sum(axis=1) - found.table["p_parathyroid"]).mean() < 0.015


def test_foreign_spectra_get_no_probability(patients):
    z = patients[REAL].to_numpy()[0]
    wrong = [z / 40, z[::-1], np.full(14, z[0]), z[0] * (F / F[0]) ** -0.08, 120 + 180 / (1 + (F / 2e3) ** 2), -z]
    table = eis.infer(pd.DataFrame(wrong, columns=REAL)).table
    assert not table["fits_model"].any()
    assert table[["p_parathyroid", "p_fascia", "d_fascia_mm"]].isna().all(axis=None)
    assert (table["note"] != "").all()


def test_uses_the_frequencies_inside_the_measured_band(patients):
    z = patients[REAL].to_numpy()[-1]
    long = pd.DataFrame({"id": ["part"] * 9 + ["short"] * 2, "freq_hz": [*F[5:], *F[:2]], "z_real": [*z[5:], *z[:2]]})
    part, short = eis.infer(long).table.to_dict("records")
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
    table = eis.infer(real.set_axis([f"{f} Hz" for f in hertz], axis="columns")).table
    assert table["fits_model"].all()
    assert table["p_parathyroid"].min() > 0.02
    assert runs["d_fascia_mm"].between(table["d_fascia_mm_low"], table["d_fascia_mm_high"]).sum() >= 9


def test_a_collapsed_sample_is_withheld(patients, monkeypatch):
    monkeypatch.setattr(posterior, "ADEQUATE", 10**6)
    row = eis.infer(patients[REAL].head(1)).table.iloc[0]
    assert np.isnan(row["p_parathyroid"])
    assert "did not converge" in row["note"]


def test_discrepancy_admits_a_mismatched_model(patients):
    mismatched = patients[REAL][::5] * np.exp(0.12 * np.sin(np.log(F / F[0]) / 1.2))
    strict, lenient = eis.infer(mismatched), eis.infer(mismatched, discrepancy_sd=0.1)
    assert strict.table["fits_model"].mean() < 0.2
    assert lenient.table["fits_model"].all()
    assert ((lenient.table["p_parathyroid"] > 0.5) == (patients["tissue"][::5] == "parathyroid")).mean() > 0.65
    assert lenient.residuals.groupby("frequency_hz")["residual"].mean().iloc[3] > 0.05


def test_a_common_gain_is_recovered(patients):
    found = eis.infer(2.5 * patients[REAL][::3], common_gain_sd=0.7)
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
