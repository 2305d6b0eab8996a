"""The whole route for a simulator that is not ours, through the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

STUDY = """tissue = "{tissue}"
outputs = ["peak, $kPa$", "=<b>lag</b>"]
[inputs]
"stiffness, kPa" = {{ distribution = "log-uniform", low = {low}, high = 40 }}
angle = {{ distribution = "uniform", low = -1, high = 1 }}
load = 2
"""
PEAK, LAG = "peak, $kPa$", "=<b>lag</b>"


def solve(source, target):
    table = pd.read_csv(source)
    stiffness = table["stiffness, kPa"]
    table.assign(**{PEAK: table.load * np.sqrt(stiffness), LAG: table.angle - np.log(stiffness)}).to_csv(
        target, index=False
    )


@pytest.mark.usefixtures("small_cohorts")
def test_from_a_study_file_to_a_report(run):
    for tissue, low in {"healthy": 2, "<i>scar</i>": 10}.items():
        Path(f"s{low}.toml").write_text(STUDY.format(tissue=tissue, low=low))
        run(f"design s{low}.toml --runs 25 --out design.csv")
        solve("design.csv", "runs.csv")
        assert "Inputs: stiffness, kPa, angle" in run(f"train runs.csv --study s{low}.toml --out m{low}.json")

    run("design m2.json --runs 10 --out next.csv")
    solve("next.csv", "fresh.csv")
    run("validate m2.json fresh.csv --out checked")
    assert pd.read_csv("checked/validation.csv")["q2"].min() > 0.999
    run("predict m2.json fresh.csv --out predicted.parquet")
    predicted = pd.read_parquet("predicted.parquet")
    assert predicted[PEAK].to_numpy() == pytest.approx(predicted[f"{PEAK}_observed"], rel=1e-3)

    assert "Converged" in run("sensitivity m2.json --out indices")
    variances = np.array([np.log(20) ** 2, 4]) / 12
    first = pd.read_csv("indices/sensitivity.csv").query("method == 'sobol_first'")["value"]
    assert first.tolist() == pytest.approx([1, 0, *variances / variances.sum()], abs=0.005)
    run("correlate runs.csv --study s10.toml --out direct")
    assert pd.read_csv("direct/sensitivity.csv")["value"][0] == pytest.approx(1)

    run("cohort m2.json m10.json --patients 4000 --out cohort.csv")
    run("roc cohort.csv --label tissue --positive '<i>scar</i>' --out roc")
    run("study m2.json m10.json --jobs 1 --out report")
    exact = 1 - np.log(4) / np.log(20) / 2
    for path in ("roc/auc.csv", "report/auc.csv"):
        assert pd.read_csv(path)["auc"].tolist()[:1] == pytest.approx([exact], abs=0.015)
        assert len(pd.read_csv(path)) == 2
    page = Path("report/report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;scar" in page
    assert "<i>scar" not in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate s.toml --runs 5 --out r.csv", "another simulator"),
        ("study s.toml --out out", "another simulator"),
        ("init thyroid --out s.toml", "exists already"),
        ("train t.csv --output y --out t.csv", "would be overwritten"),
        ("predict thyroid t.csv --out t.csv", "would be overwritten"),
        ("predict thyroid t.csv --out p.csv", "t.csv: there is no column 'x_cell_um'"),
        ("predict thyriod t.csv --out p.csv", "Did you mean 'thyroid'"),
        ("sensitivity t.csv --out out", "`correlate` needs none"),
        ("sensitivity s.toml --out out", "add --study s.toml"),
        ("train missing.csv --out m.json", "missing.csv"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    Path("s.toml").write_text(STUDY.format(tissue="a", low=1))
    Path("t.csv").write_text("x,y\n1,2\n")
    with pytest.raises(SystemExit, match=message):
        run(line)
    assert Path("t.csv").read_text() == "x,y\n1,2\n"
