import os
import shlex
import sys

import matplotlib as mpl
import pytest
from filelock import FileLock
from hypothesis import settings
from threadpoolctl import threadpool_limits

import emulator as eis
from emulator.cli import main
from emulator.experiments import protocol

mpl.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Test processes run side by side."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)

    with threadpool_limits(1), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # for those that they start, where idle threads would spin
        yield


@pytest.fixture(scope="session")
def fresh_runs(tmp_path_factory):
    """Return 40 solved runs of a built-in study that its emulator has not seen. All test processes share them."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def runs(name):
        with FileLock(folder / f"{name}.lock"):
            if not (path := folder / f"{name}.csv").exists():
                eis.simulate(name, 40, seed=77, jobs=1, out=path)
        return eis.read_table(path)

    return runs


@pytest.fixture
def one_protocol_cohort(monkeypatch):
    """The default study is tested with all ten."""
    monkeypatch.setattr(protocol, "COHORTS", 1)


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
