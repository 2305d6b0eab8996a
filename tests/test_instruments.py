"""Instruments' own files, folders of them, and slips in a sweep. Every spectrum is 100 + 400 / (1 + jf / 10 kHz)."""

# ruff: noqa: E501
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emulator as eis

pytestmark = pytest.mark.filterwarnings("ignore::emulator.Caution")
INPUTS, F = Path(__file__).parent / "data/inputs", np.geomspace(1e6, 100, 13)
SAMPLES = "gamry.DTA biologic.mpt zplot-autolab.txt palmsens-utf16.csv e4990a-rx.csv e4990a-polar.csv hp4294a.txt"
SAMPLES = f"{SAMPLES} comsol-spectrum.csv comsol-complex.csv ad5933-eval.csv powersuite-zimg.tsv".split()


def exact(hertz):
    return 100 + 400 / (1 + 1j * np.asarray(hertz) / 1e4)


def rows(form, hertz=F, end="\n"):
    """Format a line for each point. `n` is −X, and `p` and `q` are the phase and its negative, in degrees."""
    fields = (
        {"k": k, "f": f, "r": z.real, "x": z.imag, "n": -z.imag, "m": abs(z), "p": np.degrees(np.angle(z))}
        for k, (f, z) in enumerate(zip(hertz, exact(hertz), strict=True))
    )
    return "".join(form.format(**each, q=-each["p"], range=each["k"] // 4) + end for each in fields)


PSTRACE = "freq / Hz,neg. Phase / °,Idc / uA,Z / Ohm,Z' / Ohm,Z'' / Ohm,Cs / F,"
TRACE = '"TRACE: {}"\n"FORMAT: LINEAR"\n\n"Frequency"\t"Data Trace Real"\t"Data Trace Imag"\n'
FORMS = {
    "gamry-with-a-rest.dta": "EXPLAIN\nFREQINIT\tQUANT\t1,0E+006\tInitial Fre&q. (Hz)\nOCVCURVE\tTABLE\t300\n\tPt\tT\tVf\tOver\n\t#\ts\tV\tbits\n"
    + "\t1\t0,25\t3,6E-001\t....\n" * 300
    + "ZCURVE\tTABLE\n\tPt\tTime\tFreq\tZreal\tZimag\tZsig\tZmod\tZphz\tZrealDrCor\tIERange\n\t#\ts\tHz\tohm\tohm\tV\tohm\t°\tohm\t#\n"
    + rows("\t{k}\t{k}\t{f}\t{r}\t{x}\t1\t{m}\t{p}\t{r}\t{range}").replace(".", ",")
    + "EXPERIMENTABORTED\tTOGGLE\tT\tStopped\nFRACURVE\tTABLE\t2\n\tPt\tT\tV\n\t#\ts\tV\n\t0\t1\t2\n\t1\t2\t3\n",
    "biologic.mpt": "EC-Lab ASCII FILE\nNb header lines : 7\n\nfi                  1.000\nunit fi             MHz\n\n"
    "freq/Hz\tRe(Z)/Ohm\t-Im(Z)/Ohm\t|Z|/Ohm\tPhase(Z)/deg\ttime/s\t<Ewe>/V\tCs/µF\tcycle number\tI Range\tRe(Y)/Ohm-1\tPhase(Y)/deg\t\n"
    + "0\t0\t0\t0\t0\t0\t0.1\t0\t0\t9\t0\t0\n"
    + rows("{f:.7E}\t{r}\t{n}\t{m}\t{p}\t{k}\t0.1\t{m}\t1\t{range}\t0.01\t{q}"),
    "zplot.z": "ZPLOT2 ASCII\n    vs Freq-Initial:          1000000\n  Null Configuration:         0,3,0,1,300000,1\n"
    "  Freq(Hz)\tAmpl\tBias\tTime(Sec)\tZ'(a)\tZ''(b)\tGD\tErr\tRange\nEnd Comments\n"
    + rows("{f}\t0.01\t0\t{k}\t{r}\t{x}\t0\t0\t{range}"),
    "zplot-bare.z": '"ZPlotW Data File: Version 3.2c"\n"Frequency"\n0,3,0,1,1000000,100\n13\n'
    "\"  Freq(Hz)    Ampl     Bias   Time(Sec)   Z'(a)    Z''(b)    GD   Err   Range\"\n"
    + rows("{f}, 0.01, 0, {k}, {r}, {x}, 0, 0, 5"),
    "versastudio.par": "<Action1>\nStart Frequency (Hz)=1000000\nXAxisName=Frequency (Hz)\n</Action1>\n<Segment1>\nType=30\n"
    "Definition=Segment #, Point #, E(V), Elapsed Time(s), Frequency(Hz), E Real, E Imag, Z Real, Z Imag, Z2 Real, ActionId, 0\n"
    + "0,0,0.1,0,0,0,0,0,0,0,1\n" * 3
    + rows("1,{k},0.1,{k},{f},1,2,{r},{x},0,21")
    + "\n</Segment1>\n<Graph1>\nYAxisName=|Z| (ohms)\n",
    "parstat.txt": "Potential (V)\tCurrent (A)\tElapsed Time (s)\tFrequency (Hz)\tZre (ohms)\tZim (ohms)\t|Z| (ohms)\tPhase of Z (deg)\n"
    + "3.5\t0.001\t1\t0\t0\t0\t0\t0\n" * 4
    + rows("3.5\t0.001\t{k}\t{f}\t{r}\t{x}\t{m}\t{p}"),
    "chi.txt": "Feb. 20, 2020   15:55:08\nA.C. Impedance\n\nHigh Frequency (Hz) = 1e+6\nCycles (.1-1Hz) = 1\n\n"
    "Freq/Hz, Z'/ohm, Z\"/ohm, Z/ohm, Phase/deg\n\n" + rows("{f:.6e}, {r:.6e}, {x:.6e}, {m:.3e}, {p:.1f}"),
    "powersuite.txt": "Frequency\t Zre\t Zimg\r\r\n" + rows("{f}\t {r}\t {x}", end="\r\r\n"),
    "nova.txt": "Index;Frequency (Hz);Z' (Ω);-Z'' (Ω);Z (Ω);-Phase (°);Time (s)\n" + rows("{k};{f};{r};{n};{m};{q};{k}").replace(".", ","),
    "pstrace.csv": f"Measurement:,Impedance Spectroscopy\n13 freqs\n{PSTRACE}\n" + rows("{f},{q},1,{m},{r},{n},1e-9,"),
    "pstrace-quoted.csv": f'"Notes:,"\nCH 1: 13 freqs\n"{PSTRACE}"\n' + rows('"{f},{q},1,{m},{r},{n},1e-9,"'),
    "hp-rx.txt": '4294A REV1.11\n"MEASURE PARAMETER: IMPEDANCE REAL IMAG"\n'
    + TRACE.format("A") + rows("{f}\t{r}\t0") + "\n" + TRACE.format("B") + rows("{f}\t{x}\t0"),
    "hp-complex.txt": '4294A REV1.11\n"MEASURE PARAMETER: COMPLEX Z-Y"\n'
    + TRACE.format("A") + rows("{f}\t{r}\t{x}") + "\n" + TRACE.format("B") + rows("{f}\t0.1\t0.2"),
    "comsol-parts.csv": "% Model,a.mph\n% freq (Hz),real(ec.Z11) (Ω),imag(ec.Z11) (Ω)\n" + rows("{f},{r},{x}"),
    "comsol-polar.csv": "% Model,a.mph\n% freq (Hz),abs(1/ec.Y11) (Ω),arg(1/ec.Y11) (deg)\n" + rows("{f},{m},{p}"),
    "comsol.txt": "% Model:              a.mph\n% Table:              Table 1\n% freq (Hz)              Impedance (Ω)\n"
    + rows("{f:<24} {r}{x}i"),
    "python.csv": "frequency,Z\n" + rows("{f},({r}{x}j)"),
    "units-below.csv": "Freq,Zre,Zim\nkHz,ohm,ohm\n" + "".join(f"{f / 1e3},{z.real},{z.imag}\n" for f, z in zip(F, exact(F), strict=True)),
}  # fmt: skip


def assert_exact(spectra, count=1):
    assert len(spectra) == count
    points = spectra.table()
    assert len(points) >= 12 * count
    np.testing.assert_allclose(points[["real", "imaginary"]] @ [1, 1j], exact(points["frequency_hz"]), rtol=1e-5)


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_are_read_unedited(name):
    assert_exact(spectra := eis.read_spectra(INPUTS / name))
    assert spectra.labels.shape[1] == 0


@pytest.mark.parametrize("name", FORMS)
def test_other_forms_are_read_unedited(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name].encode("utf-16" if "pstrace" in name else "utf-8"))
    assert_exact(eis.read_spectra(tmp_path / name))


def test_complex_numbers_in_a_data_frame():
    assert_exact(eis.read_spectra(pd.DataFrame({"f": F, "Z": exact(F)})))


def test_blocks_and_cycles_are_sweeps(tmp_path):
    (tmp_path / "two.csv").write_text(FORMS["pstrace.csv"] * 2, encoding="utf-16")
    assert_exact(spectra := eis.read_spectra(tmp_path / "two.csv"), 2)
    assert spectra.labels["sweep"].tolist() == [1, 2]
    cycles = "".join(rows(f"{{f}}\t{{r}}\t{{n}}\t{k}\t{{range}}") for k in (1, 2, 3))
    (tmp_path / "three.mpt").write_text(f"EC-Lab\nfreq/Hz\tRe(Z)/Ohm\t-Im(Z)/Ohm\tcycle number\tI Range\n{cycles}")
    assert_exact(spectra := eis.read_spectra(tmp_path / "three.mpt"), 3)
    assert spectra.labels.to_dict("list") == {"cycle number": [1, 2, 3]}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("zplot.z", "\t0.01\t0\t5\t", "\t0.01\t5\t", "row 11 should have 9 cells, but has 8"),
        ("zplot.z", "\t0\t0\t1\n", "\t0\t0\t1\noverload\n", "row 11 interrupts"),
        ("hp-rx.txt", "IMPEDANCE REAL IMAG", "PARALLEL C D", "measure parameter is PARALLEL C D"),
        ("comsol-parts.csv", "ec.Z11) (Ω)", "ec.Y11) (S)", "no real part|no spectra"),
        ("python.csv", "(300", "(3OO", "row 8, column 'Z'.* is not a complex number"),
        ("zplot.z", "Freq(Hz)", "Volts", "no line names a frequency"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, name, old, new, message):
    assert old in FORMS[name]
    (tmp_path / name).write_text(FORMS[name].replace(old, new), encoding="utf-8")
    with pytest.raises(eis.InputError, match=f"{name}: .*({message})"):
        eis.read_spectra(tmp_path / name)


@pytest.mark.parametrize(("name", "row"), [("one-bad-frequency.csv", 5), ("one-repeated-frequency.csv", 14)])
def test_a_slip_is_named(name, row):
    with pytest.warns(eis.Caution, match=f"Left out.*: row {row} "):
        assert_exact(eis.read_spectra(INPUTS / name))


@given(st.integers(0, 38), st.sampled_from([0.01, 0.1, 10, 100]), st.booleans(), st.booleans())
def test_a_slip_never_splits_a_sweep(row, factor, upwards, labelled):
    """One that keeps the order, as at the end of a sweep, cannot be seen."""
    hertz = np.tile(F[::-1] if upwards else F, 3)
    table = pd.DataFrame({"f": hertz, "Zre": exact(hertz).real, "Zim": exact(hertz).imag})
    table.loc[row, "f"] *= factor * 1.1
    if labelled:
        table["site"] = np.repeat(list("abc"), 13)
    elif row % 13 in (0, 12):
        return  # with no label, it might be the next sweep's
    in_order = len(set(np.sign(np.diff(table["f"][row // 13 * 13 :][:13])))) == 1
    spectra = eis.read_spectra(table)
    assert len(spectra) == 3
    if not in_order:
        assert_exact(spectra, 3)


def test_a_point_out_of_order_is_kept():
    hertz = np.r_[F[:4], 700, F[4:]]
    spectra = eis.read_spectra(pd.DataFrame({"f": hertz, "Z": exact(hertz)}))
    assert_exact(spectra)
    assert len(spectra.table()) == 14


def test_a_folder_with_labels(run):
    Path("lab").mkdir()
    for name in SAMPLES:
        shutil.copy(INPUTS / name, "lab")
    Path("lab/notes.txt").write_text("The gel set overnight.\n")
    Path("lab/photo.png").write_bytes(b"\x89PNG\0\0\1")
    stems = [Path(name).stem.upper() for name in SAMPLES[1:]]
    pd.DataFrame({"File": [*stems, "lost"], "gel": range(len(SAMPLES))}).to_csv("lab/labels.csv", index=False)
    for _ in range(2):  # the second time, its own result is in the folder
        said = run("indices lab --labels lab/labels.csv --band 100 1000000 --cole --plot --out lab/out.csv")
    for words in (
        "Took frequency from 'Freq (Hz)', real part from 'Zreal (ohm)'",
        "no labels: gamry.DTA",
        "not read: lost",
        "from them: notes.txt, photo.png.",
    ):
        assert words in said
    table = pd.read_csv("lab/out.csv", index_col="file").loc[SAMPLES]
    assert table["gel"].tolist() == pytest.approx([np.nan, *range(len(stems))], nan_ok=True)
    assert table[["R0", "Rinf", "fc", "alpha", "fmid"]].to_numpy() == pytest.approx(
        np.tile([500, 100, 1e4, 1, 1e4], (11, 1)), rel=1e-4
    )
    assert Path("lab/out.svg").exists()

    Path("lab/biologic.mpt").write_bytes(Path("lab/biologic.mpt").read_bytes().replace(b"100.04", b"1OO.04"))
    with pytest.raises(SystemExit, match=r"biologic\.mpt: row 5"):
        run("indices lab --out damaged.csv")


def test_subfolders_label_their_files(run):
    for folder in ("thyroid", "gland"):
        Path("lab", folder).mkdir(parents=True)
        shutil.copy(INPUTS / "gamry.DTA", f"lab/{folder}/1.DTA")
    expected = {"file": ["gland/1.DTA", "thyroid/1.DTA"], "folder": ["gland", "thyroid"]}
    assert eis.read_spectra("lab").labels.to_dict("list") == expected
    assert eis.read_spectra(["lab/gland/1.DTA", "lab/thyroid/1.DTA"]).labels["file"].is_unique
    with pytest.raises(eis.InputError, match="could mean"):
        eis.read_spectra("lab", labels=pd.DataFrame({"file": ["1.dta"], "ill": [1]}))
    assert "0 of 2 spectra fit" in run("infer lab/gland/1.DTA lab/thyroid parathyroid --out inferred")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('% Table,1\n% freq (Hz),"d=1, ec.Z11 (Ω)","d=2, ec.Z11 (Ω)"\n' + rows("{f},{r}{x}i,{r}{x}i"), ["d=1", "d=2"]),
        ("% theta (deg),freq (Hz),abs(ec.Z11) (Ω),phase (deg)\n" + rows("30,{f},{m},{p}") + rows("60,{f},{m},{p}"), [30, 60]),
        ("f,Zre,Zim,f,Zre,Zim\n" + rows("{f},{r},{x},{f},{r},{x}") + rows("{f},{r},{x},,,", [50]), [1, 2]),
        ("".join(f"Measurement:,{name}\nNotes:,\nf,Zre,Zim\n" + rows("{f},{r},{x}") + "\n" for name in "ab"), ["a", "b"]),
    ],
)  # fmt: skip
def test_several_spectra_in_a_file_keep_their_names(tmp_path, text, labels):
    (tmp_path / "two.csv").write_text(text, encoding="utf-8")
    assert_exact(spectra := eis.read_spectra(tmp_path / "two.csv"), 2)
    assert spectra.labels.iloc[:, -1].tolist() == labels


def test_files_named_like_numbers_get_their_own_labels(tmp_path):
    for name in ("1.1", "1.10"):
        shutil.copy(INPUTS / "gamry.DTA", tmp_path / f"{name}.DTA")
    (tmp_path / "labels.csv").write_text("File,tissue\n1.10,b\n1.1,a\n")
    labels = eis.read_spectra(tmp_path, labels=tmp_path / "labels.csv").labels
    assert labels.to_numpy().tolist() == [["1.1.DTA", "a"], ["1.10.DTA", "b"]]
