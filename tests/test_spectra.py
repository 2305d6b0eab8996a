import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from emulator.cli import app
from emulator.core.errors import Caution, InputError
from emulator.spectra.dispersion import FREQUENCIES_HZ, mid_frequency
from emulator.spectra.files import read_spectra
from emulator.spectra.summary import indices
from emulator.tables import read_table

F = np.array(FREQUENCIES_HZ)
Z = [f"Z{k}" for k in range(1, 15)]


def debye(f, fall=200.0, centre=7e3):
    """A single dispersion, whose real part is half-way down at `centre`."""
    return 100 + fall / (1 + 1j * f / centre)


def long(f=F, fall=200.0, **labels):
    return pd.DataFrame({**labels, "freq_hz": f, "z_real": debye(f, fall).real, "z_imag": debye(f, fall).imag})


def wide(real, columns=Z):
    return read_spectra(pd.DataFrame(np.atleast_2d(real), columns=columns))


def assert_holds(spectra, falls, f=F):
    real, imaginary = spectra.at(f)
    np.testing.assert_allclose(real + 1j * imaginary, [debye(f, fall) for fall in falls], rtol=1e-9)


z = debye(F)
SPELLINGS = [
    {"f": F, "Z'": z.real, "Z''": z.imag},
    {"Frequency (kHz)": F / 1e3, "Zre": z.real, "-Zim": -z.imag},
    {"freq/Hz": F, "Re(Z)/Ohm": z.real, "-Im(Z)/Ohm": -z.imag, "|Z|/Ohm": abs(z), "Phase(Z)/deg": np.angle(z, True)},
    {"FREQ_HZ": F, "Z′ (kΩ)": z.real / 1e3, "−Z″ (mΩ)": -z.imag * 1e3},
    {"f [MHz]": F / 1e6, "resistance_ohm": z.real, "reactance_ohm": z.imag},
    {"omega (rad/s)": 2 * np.pi * F, "R": z.real, "X": z.imag},
    {"Freq": F, "Zreal": z.real, "Zimag": z.imag, "Zmod": abs(z), "Zphz": np.angle(z, True), "x": 3.0},
    {"Hz": F, "Z": abs(z), "phase": np.angle(z, True)},
    {"frequency": F, "magnitude": abs(z), "phase_rad": np.angle(z)},
    {"FrequencyHz": F, "|Z| (Ω)": abs(z), "-Phase (°)": -np.angle(z, True)},
    *({"f": F, "Z": abs(z), name: np.angle(z, True)} for name in ("Ph", "PhA", "Phase shift", "Phase (Grad)")),
    {"f": F, "Zre": z.real, "Zimg": z.imag, "phase": np.angle(z)},
    {"f": F, "Zre": z.real, "phase (deg)": np.angle(z, True)},
]


@pytest.mark.parametrize("columns", SPELLINGS, ids=lambda columns: " ".join(columns))
@pytest.mark.parametrize("step", [1, -1])
def test_long_tables_in_the_usual_spellings(columns, step):
    assert_holds(read_spectra(pd.DataFrame(columns)[::step]), [200])


@pytest.mark.parametrize(
    ("real", "imaginary"),
    [
        ("Z{k}", "X{k}"),
        ("z_{k}", "x_{k}"),
        ("{f}", "X {f}"),
        ("Zre {khz} kHz", "Zim {khz} kHz"),
        ("{f}Hz_re", "{f}Hz_im"),
    ],
)
def test_wide_tables_numbered_or_named_by_frequency(real, imaginary):
    row = {"patient": "007", "x_cell_um": 8.5, "cell_rho1": 13.0, "fmid": 1.0}
    for k, f in reversed(list(enumerate(F, 1))):
        row[real.format(k=k, f=f, khz=f / 1e3)] = debye(f).real
        row[imaginary.format(k=k, f=f, khz=f / 1e3)] = debye(f).imag
    spectra = read_spectra(pd.DataFrame([row]))
    assert_holds(spectra, [200])
    assert list(indices(spectra))[:-1] == [
        "patient",
        "x_cell_um",
        "cell_rho1",
        "fmid_observed",
        "Z1",
        "Z14",
        "fmid",
        "note",
    ]


