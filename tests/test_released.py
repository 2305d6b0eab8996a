"""What version 0.1.0 stored opens whole, and gives the same numbers. These files are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulator as eis

RELEASED = Path(__file__).parent / "data/released"


@pytest.mark.filterwarnings("ignore::emulator.Caution")
@pytest.mark.parametrize("name", ["line", "no-study", "beam"])
def test_emulators_predict_as_they_did_and_save_again(name, tmp_path):
    expected, old = eis.read_table(RELEASED / f"{name}-predicted.csv"), eis.load_emulator(RELEASED / f"{name}.json")
    eis.save_emulator(old, tmp_path / "again.json")
    for model in (old, again := eis.load_emulator(tmp_path / "again.json")):
        predicted = model.predict(expected[list(model.inputs)])
        assert list(predicted) == list(expected)
        for column in expected:  # an sd is a small difference of large variances
            np.testing.assert_allclose(predicted[column], expected[column], rtol=1e-3 if "_sd" in column else 1e-6)
    stored = pd.DataFrame(json.loads((RELEASED / f"{name}.json").read_text())["validation"])
    np.testing.assert_allclose(
        again.validation[["rmse", "q2", "coverage"]], stored[["rmse", "q2", "coverage"]], atol=1e-15
    )
    assert again.study == old.study


@pytest.mark.parametrize(("study", "runs"), [("line.toml", "line-runs.csv"), ("line-init.toml", "line-runs.csv")])
def test_study_files_solve_as_they_did(study, runs):
    stored = eis.read_table(RELEASED / runs).head(2)
    solved = eis.Solver(eis.load_study(RELEASED / study))(stored)
    np.testing.assert_allclose(solved, stored[solved.columns], rtol=1e-6)
    assert eis.load_study(RELEASED / "thyroid-init.toml").inputs == eis.load_study("thyroid-fascia").inputs


@pytest.mark.filterwarnings("ignore::emulator.Caution")
def test_runs_validate_and_train():
    runs = eis.read_table(RELEASED / "thyroid-runs.xlsx")
    assert eis.validate(eis.load_emulator("thyroid"), runs).scores["relative_rmse"].max() < 0.005
    assert eis.train(RELEASED / "line-runs.csv", RELEASED / "line.toml").outputs == ("Z1", "Z4", "fmid")


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.parquet", "indices.csv"])
def test_cohorts_and_indices_separate_as_they_did(name):
    found = eis.roc(RELEASED / name, label="tissue").auc.set_index("feature").loc[["Z1", "Z14", "fmid"]]
    np.testing.assert_allclose(found[["auc", "low"]], json.loads((RELEASED / "auc.json").read_text())[name])


def test_a_half_finished_journal_resumes_with_its_own_runs(tmp_path):
    shutil.copy(RELEASED / "stopped.journal", tmp_path / ".runs.csv.journal")
    runs = eis.simulate("parathyroid-fascia", 6, jobs=1, out=tmp_path / "runs.csv")
    whole = eis.read_table(RELEASED / "stopped-whole.csv")
    np.testing.assert_allclose(runs[whole.columns], whole, rtol=1e-6)
    assert runs["Z1"][:3].tolist() == whole["Z1"][:3].tolist()
    assert (tmp_path / ".runs.csv.journal").read_text().count('"fmid"') == 6


def test_a_finished_journal_still_owns_its_output(tmp_path):
    shutil.copy(RELEASED / "line-runs.journal", tmp_path / ".runs.csv.journal")
    shutil.copy(RELEASED / "line-runs.csv", tmp_path / "runs.csv")
    runs = eis.simulate(RELEASED / "line.toml", 14, jobs=1, out=tmp_path / "runs.csv")
    assert runs["fmid"].tolist() == eis.read_table(RELEASED / "line-runs.csv")["fmid"].tolist()


def test_a_journal_of_other_inputs_gives_way_only_if_it_holds_no_run(tmp_path):
    lines = (RELEASED / "stopped.journal").read_text().splitlines(keepends=True)
    (journal := tmp_path / ".runs.csv.journal").write_text("".join(lines))
    with pytest.raises(eis.InputError, match="inputs"):
        eis.simulate("parathyroid-fascia", 2, jobs=1, out=tmp_path / "runs.csv")
    assert journal.read_text() == "".join(lines)
    journal.write_text(lines[0])
    assert eis.simulate("parathyroid-fascia", 2, jobs=1, out=tmp_path / "runs.csv")["Z1"].notna().sum() == 2
