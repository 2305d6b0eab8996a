"""A sweep, with any emulators that it needs found or built."""

from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from emulator.core.progress import Progress, quietly
from emulator.emulation.loading import Models, Studies, simulators
from emulator.experiments.contrast import Contrast
from emulator.experiments.sweep import Sweep
from emulator.spectra.measurement import MeasurementError
from emulator.workflows.building import RUNS, build_emulator
from emulator.workflows.sources import Sources


def sweep(
    models: Models,
    vary: str,
    values: float | Iterable[float] = (),
    *,
    patients: int = 2000,
    study: Studies = None,
    positive: str | None = None,
    error: MeasurementError | None = MeasurementError(),  # noqa: B008 (it is immutable)
    folder: str | Path | None = None,
    runs: int = RUNS,
    overwrite: bool = False,
    seed: int = 0,
    progress: Progress = quietly,
) -> pd.DataFrame:
    """Return the AUC of each index and classifier at each value of one input, with the same patients at all of them.

    For values that a model does not cover, a built-in emulator is used if one does. Otherwise one is built from `runs`
    runs, and kept in `folder` if you give one.
    """
    contrast = Contrast.of(simulators(models, study), positive, patients, error, seed)
    with nullcontext(folder) if folder else TemporaryDirectory() as kept:
        build = partial(build_emulator, folder=kept, runs=runs, seed=seed, overwrite=overwrite, progress=progress)
        asked = np.ravel(list(values) if isinstance(values, Iterable) else values).tolist()
        plan = Sweep.of(contrast.members, vary, asked, Sources(build).at_values)
    return plan.table(contrast, progress=progress)
