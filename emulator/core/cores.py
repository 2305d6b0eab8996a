"""How many cores may be used. The limit is kept in the environment, where other libraries and our workers read it."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_LIMITS = ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
MOST_WORKERS = 60 if sys.platform == "win32" else sys.maxsize  # Windows cannot wait on more pipes


def cores() -> int:
    """Return the processes to run at once, under the CPU affinity, a container's quota and `using_cores`."""
    import joblib

    return min(int(joblib.cpu_count()), MOST_WORKERS)


def threads() -> int:
    """Return the threads that this process may run, which in a worker are only its share."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores(), int(stated)) if stated.isdecimal() and int(stated) else cores()


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Keep all the work within it to `count` cores, as `--jobs` does. None sets no limit."""
    if count is None:
        yield
        return
    from threadpoolctl import threadpool_limits

    before, most = {name: os.environ.get(name) for name in _LIMITS}, max(1, min(count, os.cpu_count() or 1))
    os.environ.update(dict.fromkeys(_LIMITS, str(most)))
    try:
        with threadpool_limits(most):
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name)
            os.environ.update({} if value is None else {name: value})


def exit_quickly() -> None:
    """Spare a process of our own its last search for garbage, which takes half a second among the large libraries."""

    @atexit.register
    def spare() -> None:
        if "torch" not in sys.modules:  # whose extensions would then print a long list of leaks
            gc.freeze()
