import shlex
import sys

import matplotlib as mpl
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from emulator.cli import main

mpl.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Test processes run side by side."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)

    with threadpool_limits(1):
        yield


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
