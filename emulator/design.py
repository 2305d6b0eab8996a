"""Where to run a simulator first: a Latin hypercube."""

from pathlib import Path

import numpy as np
import pandas as pd

from emulator import limits
from emulator.arrays import BoolArray
from emulator.columns import respell
from emulator.errors import InputError
from emulator.studies import Study, load_study


def hypercube(study: str | Path | Study, runs: int, seed: int = 0) -> pd.DataFrame:
    """Return the inputs of `runs` runs, one from each equally probable slice of every varied input."""
    from pydoe import lhs  # a second to import

    study = load_study(study)
    if runs < 1:
        raise InputError(f"A design needs at least 1 run, not {runs}.")
    limits.require_at_most(runs, limits.RUNS, "runs")
    criterion = "maximin" if study.varied and 1 < runs <= 2000 else None  # which compares every pair of runs
    return study.at(lhs(len(study.varied), runs, criterion, iterations=20, seed=seed))


def is_fair(runs: pd.DataFrame) -> BoolArray:
    """Tell which runs are a fair sample of their study: all but those that an adaptive design chose."""
    return np.asarray(respell(runs, ["design"]).get("design", pd.Series("", runs.index)).astype(str) != "adaptive")
