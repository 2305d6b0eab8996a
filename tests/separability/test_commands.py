import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from emulator.cli import app
from emulator.core.errors import InputError
from emulator.report.separability import ratio_bars, roc_curves, score_plot
from emulator.separability import ratio_scores, roc, top_ratios


@pytest.fixture
def run(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort.to_csv("cohort.csv", index=False)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False).output


def test_roc_writes_its_tables_without_loading_scikit_learn(run, cohort, tmp_path):
    line = "-X importtime -m emulator roc cohort.csv --label tissue --positive parathyroid --out out"
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, text=True, check=True)
    assert "sklearn" not in done.stderr
    assert "Left out (not measured by a probe): study, size_mm, d_para_mm." in done.stdout
    pd.testing.assert_frame_equal(pd.read_csv("out/auc.csv"), roc(cohort, label="tissue").auc)
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {"curves.csv", "comparisons.csv", "roc.png"}


def test_classify_with_ratios_and_a_blind_set(run, cohort, tmp_path):
    (1.01 * cohort[["Z1", "Z14", "fmid"]][:5]).to_csv("blind.csv", index=False)
    output = run("classify cohort.csv --label tissue --ratios --classifier svm --blind blind.csv --out out")
    assert output.startswith("Positive: parathyroid (40 rows).")
    scores = pd.read_csv("out/scores.csv")
    assert scores.loc[0, ["classifier", "level"]].tolist() == ["svm", "row"]
    assert scores["auc"][0] > 0.8
    assert pd.read_csv("out/ratios.csv")["ratio"][0] == "Z1 / fmid"
    assert len(pd.read_csv("out/blind_predictions.csv")["svm_call"]) == 5
    assert (tmp_path / "out/ratios.svg").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("roc cohort.csv --label tisue --out out", "cohort.csv.*Did you mean 'tissue'"),
        ("roc auc.csv --label tissue --out .", "would be overwritten"),
        ("classify cohort.csv --label tissue --classifier qda --blind auc.csv --out out", "auc.csv.*no column 'Z1'"),
        ("classify cohort.csv --label tissue --plot tsne --out out", "Add --ratios"),
    ],
)
def test_bad_input_names_its_cause(run, tmp_path, line, message):
    (tmp_path / "auc.csv").write_text("tissue,x\nthyroid,1\nthyroid,2\nparathyroid,3\nparathyroid,5\n")
    with pytest.raises(InputError, match=message):
        run(line)


def test_figures_draw_the_tables_and_keep_names_as_text(cohort):
    table = pd.DataFrame(
        {"y": cohort["tissue"].replace("thyroid", r"_$\oops$"), "_a": cohort["Z1"], r"$\b$": cohort["Z14"]}
    )
    result = roc(table, label="y")
    figure = Figure()
    curves, scores, bars = figure.subplots(3)
    roc_curves(result.curves, result.auc, ax=curves)
    score_plot(ratio_scores(result.samples), ax=scores)
    ratio_bars(top := top_ratios(result.samples), ax=bars)
    figure.draw_without_rendering()
    assert curves.lines[0].get_ydata().tolist() == result.curves.query("feature == '_a'")["tpr"].tolist()
    assert [text.get_text().split()[0] for text in curves.get_legend().texts] == ["_a", r"\$\b\$"]
    assert [len(dots.get_offsets()) for dots in scores.collections] == [40, 40]
    assert bars.patches[0].get_width() == top["t"][0]


def test_parquet_with_text_held_as_categories_gives_what_csv_gives(run):
    rng = np.random.default_rng(0)
    patient = np.arange(120) // 4
    table = pd.DataFrame(rng.normal(size=(120, 3)) + patient[:, None] % 2, columns=["a", "b", "c"])
    table["patient"] = pd.Series([f"P{k}" for k in patient]).mask(np.arange(120) % 4 > 0)
    table["class"] = pd.Series(np.where(patient % 2, "ill", "well")).mask(np.arange(120) == 7)
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    for kind in ("csv", "parquet"):
        assert "30 groups" in run(f"classify t.{kind} --label class --classifier logistic --out {kind}")
    for name in ("scores", "votes", "predictions"):
        pd.testing.assert_frame_equal(pd.read_csv(f"csv/{name}.csv"), pd.read_csv(f"parquet/{name}.csv"))
