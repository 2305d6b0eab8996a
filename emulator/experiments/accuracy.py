"""How good are the emulators?"""

from collections.abc import Iterator

import pandas as pd

from emulator.core.errors import InputError, listed
from emulator.experiments.trial import Tables
from emulator.report.results import StudyResults
from emulator.simulation.simulator import Simulator


def answer(model: Simulator) -> Tables:
    if model.leave_one_out.empty:
        raise InputError(f"'{model.name}' is no emulator. Give its study, and one will be built.")
    runs = len(getattr(model, "runs", ()))
    return {
        "validation": model.validation.assign(training_runs=runs),
        "validation_runs": model.select(model.indices).leave_one_out,
    }


def warnings(r: StudyResults) -> Iterator[str]:
    scores = r.rows("validation")
    poor = scores[scores["note"].str.startswith("poorly")]
    for study, rows in poor.groupby("study", sort=False):
        outputs = listed(rows["output"])
        yield f"In {study}, these outputs are poorly emulated, so do not rely on results that rest on them: {outputs}."


def findings(r: StudyResults) -> Iterator[str]:
    scores = [r.rows("validation", study=s.name).set_index("output").loc[r.indices(s.name)] for s in r.studies]
    worst = pd.concat(scores)["relative_rmse"].max()
    yield (
        f"The emulators' leave-one-out error on the indices is at most {worst:.2%} RMS, which says nothing of the "
        "model's own."
    )
