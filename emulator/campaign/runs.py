"""One run of a simulator: its outputs, or the cause of its failure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from threadpoolctl import threadpool_info, threadpool_limits

type Function[Case] = Callable[[Case], Mapping[str, float]]


@dataclass(frozen=True)
class Run:
    id: int
    outputs: Mapping[str, float] = field(default_factory=dict)
    cause: str | None = None  # of failure


class Failure(Exception):
    """A run failed, for the reason that the message gives in full."""


def overran(timeout: float | None) -> str:
    return f"The run timed out after {timeout:g} s."


def attempt[Case](function: Function[Case], run_id: int, case: Case) -> Run:
    try:
        return Run(run_id, {name: float(value) for name, value in function(case).items()})
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
        return Run(run_id, cause=" ".join(cause.split()))


def keep_to_one_thread() -> None:
    """Hold a worker's BLAS to one thread, so that cores are not oversubscribed and sums round alike everywhere."""
    if any(pool["num_threads"] > 1 for pool in threadpool_info()):  # setting it needlessly restarts OpenBLAS's threads
        threadpool_limits(1)
