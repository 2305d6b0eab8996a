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
from multiprocessing.connection import Connection, wait
from typing import Any

import joblib
from joblib.externals import loky
from threadpoolctl import threadpool_limits

from emulator.campaign.runs import Case, Function, Run, attempt, keep_to_one_thread
from emulator.core import limits
from emulator.core.errors import InputError

# A forked worker starts with the simulator imported, which takes as long as many runs. Where forking is not safe,
# loky starts workers without running the user's script again.
START_METHOD = "fork" if sys.platform == "linux" else "loky"


def run_locally(function: Function[Case], cases: Mapping[int, Case], jobs: int | None) -> Generator[Run, None, None]:
    if jobs is None:
        jobs = joblib.cpu_count()
    if jobs < 1:
        raise InputError(f"jobs = {jobs} must be at least 1.")
    limits.require_at_most(jobs, limits.JOBS, "jobs")
    with threadpool_limits(1):
        if jobs == 1:
            yield from (attempt(function, run_id, case) for run_id, case in cases.items())
        else:
            yield from _run_in_workers(function, cases, min(jobs, len(cases)))


def _run_in_workers(function: Function[Case], cases: Mapping[int, Case], jobs: int) -> Generator[Run, None, None]:
    context = multiprocessing.get_context("fork") if START_METHOD == "fork" else loky.backend.get_context("loky")
    waiting, crashed = deque(cases), set()
    workers: dict[Connection, Any] = {}
    running: dict[Connection, int] = {}

    def hire() -> Connection:
        ours, theirs = context.Pipe()
        worker = context.Process(target=_serve, args=(function, theirs, os.getpid()), daemon=True)
        worker.start()
        theirs.close()
        workers[ours] = worker
        return ours

    def assign(pipe: Connection) -> None:
        running[pipe] = run_id = waiting.popleft()
        with suppress(ConnectionError):  # a dead worker is noticed when its answer is due
            pipe.send((run_id, cases[run_id]))

    try:
        for _ in range(jobs):
            assign(hire())
        while running:
            for pipe in running.keys() & wait(running):
                run_id = running.pop(pipe)
                try:
                    run = pipe.recv()
                except (EOFError, ConnectionError):
                    (worker := workers.pop(pipe)).join()
                    pipe.close()
                    run = Run(run_id, cause=f"The process died twice on this run (exit code {worker.exitcode}).")
                    if run_id not in crashed:  # the first death may have come from outside
                        crashed.add(run_id)
                        waiting.appendleft(run_id)
                        run = None
                if waiting:
                    assign(pipe if pipe in workers else hire())
                if run is not None:
                    yield run
    finally:
        for pipe, worker in workers.items():
            worker.terminate()
            worker.join()
            pipe.close()


def _serve(function: Function[Case], pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # a progress bar's stand-ins may have been forked locked
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    keep_to_one_thread()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(attempt(function, *pipe.recv()))


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
