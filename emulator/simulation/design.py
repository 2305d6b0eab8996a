"""Where to run a simulator first: a Latin hypercube."""

from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.arrays import BoolArray
from emulator.core.errors import InputError
from emulator.study.files import load_study
from emulator.study.study import Study
from emulator.tables.columns import respell


def hypercube(study: str | Path | Study, runs: int, seed: int = 0) -> pd.DataFrame:
    """Return the inputs of `runs` runs, one from each equally probable slice of every varied input."""
    from pydoe import lhs  # a second to import

    study = load_study(study)
    if runs < 1:
        raise InputError(f"A design needs at least 1 run, not {runs}.")
    limits.require_at_most(runs, limits.RUNS, "runs")
    criterion = "maximin" if study.uncertain.varied and 1 < runs <= 2000 else None  # which compares every pair of runs
    return study.uncertain.at(lhs(len(study.uncertain.varied), runs, criterion, iterations=20, seed=seed))


def is_fair(runs: pd.DataFrame) -> BoolArray:
    """Tell which runs are a fair sample of their study: all but those that an adaptive design chose."""
    return np.asarray(respell(runs, ["design"]).get("design", pd.Series("", runs.index)).astype(str) != "adaptive")
