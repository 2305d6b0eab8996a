import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from emulator.cli import app
from emulator.core import limits
from emulator.core.errors import Caution, InputError
from emulator.emulation.training import train
from emulator.simulation.design import hypercube
from emulator.simulation.runs import simulate
from emulator.simulation.solver import Solver
from emulator.spectra.files import read_spectra
from emulator.spectra.summary import indices
from emulator.study.files import load_study
from emulator.tables import read_table

STUDY = "thyroid"


@pytest.fixture
def solved(monkeypatch):
    """Record the cases that are solved in this process, and fail those with a probe offset."""
    cases, solve = [], Solver.solve

    def recording(self, case):
        cases.append(case)
        if case.get("probe_offset_mm"):
            raise FloatingPointError("singular")
        return solve(self, case)

    monkeypatch.setattr(Solver, "solve", recording)
    return cases


def test_runs_are_the_solver_on_the_design_for_any_number_of_jobs(tmp_path):
    design = hypercube(STUDY, 3, seed=5)
    runs = simulate(STUDY, 3, seed=5, jobs=1)
    pd.testing.assert_frame_equal(
        runs.drop(columns="instrument"), design.join(Solver(load_study(STUDY))(design)), rtol=1e-6
    )
    simulate(STUDY, 3, seed=5, jobs=2, out=tmp_path / "runs.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "runs.csv").reset_index(drop=True), runs, check_exact=True)
    np.testing.assert_allclose(indices(read_spectra(tmp_path / "runs.csv")).fmid, runs.fmid, rtol=1e-12)


def test_other_columns_pass_through():
    design = hypercube(STUDY, 2)
    runs = simulate(STUDY, inputs=design.rename(columns=str.upper).assign(id=["007", "008"], Z1=1.0, error=0.1), jobs=1)
    assert list(runs) == [*design, "id", "Z1_observed", "error_observed", *Solver(STUDY).outputs, "instrument"]
    assert runs.id.tolist() == ["007", "008"]


@pytest.mark.parametrize("column", ["probe_offset", "probe ofset mm", "d_fascia_um"])
def test_a_misspelt_input_is_not_silently_passed_through(column):
    with pytest.raises(InputError, match=f"column '{column}' is not an input. Did you mean"):
        simulate(STUDY, inputs=hypercube(STUDY, 2).assign(**{column: 0.1}))


def test_bad_requests_are_refused_before_any_run(tmp_path, solved):
    path = tmp_path / "in.csv"
    hypercube(STUDY, 2).assign(d_ecs_um=[0.3, -1]).to_csv(path, index=False)
    for options, message in [
        ({"inputs": path}, r"in\.csv: row 3.*d_ecs_um"),
        ({"inputs": path, "out": path, "overwrite": True}, "is an input"),
        ({"runs": 2, "out": path}, "--overwrite"),
        ({"runs": 2, "out": tmp_path / "runs.json"}, "must end in"),
        ({"runs": 2, "inputs": path}, "either"),
        ({"runs": limits.RUNS + 1}, "past the limit"),
    ]:
        with pytest.raises(InputError, match=message):
            simulate(STUDY, jobs=1, **options)
    assert not solved


@pytest.mark.parametrize("change", [{"seed": 1}, {"runs": 3}, {"resolution": 2}, {"study": "parathyroid"}], ids=str)
def test_a_finished_campaign_is_not_solved_again_nor_replaced_by_another(tmp_path, solved, change):
    options = {"study": STUDY, "runs": 2, "jobs": 1, "out": tmp_path / "runs.xlsx"}
    assert simulate(**options).equals(simulate(**options))
    with pytest.raises(InputError, match=f"differs in its .*{next(iter(change))}"):
        simulate(**options | change)
    assert len(solved) == 2


def test_overwrite_replaces_another_campaign(tmp_path):
    simulate(STUDY, 1, jobs=1, out=tmp_path / "runs.csv")
    simulate(STUDY, 2, jobs=1, out=tmp_path / "runs.csv", overwrite=True)
    assert len(read_table(tmp_path / "runs.csv")) == 2


def test_a_failed_run_keeps_its_row_sets_the_status_and_is_tried_again(tmp_path, solved):
    hypercube(STUDY, 3).assign(probe_offset_mm=[0, 0.5, 0]).to_csv(tmp_path / "in.csv")
    command = ["simulate", STUDY, "--inputs", str(tmp_path / "in.csv"), "--out", str(tmp_path / "o.csv"), "--jobs", "1"]
    for total in (3, 4):
        assert CliRunner().invoke(app, command).exit_code == 1
        assert len(solved) == total
    runs = read_table(tmp_path / "o.csv")
    assert runs.error.fillna("").tolist() == ["", "FloatingPointError: singular", ""]
    assert runs.Z1.isna().tolist() == [False, True, False]


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
def test_the_command_resumes_after_ctrl_c(tmp_path, solved):
    out, journal = tmp_path / "runs.csv", tmp_path / ".runs.csv.journal"
    command = [sys.executable, "-m", "emulator", "simulate", STUDY, "--runs", "14", "--jobs", "2", "--out", str(out)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not (journal.exists() and journal.read_text().count("outputs") > 1):
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].startswith("Stopped.")
    assert (process.returncode, out.exists()) == (130, False)
    finished = journal.read_text().count("outputs")
    resumed = simulate(STUDY, 14, jobs=1, out=out)
    assert len(solved) == 14 - finished
    assert resumed.equals(simulate(STUDY, 14, jobs=1))


def test_a_flat_spectrum_has_no_fmid_and_the_rest_can_still_be_trained():
    study = load_study(STUDY).model_copy(update={"frequencies_hz": (10.0, 100.0, 1000.0)})
    with pytest.warns(Caution, match="10 of the 10 spectra have no dispersion"):
        runs = simulate(study, 10, jobs=1)
    assert runs.fmid.isna().all()
    with pytest.warns(Caution, match="no dispersion: fmid"):
        assert train(runs, study).indices == ["Z1", "Z3"]
