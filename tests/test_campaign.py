"""Campaigns of a toy simulator, in real processes that get real signals."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emulator as eis
from emulator.campaign import Run, cluster, local, open_journal, run_campaign
from emulator.core.errors import InputError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

TOY = """
import os, time
from pathlib import Path
import numpy as np
from threadpoolctl import threadpool_info

def toy(case):
    with Path(case["folder"], "started").open("a") as file:
        file.write(f"{case['x']} {os.getpid()}\\n")
    while case["x"] >= 6 and Path(case["folder"], "hold").exists():
        time.sleep(0.01)
    if case.get("fault") == "error":
        raise ArithmeticError("singular\\nmatrix")
    if case.get("fault") == "crash":
        os._exit(3)
    matrix = np.random.default_rng(case["x"]).normal(size=(150, 150))
    return {"y": np.linalg.inv(matrix).sum(), "threads": max(pool["num_threads"] for pool in threadpool_info())}
"""
SCRIPT = """
import json, os, resource, signal, sys
from contextlib import closing
from emulator.campaign import open_journal, run_campaign
from campaign_toy import toy

signal.signal(signal.SIGINT, signal.default_int_handler)
if len(sys.argv) > 1:  # a full disk, in effect
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
with open_journal("out.json", {"toy": 1}) as journal:
    kept = {run.id for run in journal.runs()}
    cases = {x: {"x": x, "folder": "."} for x in range(12) if x not in kept}
    with closing(run_campaign(toy, cases, jobs=2)) as runs:
        for run in runs:
            journal.keep(run)
    with journal.publish() as path:
        path.write_text(json.dumps(sorted((run.id, run.outputs["y"]) for run in journal.runs())))
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "campaign_toy.py").write_text(TOY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    return __import__("campaign_toy").toy


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments):
        command = [sys.executable, *map(str, arguments)]
        with (tmp_path / f"log{len(started)}").open("w") as log:
            started.append(subprocess.Popen(command, cwd=tmp_path, stderr=log, start_new_session=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def cases(folder, faults=None):
    return {x: {"x": x, "folder": str(folder), "fault": (faults or {}).get(x)} for x in range(12)}


def by_id(runs):
    return sorted(runs, key=lambda run: run.id)


def started(folder):
    """Return (case, process) for each run that has begun."""
    lines = (folder / "started").read_text().splitlines() if (folder / "started").exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kept(folder):
    with open_journal(folder / "out.json", {"toy": 1}) as journal:
        return {run.id for run in journal.runs()}


def assert_resumes(start, toy, folder):
    """The same command repeats no finished run, and ends as an unbroken one would."""
    assert not (folder / "out.json").exists()
    finished = kept(folder)
    assert 0 < len(finished) < 12
    (folder / "started").unlink()
    assert start("-c", SCRIPT).wait() == 0
    assert sorted(x for x, _ in started(folder)) == sorted(set(range(12)) - finished)
    unbroken = [[run.id, run.outputs["y"]] for run in run_campaign(toy, cases(folder), jobs=1)]
    assert json.loads((folder / "out.json").read_text()) == unbroken


@pytest.mark.parametrize("method", sorted({local.START_METHOD, "loky"}))
def test_any_number_of_jobs_gives_the_same_bits_on_one_thread_each(toy, tmp_path, monkeypatch, method):
    monkeypatch.setattr(local, "START_METHOD", method)
    alone = list(run_campaign(toy, cases(tmp_path), jobs=1))
    assert by_id(run_campaign(lambda case: toy(case), cases(tmp_path), jobs=2)) == alone
    assert {run.outputs["threads"] for run in alone} == {1}
    assert len({pid for _, pid in started(tmp_path)}) == 3


def test_a_run_that_fails_or_crashes_spoils_no_other(toy, tmp_path):
    runs = by_id(run_campaign(toy, cases(tmp_path, {2: "error", 5: "crash"}), jobs=2))
    assert [run.id for run in runs] == list(range(12))
    assert {run.id: run.cause for run in runs if not run.outputs} == {
        2: "ArithmeticError: singular matrix",
        5: "The process died twice on this run (exit code 3).",
    }


def test_closing_a_campaign_stops_its_workers(toy, tmp_path):
    (tmp_path / "hold").touch()
    campaign = run_campaign(toy, cases(tmp_path), jobs=2)
    next(campaign)
    campaign.close()
    assert all(gone(pid) for _, pid in started(tmp_path))


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_a_stopped_campaign_leaves_no_worker_and_resumes(toy, start, tmp_path, how):
    (tmp_path / "hold").touch()
    process = start("-c", SCRIPT)
    until(lambda: len(started(tmp_path)) == 8 and (tmp_path / ".out.json.journal").read_text().count("outputs") == 6)
    if how == "Ctrl-C":
        with pytest.raises(InputError, match="Another command is writing"):
            kept(tmp_path)
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    assert process.wait() != 0
    until(lambda: all(gone(pid) for _, pid in started(tmp_path)))
    (tmp_path / "hold").unlink()
    assert kept(tmp_path) == set(range(6))
    assert_resumes(start, toy, tmp_path)


def test_a_campaign_resumes_after_a_full_disk(toy, start, tmp_path):
    assert start("-B", "-c", SCRIPT, 333).wait() != 0
    assert (tmp_path / ".out.json.journal").stat().st_size == 333
    assert_resumes(start, toy, tmp_path)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_full_disk_is_explained(tmp_path):
    with open_journal(tmp_path / "out", {}) as journal:
        journal.path.unlink()
        journal.path.symlink_to("/dev/full")
        with pytest.raises(OSError, match="Finished runs are kept") as caught:
            journal.keep(Run(0, {"y": 1}))
    assert caught.value.errno == errno.ENOSPC


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(values=st.lists(st.floats(allow_nan=False), min_size=1, max_size=4), cut=st.integers(0, 200))
def test_a_journal_cut_anywhere_keeps_every_whole_run(tmp_path_factory, values, cut):
    out, runs, ends = tmp_path_factory.mktemp("cut") / "out", [Run(k, {"y": y}) for k, y in enumerate(values)], []
    with open_journal(out, {"seed": 0}) as journal:
        for run in runs:
            journal.keep(run)
            ends.append(journal.path.stat().st_size)
    journal.path.write_bytes(journal.path.read_bytes()[:cut])
    with open_journal(out, {"seed": 0}) as journal:
        journal.keep(Run(9, {"y": 0.5}))
        whole = [run for run, end in zip(runs, ends, strict=True) if end <= cut]
        assert list(journal.runs()) == [*whole, Run(9, {"y": 0.5})]


def test_other_runs_are_neither_mixed_in_nor_lost_without_overwrite(tmp_path):
    out = tmp_path / "out"

    def reopen(seed, **options):
        with open_journal(out, {"study": "a", "seed": seed}, **options) as journal:
            return [run.id for run in journal.runs()]

    with open_journal(out, {"study": "a", "seed": 0}) as journal:
        journal.keep(Run(0, {"y": 1.0}))
        journal.keep(Run(1, cause="MemoryError"))
        with pytest.raises(InputError, match="unfinished campaign, which differs in its seed"):
            journal._begin({"study": "a", "seed": 1})
        with journal.publish() as path:
            path.write_text("runs")
    assert reopen(0) == reopen(0, overwrite=True) == [0]
    with pytest.raises(InputError, match="another campaign"):
        reopen(1)
    out.write_text("runs, with a column added by the user")
    with pytest.raises(InputError, match="not what this campaign wrote"):
        reopen(0)
    out.unlink()
    assert reopen(1) == []


def test_a_file_that_appears_during_a_campaign_is_spared(tmp_path):
    with open_journal(tmp_path / "out", {}) as journal:
        journal.out.write_text("another command's")
        with pytest.raises(InputError, match="--overwrite"), journal.publish() as path:
            path.write_text("runs")
    assert journal.out.read_text() == "another command's"


def test_a_cluster_gives_the_same_runs_though_a_worker_is_killed(toy, start, tmp_path):
    pytest.importorskip("distributed")
    expected = list(run_campaign(toy, cases(tmp_path, {2: "error"}), jobs=1))
    (tmp_path / "started").unlink()
    (tmp_path / "hold").touch()
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", "scheduler.json"]
    scheduler = start("-m", "distributed.cli.dask_scheduler", "--port", 0, *common)
    workers = [start("-m", "distributed.cli.dask_worker", "--nthreads", 1, "--no-nanny", *common) for _ in range(2)]
    until(lambda: (tmp_path / "log0").read_text().count("Starting worker compute stream") == 2)
    address = json.loads((tmp_path / "scheduler.json").read_text())["address"]

    campaign = run_campaign(toy, cases(tmp_path, {2: "error"}), scheduler=address)
    first = next(campaign)
    until(lambda: sum(x >= 6 for x, _ in started(tmp_path)) == 2)  # both workers are in the middle of a run
    workers[0].kill()
    workers[0].wait()
    (tmp_path / "hold").unlink()
    assert by_id([first, *campaign]) == expected
    assert {pid for _, pid in started(tmp_path)} == {worker.pid for worker in workers}

    study = eis.Study(inputs={"a": eis.Uniform(low=0, high=1)}, outputs=("y",))
    script = "import sys; open(sys.argv[2], 'w').write(open(sys.argv[1]).read().replace('a', 'y'))"
    for own in ({"command": [sys.executable, "-Sc", script, "{inputs}", "{outputs}"]}, {"function": lambda run: run.a}):
        runs = eis.simulate(study, 3, scheduler=address, **own)
        assert runs["y"].equals(runs["a"])

    campaign = run_campaign(toy, dict.fromkeys(range(200), cases(tmp_path)[0]), scheduler=address)
    next(campaign)
    scheduler.kill()
    scheduler.wait()
    with pytest.raises(InputError, match="stopped working"):
        list(campaign)


def test_an_unreachable_scheduler_is_a_clear_error(toy, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, so that nothing else can listen there
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            next(run_campaign(toy, cases(tmp_path), scheduler=address))
        with pytest.raises(InputError, match="not both"):
            run_campaign(toy, {}, jobs=2, scheduler=address)
