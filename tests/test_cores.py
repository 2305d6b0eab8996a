"""Work keeps to the cores that it is given, and the program says what it is."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

import emulator as eis
from emulator.cli import app
from emulator.core.cores import cores, threads
from emulator.core.threads import in_processes


def test_a_limit_reaches_threads_and_processes_and_is_then_lifted():
    before = cores(), threads(), dict(os.environ)
    with eis.using_cores(1):
        assert (cores(), threads()) == (1, 1)
        assert set(in_processes([os.getpid] * 4)) == {os.getpid()}
    assert (cores(), threads(), dict(os.environ)) == before


def test_workers_share_the_cores():
    assert sum(list(in_processes([threads] * 8))[: min(cores(), 8)]) <= cores()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="It needs Linux's affinity.")
def test_the_affinity_is_followed():
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); from emulator.core.cores import *; "
    assert subprocess.check_output([sys.executable, "-c", code + "print(cores(), threads())"]).split() == [b"1", b"1"]


def test_jobs_limits_a_command(run, monkeypatch):
    seen = []
    monkeypatch.setattr("emulator.emulation.emulator.by_blocks", lambda work, x: seen.append(threads()) or work(x))
    run("cohort parathyroid --patients 10 --jobs 1 --out patients.csv")
    assert set(seen) == {1}


def test_help_lists_every_command_in_full_and_there_is_a_version(run):
    said = " ".join(run("--help").split())
    for command in app.registered_commands:
        assert f"{command.callback.__name__} {command.callback.__doc__.partition('. ')[0]}" in said
    assert "Analyse measured spectra: indices" in said
    assert run("--version") == f"eis-emulator {version('eis-emulator')}\n"


def test_workers_follow_the_caller_to_another_folder(tmp_path, monkeypatch):
    list(in_processes([os.getcwd] * 2))
    monkeypatch.chdir(tmp_path)
    assert list(in_processes([os.getcwd] * 2)) == [str(tmp_path)] * 2
