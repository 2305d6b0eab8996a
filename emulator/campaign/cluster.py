"""Runs on a Dask cluster."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

from emulator.campaign.runs import Function, Run, attempt, keep_to_one_thread
from emulator.core.errors import InputError

CONNECT_SECONDS = 5
_IN_FLIGHT = 4096  # enough for any cluster's cores, and few enough to spare the scheduler


def run_on_cluster[Case](function: Function[Case], cases: Mapping[int, Case], address: str) -> Generator[Run]:
    if not cases:
        return
    with _connect(address) as client:
        try:
            yield from _run_through(client, function, cases)
        except Exception as error:  # the simulator's own errors come back as runs, so this is the cluster's
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"The cluster at {address} stopped working ({type(error).__name__}: {cause}). "
                "Check that it is up and has this package installed, then repeat the command to resume."
            ) from None


def _run_through[Case](client: Any, function: Function[Case], cases: Mapping[int, Case]) -> Iterator[Run]:
    from distributed import KilledWorker, as_completed

    waiting, ids = iter(cases), {}
    finished: Any = as_completed(loop=client.loop)  # type: ignore[no-untyped-call]

    def submit(count: int) -> None:
        for run_id in islice(waiting, count):
            future = client.submit(_attempt, function, run_id, cases[run_id], pure=False)
            ids[future] = run_id
            finished.add(future)

    submit(_IN_FLIGHT)
    for future in finished:
        run_id = ids.pop(future)
        try:
            yield future.result()
        except KilledWorker:
            yield Run(run_id, cause="Every worker that tried this run died.")
        submit(1)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install '.[cluster]', in a clone.") from None
    if ":" not in address:
        raise InputError(f"'{address}' is not a scheduler's address, which looks like tcp://HOST:PORT.")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check that it is running.") from None
    try:
        yield client
    finally:
        with silence_logging_cmgr("critical"):  # leaving a dead scheduler logs a traceback
            client.close()  # type: ignore[no-untyped-call]


def _attempt[Case](function: Function[Case], run_id: int, case: Case) -> Run:
    keep_to_one_thread()
    return attempt(function, run_id, case)
