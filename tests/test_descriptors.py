"""Cole's parameters, the phase, the Kramers–Kronig check and resistivity."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.optimize import least_squares

import emulator as eis
from emulator.report import spectra as figures
from emulator.tissue.materials import ColeCole

F, NAMES = np.geomspace(80, 6e5, 30), ["R0", "Rinf", "fc", "alpha"]


def cole(r0, rinf, fc, alpha, hertz=F):
    return rinf + (r0 - rinf) / (1 + (1j * hertz / fc) ** alpha)


def table(z, hertz=F):
    z = np.atleast_2d(z)
    parts = {"re": z.real} | ({"im": z.imag} if np.iscomplexobj(z) else {})
    return pd.DataFrame(
        {f"Z{part} {f} Hz": column for part, x in parts.items() for f, column in zip(hertz, x.T, strict=True)}
    )


def noisy(z, count, sd=0.01, seed=0):
    return z * (1 + sd * np.random.default_rng(seed).normal(size=(count, len(z), 2)) @ [1, 1j])


def fitted(z, hertz=F):
    return eis.indices(table(z, hertz), (hertz[0], hertz[-1]), cole=True)


@given(st.floats(-3, 7), st.floats(0.02, 0.9), st.floats(1.5, 6.2), st.floats(0.3, 1), st.booleans())
def test_cole_parameters_are_recovered_with_no_starting_values(size, share, decade, alpha, real_only):
    truth = [10**size, share * 10**size, 10**decade, alpha]
    row = fitted(cole(*truth).real if real_only else cole(*truth)).iloc[0]
    if "no dispersion" not in row["note"]:
        assert row[NAMES].tolist() == pytest.approx(truth, rel=1e-4)
        assert ("outside the band" in row["note"]) == (not F[0] <= truth[2] <= F[-1])
        assert ("real part alone" in row["note"]) == real_only


def test_the_fit_is_the_least_squares_one():
    truth = [400, 90, 3e4, 0.7]
    for z, (_, row) in zip(each := noisy(cole(*truth), 5, 0.03), fitted(each).iterrows(), strict=True):
        best = least_squares(
            lambda p, z=z: (cole(*p) / z - 1).view(float), truth, x_scale=truth, xtol=1e-12, ftol=1e-12
        )
        assert row[NAMES].tolist() == pytest.approx(best.x, rel=1e-4)
        assert row["cole_misfit"] == pytest.approx(np.sqrt(2 * best.cost / len(F)))


@pytest.mark.parametrize("kind", ["circular", "size", "real"])
def test_standard_errors_cover(kind):
    truth = np.array([400, 90, 3e4, 0.7])
    z = noisy(cole(*truth), 1500)
    z = {"circular": z, "size": cole(*truth) * np.abs(z / cole(*truth)), "real": z.real}[kind]
    found = fitted(z)
    held = (np.abs(found[NAMES].to_numpy() - truth) < 1.96 * found[[f"{name}_sd" for name in NAMES]].to_numpy()).mean(
        axis=0
    )
    assert 0.925 < held.min() < held.max() < 0.985  # the larger of two estimates errs on the safe side


def test_what_a_spectrum_does_not_determine_is_blank():
    flat, power_law = fitted(noisy(np.full(30, 50 + 0j), 50)), fitted(20 + 1e4 * (1j * F) ** -0.6).iloc[0]
    assert flat[NAMES].isna().all(axis=None)
    assert flat["note"].str.contains("no Cole fit").all()
    assert power_law[NAMES].tolist() == pytest.approx([np.nan, 20, np.nan, 0.6], rel=0.02, nan_ok=True)
    assert "too few points" in fitted(cole(400, 90, 3e4, 0.7, F[::8]).real, F[::8])["note"].item()
    assert "not positive" in fitted(-cole(400, 90, 3e4, 0.7))["note"].item()


def test_spectra_on_their_own_grids_are_fitted_as_they_are_alone():
    grids = [F, F[3:], F[3:] * 1.001]
    long = pd.concat(
        pd.DataFrame({"id": k, "f": f, "Z": noisy(cole(400, 90, 3e4, 0.7, f), 1, seed=k)[0]})
        for k, f in enumerate(grids)
    )
    alone = pd.concat(eis.indices(rows, cole=True, phase=True) for _, rows in long.groupby("id"))
    pd.testing.assert_frame_equal(eis.indices(long, cole=True, phase=True), alone, rtol=1e-6)


def test_phase_features_of_a_single_relaxation():
    """Its phase is arctan(f/fz) − arctan(f/fc), with fz = fc R0/R∞, which peaks at √(fc fz)."""
    row = eis.indices(table(cole(400, 100, 1e4, 1)), (100, 5e5), phase=True).iloc[0]
    phase = np.degrees([np.arctan(f / 4e4) - np.arctan(f / 1e4) for f in (100, 5e5, 2e4)])
    assert row[["phase_low", "phase_high", "phase_peak", "f_peak"]].tolist() == pytest.approx([*phase, 2e4], rel=0.003)
    assert "no phase" in eis.indices(table(cole(400, 100, 1e4, 1).real), (100, 5e5), phase=True)["note"].item()


def test_kramers_kronig_flags_faults_and_not_noise():
    z = cole(400, 90, 3e4, 0.7) + 30 / (1 + 1j * F / 300) + 1j * F / 1e5  # with a second dispersion, and leads
    faults = {
        "": z,
        "drift": z * np.linspace(1, 1.08, 30),
        f"an artefact at {F[9]:.6g} Hz": z * (1 + 0.08 * (F[9] == F)),
    }
    for words, each in faults.items():
        found = eis.indices(table(noisy(each, 300, 0.004)), (F[0], F[-1]), phase=True)
        assert (found["note"] == (words and f"Kramers-Kronig: {words}")).mean() > 0.97
    assert eis.indices(table(noisy(z, 300)), phase=True)["kk_misfit"].mean() == pytest.approx(0.01, rel=0.05)
    assert "Kramers-Kronig" in eis.indices(table(z.conj()), (F[0], F[-1]), phase=True)["note"].item()


def test_cohorts_have_the_same_features_and_classifiers_see_only_those():
    pair, error = ["thyroid", "parathyroid"], eis.MeasurementError()
    features = [*NAMES, "phase_low", "phase_high", "phase_peak", "f_peak"]
    direct = eis.cohort(pair, 40, error=error, cole=True, phase=True)
    later = eis.indices(eis.cohort(pair, 40, error=error, spectrum=True), cole=True, phase=True)
    assert direct[features].to_numpy() == pytest.approx(later[features].to_numpy(), rel=1e-5)
    for each in (direct, later, later.drop(columns="measured")):
        assert set(eis.roc(each, label="tissue").samples.features) == {"Z1", "Z14", "fmid", *features}


def test_the_cell_constant_of_small_discs_is_that_of_points():
    """Four points on a square of side a read Z = ρ (2 − √2) / 2πa."""
    small = eis.load_study("thyroid").with_inputs(d_electrode_mm=0.1, d_probe_mm=4.0)
    assert eis.cell_constant(small) == pytest.approx(2 * np.pi * 4e-3 / np.sqrt(2) / (2 - np.sqrt(2)), rel=0.002)


def test_saline_removes_a_probe_and_its_response():
    rho, response = cole(6, 1.5, 3e4, 0.7), 1 / (1 + 1j * F / 5e6) / 0.02
    saline = table(response / ColeCole(1.4, 80, ()).admittivity(F))
    found = eis.resistivity(table(rho * response), saline=saline, conductivity=1.4)
    assert found.table()[["real", "imaginary"]].to_numpy() @ [1, 1j] == pytest.approx(rho)
    assert eis.indices(eis.resistivity(table(rho / 0.02), cell_constant_m=0.02), cole=True)[
        "R0"
    ].item() == pytest.approx(6)
    with pytest.raises(eis.InputError, match="another probe"):  # ohms and ohm-metres are never pooled
        eis.roc(
            pd.concat([eis.indices(found), eis.indices(table(rho))], ignore_index=True).assign(ill=[0, 1]), label="ill"
        )
    with pytest.raises(eis.InputError, match="either"):
        eis.resistivity(table(rho), saline=saline)


def test_another_probe_is_set_beside_the_model(run):
    own = eis.cohort("parathyroid", 4, spectrum=True, error=eis.MeasurementError()).filter(regex=r"^[ZX]\d+$")
    (own / 30).to_csv("other.csv", index=False)
    assert "0 of 4" in run("infer other.csv parathyroid --out raw")
    run(f"infer other.csv parathyroid --cell-constant {30 * eis.cell_constant('parathyroid')} --out converted")
    expected = eis.infer(own, "parathyroid").table["d_ecs_um"].to_numpy()
    assert pd.read_csv("converted/inference.csv")["d_ecs_um"].to_numpy() == pytest.approx(expected, rel=0.01)


def test_the_plots_draw_the_points_and_the_fit():
    spectra = eis.read_spectra(table(z := cole(400, 100, 1e4, 1)))
    left, right = Figure().subplots(1, 2)
    points, fit = figures.nyquist(spectra.table(), eis.indices(spectra, cole=True), ax=left).lines
    assert points.get_ydata() == pytest.approx(-z.imag)
    assert np.hypot(fit.get_xdata() - 250, fit.get_ydata()) == pytest.approx(150)
    assert left.get_aspect() == 1
    assert figures.bode(spectra.table(), part="phase", ax=right).lines[0].get_ydata() == pytest.approx(
        np.degrees(np.angle(z))
    )


@pytest.mark.parametrize("count", [8, 14, 30])
def test_exact_spectra_are_never_flagged(count):
    hertz = np.geomspace(F[0], F[-1], count)
    z = [cole(300, 10, fc, alpha, hertz) for fc in np.geomspace(100, 2e6, 20) for alpha in (0.6, 0.8, 0.95, 1)]
    assert not eis.indices(table(z, hertz), (F[0], F[-1]), phase=True)["note"].str.contains("Kramers").any()


def test_a_flipped_sign_is_named_as_that():
    found = fitted(np.vstack([noisy(cole(200, 100, 1e4, 0.8), 20).conj(), cole(200, 100, 1e4, 0.8) + 1j * F / 1e3]))
    assert found["note"].str.endswith("has the wrong sign").tolist() == [True] * 20 + [False]


def test_saline_sweeps_that_disagree_are_refused():
    with pytest.raises(eis.InputError, match="from 50 to 500"):
        eis.resistivity(table(cole(6, 1, 3e4, 0.7)), saline=table(np.outer([50, 500], 1 + 0j * F)), conductivity=1)


@pytest.mark.filterwarnings("error")
def test_a_fit_is_drawn_in_its_band_only_and_no_fit_not_at_all():
    spectra = eis.read_spectra(table([cole(400, 100, 1e4, 1), 100 + 0j * F]))
    _, fit, _ = figures.bode(spectra.table(), eis.indices(spectra, (1e3, 1e5), cole=True), ax=Figure().subplots()).lines
    assert fit.get_xdata()[[0, -1]] == pytest.approx([1e3, 1e5])