def test_three_columns_need_no_header_and_positive_reactance_is_kept(tmp_path):
    np.savetxt(tmp_path / "s.csv", np.c_[F, z.real, -z.imag], delimiter=",")
    np.testing.assert_array_equal(read_spectra(tmp_path / "s.csv").at(F), [[z.real], [-z.imag]])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [1.0], "b": [2.0]}, "no spectra were found"),
        ({"f": F, "|Z|": abs(z)}, "no real part"),
        ({"f": F, "|Z|": abs(z), "phase": np.angle(z)}, "degrees or radians"),
        ({"f_mhz": F, "real": z.real}, "milli or mega"),
        ({"f": F, "Zre": z.real, "real": z.real}, "same quantity"),
        ({"f": F, "Z": abs(z), "lag": np.angle(z, True)}, "magnitude with 'lag' as its phase"),
        ({f"{n} {f} Hz": [1.0] for n in ("Z", "lag") for f in (1, 2, 4)}, "magnitude with 'lag 1 Hz' as its phase"),
        ({"f": F, "re": z.real, "im": z.imag, "|Z|": abs(z) / 1000}, r"row 0: '\|Z\|' does not agree"),
        ({"f": F, "re": z.real, "im": -z.imag, "phase": np.angle(z, True)}, "'phase' does not agree"),
        ({"f": F, "re": z.real, "|Z|": abs(z) / 2}, "does not agree"),
        ({"f": [1, 2], "Real": [3, 4], "Imaginary": -1, "Magnitude": [3.162, 4.123]}, "raw counts"),
        ({"f": [0, 1, 2], "real": 1.0}, "row 0, column 'f'.* positive"),
        ({"f": [1, 2, 3], "real": [1, np.inf, 1]}, "row 1, column 'real'"),
        ({"f": np.repeat(F, 2), "real": 1.0}, "row 1 repeats 76.29"),
        ({"f": F, "real": 1.0, "site": ["a"] * 13 + ["A"]}, "row 13, column 'site': 'A' differs"),
        ({f"Z{k}": [1.0] for k in range(1, 11)}, "numbered 1 to 10"),
        ({f"Z{k}": [1.0] for k in range(1, 21)}, "numbered 1 to 20"),
        ({f"Z{k}": [1.0] for k in range(14)}, "numbered 0 to 13"),
        ({"100 Hz": [1.0], "1,000 Hz": [1.0]}, "two ways"),
    ],
)
def test_what_could_be_misread_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_spectra(pd.DataFrame(columns))


@pytest.mark.parametrize("second", [F, F[::-1], F[2:], F * 1.3], ids=["same", "back down", "shorter", "other grid"])
def test_stacked_sweeps_are_never_merged(second):
    spectra = read_spectra(pd.concat([long(patient=1), long(second, 50, patient=1), long(fall=80, patient=2)]))
    assert spectra.labels.to_numpy().tolist() == [[1, 1], [1, 2], [2, 1]]
    np.testing.assert_allclose(spectra.at(1000)[0].ravel(), debye(1000, np.array([200, 50, 80])).real, rtol=1e-3)


def test_a_label_parts_sweeps_that_follow_on_in_frequency():
    assert len(read_spectra(pd.concat([long(F[:7], organ="a"), long(F[7:], organ="b")]))) == 2


def test_a_label_may_be_written_once_for_its_sweep():
    table = pd.concat([long(fall=fall, site=[name] + [None] * 13) for name, fall in (("a", 200), ("b", 50))])
    spectra = read_spectra(table)
    assert spectra.labels.to_dict("list") == {"site": ["a", "b"]}
    assert_holds(spectra, [200, 50])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(1, 6), st.sampled_from(["stacked", "by frequency", "shuffled"]), st.sampled_from(["site", "depth"]))
def test_the_order_of_rows_and_columns_that_vary_along_a_sweep_do_not_matter(count, order, name):
    rng = np.random.default_rng(count)
    sweeps = [long(fall=50 + k, **{name: k}, organ="ab"[k % 2], point=range(14)) for k in range(count)]
    table = pd.concat(sweeps).assign(time=np.arange(14 * count), celsius=rng.choice([36.9, 37.0], 14 * count))
    if order != "stacked":
        table = table.sort_values("freq_hz") if order == "by frequency" else table.sample(frac=1, random_state=rng)
    spectra = read_spectra(table[table.columns[::-1]])
    assert set(spectra.labels) == {name, "organ"}
    assert sorted(spectra.labels[name]) == list(range(count))
    assert_holds(spectra, 50 + spectra.labels[name])


def test_other_grids_are_interpolated_and_never_extrapolated():
    spectra = read_spectra(long(np.geomspace(100, 1e5, 61)).drop(columns="z_imag"))
    real, imaginary = spectra.at([98, 99.5, 100, 5432, 100_900, 102_000])
    expected = [np.nan, *debye(np.array([100, 100, 5432, 1e5])).real, np.nan]
    np.testing.assert_allclose(real[0], expected, rtol=1e-4)
    assert np.isnan(imaginary).all()


