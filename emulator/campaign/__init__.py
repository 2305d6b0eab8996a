"""Running a function on many cases, here or on a cluster, and keeping each run as it finishes."""

from collections.abc import Generator, Mapping

from emulator.campaign.cluster import run_on_cluster
from emulator.campaign.journal import Journal, open_journal
from emulator.campaign.local import run_locally
from emulator.campaign.runs import Function, Run
from emulator.core.errors import InputError

__all__ = ["Journal", "Run", "open_journal", "run_campaign"]


def run_campaign[Case](
    function: Function[Case],
    cases: Mapping[int, Case],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
) -> Generator[Run]:
    """Yield a run for each case, under the case's key, in the order in which they finish.

    The work is shared among `jobs` processes (by default one a core), or among the workers of the Dask scheduler at
    the address `scheduler`. Closing the generator stops it. A local run is ended after `timeout` seconds.
    """
    if scheduler is None:
        return run_locally(function, cases, jobs, timeout)
    if timeout:
        raise InputError("On a cluster only a command can have a timeout, as Dask cannot stop a running function.")
    if jobs is not None:
        raise InputError("Give --jobs or --scheduler, not both: a cluster's workers decide how many runs go at once.")
    return run_on_cluster(function, cases, scheduler)
