import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import emulator as eis
from emulator.experiments import separation
from emulator.experiments.fascia import most_fascia
from emulator.experiments.features import CEILING

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    done = subprocess.run(
        [sys.executable, "-m", "emulator", "study", "--out", "."], cwd=out, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return out


def test_the_default_study_writes_its_tables(paper):
    validation, sensitivity, auc, scores = (
        pd.read_csv(paper / f"{name}.csv") for name in ("validation", "sensitivity", "auc", "scores")
    )
    assert (validation["study"].nunique(), sensitivity["study"].nunique()) == (8, 4)
    assert set(sensitivity["method"]) == {"prcc", "spearman", "sobol_first", "sobol_total"}
    assert sensitivity["sampling_error"].max() <= 0.005
    assert ((sensitivity["low"] <= sensitivity["value"]) & (sensitivity["value"] <= sensitivity["high"])).all()
    assert auc["comparison"].tolist() == ["no-fascia"] * 3 + ["fascia"] * 3
    assert auc["feature"].tolist() == ["Z1", "Z14", "fmid"] * 2
    assert scores["classifier"].tolist() == ["svm", "knn", "rf"] * 2
    assert len(pd.read_csv(paper / "published_prcc.csv")) == 43


def test_the_curves_meet_the_main_results(paper):
    auc = pd.read_csv(paper / "auc.csv").query("comparison == 'no-fascia'")["auc"].to_numpy()
    for name, rows in {
        "fascia": "d_fascia_mm == 0",
        "offset": "probe_offset_mm == 0 and comparison == 'no-fascia'",
    }.items():
        start = pd.read_csv(paper / f"{name}.csv").query(f"{rows} and measurement == 'noise-free'")
        assert start["auc"].head(3).to_numpy() == pytest.approx(auc, abs=0.025)


def test_no_classifier_on_real_parts_beats_the_ceiling(paper):
    features = pd.read_csv(paper / "features.csv").query("measurement == 'with error'")
    for _, rows in features[~features["feature"].str.match("complex|Cole|phase")].groupby("comparison"):
        accuracy = rows.set_index("feature")["accuracy"]
        assert accuracy.max() <= accuracy[CEILING] + 0.003


def test_the_report_opens_with_five_plain_sentences_about_surgery(paper):
    page = (paper / "report.html").read_text(encoding="utf-8")
    sentences = re.findall("<li>(.*)</li>", page.split("<nav>")[0])
    assert len(sentences) == 5
    assert not re.search(r"_|Z1|fmid", " ".join(sentences))
    ranges = pd.read_csv(paper / "robustness.csv").query("feature == 'complex spectrum' and against == 'thyroid'")
    for row, sentence in zip(ranges.itertuples(), sentences[:2], strict=True):
        assert f"{row.low:.2f} to {row.high:.2f}" in sentence
    assert set(pd.read_csv(paper / "worlds.csv")["against"]) == {"thyroid", "lymph-node", "fat", "all"}


def test_calibration_is_marked_and_finds_worlds_near_the_measurements(paper):
    page, check = (paper / "report.html").read_text(encoding="utf-8"), pd.read_csv(paper / "calibrated_check.csv")
    assert "alone is fitted to data" in page.split('id="calibrated"')[1]
    single = pd.read_csv(paper / "calibrated_robustness.csv").query("training == 'none'")["median"].to_numpy()
    # By other code, in 60 other worlds with other patients. Each side's median is uncertain by about 0.012.
    assert single == pytest.approx(check["median"].to_numpy(), abs=3 * np.sqrt(2) * 0.012)
    before = pd.read_csv(paper / "measured.csv")["median"].head(3).to_numpy()
    assert np.abs(single - check["value"]).sum() < np.abs(before - check["value"]).sum() / 2


def test_the_reports_calibrated_worlds_can_be_carried_forward(paper):
    pair, path = ["thyroid-surgery", "parathyroid-surgery"], paper / "calibrated_worlds.csv"
    assert eis.robustness(pair, worlds=5, patients=20, among=path).worlds["world"].nunique() == 5


def test_the_findings_quote_the_tables(paper):
    page, auc = (paper / "report.html").read_text(encoding="utf-8"), pd.read_csv(paper / "auc.csv")["auc"]
    assert f"(AUC {auc.max():.3f})" in page.split('id="model"')[0]
    assert not re.search(r'(src|href)="(?!data:|#)|\bnan\b', re.sub(r"base64,[^\"]*", "", page))


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize("width", [500, 1400])
def test_the_report_renders_with_no_broken_image(paper, tmp_path, width):
    probe = """<script>addEventListener("load", () => {
        const all = [...document.images], shown = all.filter(image => image.naturalWidth);
        const page = document.documentElement;
        document.body.textContent = `${all.length} ${shown.length} ${page.scrollWidth <= page.clientWidth}`
    })</script>"""
    (tmp_path / "page.html").write_bytes((paper / "report.html").read_bytes() + probe.encode())
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += f" --disable-component-update --disable-sync --window-size={width},900 --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    figures = len(list((paper / "figures").glob("*.svg")))
    assert f"<body>{figures} {figures} true</body>" in shown


def test_the_most_fascia_is_read_from_the_curve():
    areas = {"falls": [1, 0.8, 0.95], "inverse": [0, 0.05, 0.15], "holds": [0.99] * 3, "weak": [0.7, 0.95, 0.95]}
    curve = (
        pd.DataFrame(areas).assign(d_fascia_mm=[0, 0.1, 0.3]).melt("d_fascia_mm", var_name="feature", value_name="auc")
    )
    assert most_fascia(curve)["most_fascia_mm"].tolist() == pytest.approx([0.05, 0.2, 0.3, np.nan], nan_ok=True)


@pytest.mark.usefixtures("small_cohorts")
def test_own_probe_is_solved_from_scratch(run):
    discs = "drive_mm = [[-1.5, 0], [1.5, 0]]\nsense_mm = [[-0.5, 0], [0.5, 0]]"
    Path("probe.toml").write_text(f"frequencies_hz = [1e3, 3e4, 1e5, 3e5, 1e6]\n[probe]\n{discs}")
    Path("soft.toml").write_text('base = ["thyroid", "probe.toml"]\ntissue = "soft"')
    Path("firm.toml").write_text('base = "soft.toml"\ntissue = "firm"\n[inputs]\necs_conductivity = 0.3')
    run("study soft.toml firm.toml --runs 25 --jobs 1 --out out")
    assert len(pd.read_csv("out/emulators/firm.csv")) == 25
    auc = pd.read_csv("out/auc.csv").set_index("feature")
    assert list(auc.index) == ["Z1", "Z5", "fmid"]
    assert auc["auc"]["Z1"] > 0.7  # a poorer conductor between the cells raises the impedance
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Beside the paper" not in page
    assert "poorly emulated" in page  # from so few runs, which gives every table of the comparison a note
    assert "note" in pd.read_csv("out/protocol.csv")


@pytest.mark.parametrize(("thickness", "count"), [(eis.Uniform(low=0.025, high=0.5), 0), (0.1, 1)])
def test_a_layer_that_differs_between_the_tissues_is_named(thickness, count):
    studies = eis.load_study("thyroid-fascia"), eis.load_study("parathyroid-fascia").with_inputs(d_fascia_mm=thickness)
    results = SimpleNamespace(studies=studies, distinct=lambda *_: ["fascia"])
    assert ["fascia's thickness differs" in each for each in separation.warnings(results)] == [True] * count
