"""Using every core on blocks of rows, with results that do not depend on how many cores there are."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which must be loaded to be limited)
from threadpoolctl import ThreadpoolController

from emulator.core.arrays import FloatArray
from emulator.core.cores import cores, exit_quickly, threads

# joblib replaces a worker that has grown by 300 MB, as importing the heavy libraries can do. No task is lost by it.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor", UserWarning)

_MOST_PROCESSES = 8  # each holds its own libraries and emulators, so further cores are used as threads


@cache
def _controller() -> Any:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """On small matrices BLAS's threads cost more than they save, and they change the last digits."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


def on_all_cores[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield the function of each item in order, from threads. It suits work that is mostly in compiled code."""
    with one_blas_thread(), ThreadPoolExecutor(count := threads()) as pool:
        try:
            yield from pool.map(function, items, buffersize=16 * count) if count > 1 else map(function, items)
        finally:
            pool.shutdown(cancel_futures=True)  # or an interrupt would wait for them all


def in_processes[R](tasks: Sequence[Callable[[], R]]) -> Iterator[R]:
    """Yield each task's result in order, from processes that share the cores. It suits work that is mostly Python."""
    from joblib import Parallel, delayed, parallel_config

    workers = max(1, min(cores(), len(tasks), _MOST_PROCESSES))
    with parallel_config("loky", inner_max_num_threads=cores() // workers):
        parallel = Parallel(workers, return_as="generator", batch_size=1, initializer=exit_quickly)
    folder = Path.cwd()
    yield from parallel(delayed(_run_in)(folder, task) for task in tasks)


def _run_in[R](folder: Path, task: Callable[[], R]) -> R:
    """Workers outlive a call, and would read a relative path from wherever the first caller was."""
    os.chdir(folder)
    return task()


def by_blocks(function: Callable[[FloatArray], FloatArray], rows: FloatArray, block: int = 2048) -> FloatArray:
    """Return `function(rows)` for a function that treats each row alone, a block at a time, on all cores."""
    if len(rows) <= block:
        with one_blas_thread():
            return function(rows)
    result, starts = np.empty(0), range(0, len(rows), block)
    for start, values in zip(starts, on_all_cores(lambda k: function(rows[k : k + block]), starts), strict=True):
        result = result if start else np.empty((len(rows), *values.shape[1:]))
        result[start : start + block] = values
    return result