def test_76_hz_as_typed_is_the_first_frequency():
    assert indices(wide(z.real, [f"{f:.0f}" for f in F])).Z1.item() == z.real[0]


def test_on_the_study_grid_the_indices_are_the_models_own():
    row = indices(wide(z.real)).iloc[0]
    assert row.tolist()[:-1] == [z.real[0], z.real[-1], mid_frequency(F, z.real[None])[0], ""]


def test_fmid_of_a_dense_spectrum_is_the_centre_of_its_dispersion():
    spectra = read_spectra(long(np.geomspace(1, 1e8, 161)))
    assert indices(spectra, (70, 700_000)).fmid.item() == pytest.approx(7000, rel=1e-4)  # the band is centred on it
    with pytest.raises(InputError, match="band"):
        indices(spectra, (1000, 10))


def test_a_spectrum_without_an_index_keeps_its_row_and_says_why():
    real = np.tile(z.real, (7, 1))
    real[1, 5] = real[2, 0] = real[3] = real[4, 1:-1] = np.nan
    real[5], real[6] = 100, z.real[::-1]
    table = indices(wide(real))
    assert table.fmid[1] == pytest.approx(table.fmid[0], rel=0.02)
    assert table.fmid[2:].isna().all()
    assert table.Z1.isna().tolist() == [False, False, True, True, False, False, False]
    assert table.note.str[:9].tolist() == ["", "", "spans 152", "no values", "too few f", "no disper", "no disper"]


def test_nothing_is_invented_between_distant_frequencies():
    assert np.isnan(wide([300, 100], ["Z1", "Z14"]).at(F)[0][0, 1:-1]).all()


@pytest.mark.parametrize("noise_sd", [0.01, 0.03])
def test_noise_is_not_taken_for_a_dispersion_nor_hides_one(noise_sd):
    noise = np.exp(np.random.default_rng(0).normal(0, noise_sd, (4000, 14)))
    assert indices(wide(100 * noise)).fmid.notna().mean() < 0.005
    assert indices(wide(debye(F, 100, 150e3).real * noise)).fmid.notna().mean() > 0.995


def test_another_studys_frequencies_give_the_columns_and_the_band():
    f = (10.0, 100.0, 1000.0)
    row = indices(read_spectra(pd.DataFrame({"Z1": [3], "Z2": [2], "Z3": [1]}), f)).iloc[0]
    assert row[:3].tolist() == pytest.approx([3, 1, 100])


def test_the_command_writes_a_spectrum_a_row_and_spares_its_input(tmp_path):
    source, out = str(tmp_path / "s.csv"), str(tmp_path / "i.csv")
    pd.concat([long(patient="007"), long(F[4:], patient="008")]).to_csv(source, sep=";", decimal=",")
    assert CliRunner().invoke(app, ["indices", source, "--out", out]).exit_code == 0
    assert read_table(out).note.notna().tolist() == [False, True]
    assert CliRunner().invoke(app, ["indices", source, "--out", out, "--band", str(F[4]), "625000"]).exit_code == 0
    assert read_table(out).set_index("patient").Z1.to_dict() == {"007": z.real[4], "008": z.real[4]}
    assert "is an input" in str(CliRunner().invoke(app, ["indices", source, "--out", source]).exception)


def test_a_column_that_is_not_understood_is_named():
    with pytest.warns(Caution, match="read from z_real. Other numbers that change with frequency: quadrature"):
        read_spectra(long().rename(columns={"z_imag": "quadrature"}).assign(time=np.linspace(0.5, 9, 14)))


@pytest.mark.filterwarnings("ignore:With no header")
@given(st.floats(0.5, 1), st.floats(3, 5), st.floats(2, 3), st.sampled_from(["parts", "degrees", "radians"]))
def test_columns_with_no_header_are_told_by_causality(tmp_path_factory, alpha, centre, scale, form):
    z = 10**scale * (0.3 + 1 / (1 + (1j * F / 10**centre) ** alpha))
    columns = (z.real, z.imag) if form == "parts" else (abs(z), np.angle(z, form == "degrees"))
    np.savetxt(path := tmp_path_factory.getbasetemp() / "bare.txt", np.c_[F, *columns], fmt="%.5g")
    real, imaginary = read_spectra(path).at(F[1:-1])
    np.testing.assert_allclose((real + 1j * imaginary)[0], z[1:-1], rtol=1e-3)
