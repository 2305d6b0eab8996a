import os
import shlex
import sys
from pathlib import Path

import matplotlib as mpl
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import emulator as eis
from emulator.cli import main
from emulator.experiments import protocol, separation, trial

os.environ["OMP_WAIT_POLICY"] = "passive"  # or idle threads spin, at the cost of the other test processes
mpl.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

LONGEST = ("test_study.py", "test_manual.py", "test_inference.py", "test_calibration.py", "test_training_data.py")


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no process is left working alone at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Test processes run side by side."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)

    with threadpool_limits(1), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # for those that they start, where idle threads would spin
        yield


@pytest.fixture(scope="session")
def fresh_runs():
    """Return runs of a built-in study that its emulator has not seen, from `simulate STUDY --runs 40 --seed 77`."""
    return lambda name: eis.read_table(Path(__file__).parent / "data" / "fresh" / f"{name}.parquet")


@pytest.fixture
def small_cohorts(monkeypatch):
    """Make `study --jobs 1` quicker. The default study is tested at full size."""
    monkeypatch.setattr(protocol, "COHORTS", 1)
    monkeypatch.setattr(separation, "CLASSIFIED_PATIENTS", 200)
    monkeypatch.setattr(trial, "TRAINING", 200)
    monkeypatch.setattr(trial, "TEST", 200)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, and return all that it printed. A refusal raises SystemExit."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["eis-emulator", *shlex.split(line)])
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
        return "".join(capsys.readouterr())

    return command
