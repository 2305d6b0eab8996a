"""One solved potential field, to show what the model does."""

import numpy as np
import pandas as pd

from emulator.study.study import Study
from emulator.tissue.model import potential
from emulator.tissue.parameters import Tissue


def median_patient(study: Study) -> Tissue:
    assert study.model
    return study.model.tissue(study.uncertain.medians)


def potential_field(tissue: Tissue, frequency_hz: float) -> pd.DataFrame:
    """Return the real part of φ, in V for 1 mA, on the surface and on the vertical plane through the driving discs."""
    source, sink = tissue.probe.centres[:2]
    half = 1.2 * max(tissue.probe.reach, (tissue.d_para_mm or 0) / 2)
    across, down = (
        grid.ravel() for grid in np.meshgrid(np.linspace(-half, half, 81), np.linspace(0, 1, 41) ** 1.5 * 1.2 * half)
    )
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.linspace(-half, half, 71)] * 2))
    cut = (source + sink) / 2 + across * (source - sink) / abs(source - sink)
    points = np.vstack([np.c_[x, y, 0 * x], np.c_[cut.real, cut.imag, down]])
    table = pd.DataFrame(points, columns=["x_mm", "y_mm", "depth_mm"]).assign(along_mm=np.r_[np.nan * x, across])
    plane = np.repeat(["surface", "section"], [len(x), len(across)])
    return table.assign(
        plane=plane, frequency_hz=frequency_hz, volts=1e-3 * potential(tissue, frequency_hz, points).real
    )
