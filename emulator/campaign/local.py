"""Runs on this machine's cores.

Each worker has a pipe of its own and one run at a time. So, unlike in a shared pool, a worker that crashes spoils no
other run, and the run that crashed it is known.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Mapping
from contextlib import suppress
from math import inf
from multiprocessing.connection import Connection, wait
from typing import Any, cast

import psutil
from joblib.externals import loky
from threadpoolctl import threadpool_limits

from emulator.campaign.programs import end_family
from emulator.campaign.runs import Function, Run, attempt, keep_to_one_thread, overran
from emulator.core import limits
from emulator.core.cores import MOST_WORKERS, cores
from emulator.core.errors import InputError

# A forked worker starts with the simulator imported, which takes as long as many runs. Where forking is not safe,
# loky starts workers without running the user's script again.
START_METHOD = "fork" if sys.platform == "linux" else "loky"


def run_locally[Case](
    function: Function[Case], cases: Mapping[int, Case], jobs: int | None, timeout: float | None = None
) -> Generator[Run]:
    if jobs is None:
        jobs = cores()
    if jobs < 1:
        raise InputError(f"jobs = {jobs} must be at least 1.")
    limits.require_at_most(jobs, limits.JOBS, "jobs")
    with threadpool_limits(1):
        if jobs == 1 and not timeout:
            yield from (attempt(function, run_id, case) for run_id, case in cases.items())
        else:
            yield from _run_in_workers(function, cases, min(jobs, len(cases), MOST_WORKERS), timeout or inf)


def _run_in_workers[Case](
    function: Function[Case], cases: Mapping[int, Case], jobs: int, timeout: float
) -> Generator[Run]:
    context = multiprocessing.get_context("fork") if START_METHOD == "fork" else loky.backend.get_context("loky")
    waiting, crashed = deque(cases), set()
    workers: dict[Connection, Any] = {}
    running: dict[Connection, tuple[int, float]] = {}  # each one's run, and when it is due

    def hire() -> Connection:
        ours, theirs = context.Pipe()
        worker = context.Process(target=_serve, args=(function, theirs, os.getpid(), timeout < inf), daemon=True)
        worker.start()
        theirs.close()
        workers[ours] = worker
        return ours

    def assign(pipe: Connection) -> None:
        running[pipe] = (run_id := waiting.popleft()), time.monotonic() + timeout
        with suppress(ConnectionError):  # a dead worker is noticed when its answer is due
            pipe.send((run_id, cases[run_id]))

    def dismiss(pipe: Connection) -> int:
        end_family((worker := workers.pop(pipe)).pid)
        worker.join()
        pipe.close()
        return int(worker.exitcode)

    def collect(pipe: Connection) -> Run | None:
        run_id, _ = running.pop(pipe)
        try:
            if pipe.poll():
                return cast(Run, pipe.recv())
        except EOFError, ConnectionError:
            workers[pipe].join(1)
            status = dismiss(pipe)
            if run_id in crashed:
                return Run(run_id, cause=f"The process died twice on this run (exit code {status}).")
            crashed.add(run_id)  # the first death may have come from outside
            waiting.appendleft(run_id)
            return None
        dismiss(pipe)
        return Run(run_id, cause=overran(timeout))

    try:
        for _ in range(jobs):
            assign(hire())
        while running:
            soonest = min(due for _, due in running.values())
            answered = wait(running, min(max(soonest - time.monotonic(), 0), 3600))
            for pipe in [pipe for pipe, (_, due) in running.items() if pipe in answered or due < time.monotonic()]:
                run = collect(pipe)
                if waiting:
                    assign(pipe if pipe in workers else hire())
                if run is not None:
                    yield run
    finally:
        for pipe in list(workers):
            dismiss(pipe)


def _serve[Case](function: Function[Case], pipe: Connection, parent: int, own_group: bool) -> None:
    if own_group and sys.platform != "win32":  # by which a timeout finds what the run has started and let go of
        os.setpgid(0, 0)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, lambda *_: end_family(os.getpid()))
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda *_: None)  # and so is a closed terminal
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # a progress bar's stand-ins may have been forked locked
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    keep_to_one_thread()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(attempt(function, *pipe.recv()))


def _die_with(parent: int) -> None:
    with suppress(psutil.Error):
        watched = psutil.Process(parent)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    end_family(os.getpid())
