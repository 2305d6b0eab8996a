"""The figures of Matella, Hunter, Balasubramanian and Walker, Sensors 24(7):2198, 2024, to set beside ours."""

import numpy as np
import pandas as pd

from emulator.sensitivity.indices import level
from emulator.study.files import load_study
from emulator.study.study import Study

PRCC = {  # Tables 3, 4, A2 and A3, which list only the larger coefficients
    "thyroid-fascia": {
        "Z1": {"d_ecs_um": -0.68, "d_follicle_um": -0.61, "x_cell_um": 0.41},
        "Z14": {"d_fascia_mm": -0.97},
        "fmid": {"d_ecs_um": 0.73, "d_follicle_um": 0.41},
    },
    "thyroid": {
        "Z1": {"x_cell_um": 0.39, "d_ecs_um": -0.87, "d_follicle_um": -0.7},
        "Z14": {"d_follicle_um": 0.85},
        "fmid": {"x_cell_um": -0.5, "d_ecs_um": 0.87},
        "cell_rho1": {"x_cell_um": 0.58, "d_ecs_um": -0.86},
        "cell_rho14": {"y_cell_um": -0.95},
        "cell_fmid": {"y_cell_um": -0.58, "d_ecs_um": 0.81},
        "follicle_rho1": {"x_cell_um": 0.4, "d_ecs_um": -0.7, "d_follicle_um": -0.61},
        "follicle_rho14": {"d_follicle_um": 0.72, "d_ct_um": -0.6},
        "follicle_fmid": {"y_cell_um": -0.49, "d_ecs_um": 0.87},
    },
    "parathyroid-fascia": {
        "Z1": {"x_cell_um": 0.49, "d_ecs_um": -0.7},
        "Z14": {"d_fascia_mm": -0.88},
        "fmid": {"d_ecs_um": 0.42, "x_cell_um": -0.34, "d_fascia_mm": -0.77},
    },
    "parathyroid": {
        "Z1": {"x_cell_um": 0.58, "d_ecs_um": -0.78},
        "Z14": {"y_cell_um": -0.85},
        "fmid": {"y_cell_um": -0.65, "d_ecs_um": 0.44},
        "cell_rho1": {"x_cell_um": 0.6, "d_ecs_um": -0.77},
        "cell_rho14": {"y_cell_um": -0.76, "d_ecs_um": -0.42, "x_cell_um": 0.37},
        "cell_fmid": {"y_cell_um": -0.71, "d_ecs_um": 0.54, "x_cell_um": -0.35},
    },
}
# The paper's own grades, where they are not what its stated limits would give.
_GRADED_LOW = {("thyroid", "follicle_rho1", "x_cell_um"), ("parathyroid", "cell_rho14", "d_ecs_um")}


def paper_name(study: Study) -> str | None:
    """Return which of the paper's studies this is, if it is one: a name alone proves nothing."""
    return next((name for name in PRCC if study.solves_as(load_study(name))), None)


def beside_published(study: Study, indices: pd.DataFrame) -> pd.DataFrame:
    """Return each published coefficient beside our PRCC and Spearman coefficient, with any disagreement in words."""
    published = PRCC.get(which := paper_name(study) or "", {})
    rows = [(output, name, value) for output, values in published.items() for name, value in values.items()]
    ours = indices.pivot(index=["output", "input"], columns="method", values="value")[["prcc", "spearman"]]
    table = pd.DataFrame(rows, columns=["output", "input", "published"]).astype({"published": float})
    table = table.join(ours, on=["output", "input"], how="inner").reset_index(drop=True)
    theirs, prcc = table["published"], table["prcc"]
    regraded = [(which, *key) in _GRADED_LOW for key in zip(table["output"], table["input"], strict=True)]
    grades, levels = level(theirs).mask(np.array(regraded, bool), "low"), {"low": 0, "medium": 1, "high": 2}
    rise = level(prcc).map(levels).astype(float) - grades.map(levels).astype(float)
    verdicts = {
        "opposite sign": theirs * prcc < 0,
        "our PRCC has a higher level": rise > 0,
        "our PRCC has a lower level": rise < 0,
    }
    return table.assign(disagreement=np.select(list(verdicts.values()), list(verdicts), ""), published_level=grades)
