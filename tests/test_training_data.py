import numpy as np
import pytest

import emulator as eis
from emulator.core.files import TRAINING_DATA
from emulator.study.files import BUILT_IN, PAPER_STUDIES, SURGERY_STUDIES


@pytest.mark.parametrize("name", BUILT_IN)
def test_shipped_runs_and_emulators_are_not_stale(name):
    study, runs, model = eis.load_study(name), eis.load_runs(name), eis.load_emulator(name)
    assert len(runs) <= (2000 if "surgery" in name else 400)
    assert model.study == study
    solver, sample = eis.Solver(study), runs.iloc[[0, 150, -1]]
    assert solver(sample).to_numpy() == pytest.approx(sample[list(solver.outputs)].to_numpy(), rel=1e-5)
    cube = runs[runs["design"] == "hypercube"]
    for column, distribution in study.uncertain.varied.items():
        assert (np.histogram(cube[column], distribution.quantile(np.linspace(0, 1, len(cube) + 1)))[0] == 1).all()
    assert np.sort(model.runs.to_numpy(), axis=0) == pytest.approx(np.sort(runs[list(model.inputs)].to_numpy(), axis=0))
    assert set(model.outputs) == set(solver.outputs)


@pytest.mark.parametrize("name", [*PAPER_STUDIES, *SURGERY_STUDIES])
def test_the_fresh_runs_are_not_stale(name, fresh_runs):
    solver, run = eis.Solver(eis.load_study(name)), fresh_runs(name).head(1)
    assert solver(run).to_numpy() == pytest.approx(run[list(solver.outputs)].to_numpy(), rel=1e-5)


@pytest.mark.parametrize("name", PAPER_STUDIES)
def test_shipped_emulators_predict_fresh_runs(name, fresh_runs):
    scores = eis.validate(eis.load_emulator(name), fresh_runs(name)).scores.set_index("output")
    assert scores["relative_rmse"].drop("fmid").max() < 0.005
    assert scores["relative_rmse"]["fmid"] < 0.01
    assert scores["coverage"].mean() > 0.85


@pytest.mark.parametrize("name", SURGERY_STUDIES)
def test_surgery_emulators_predict_fresh_runs(name, fresh_runs):
    scores = eis.validate(name, fresh_runs(name)).scores.set_index("output")
    assert scores["relative_rmse"].filter(regex="^Z").max() < 0.01
    assert scores["coverage"].mean() > 0.85


def test_the_shipped_data_stay_small():
    assert sum(path.stat().st_size for path in TRAINING_DATA.iterdir()) < 30e6


def test_a_scalar_that_an_emulator_holds_fixed_is_not_ignored():
    model, table = eis.load_emulator("thyroid"), eis.hypercube("thyroid-fascia", 2)
    with pytest.raises(eis.InputError, match=r"column 'd_fascia_mm'.*fixed at 0"):
        model(table)
    with pytest.raises(eis.InputError, match="Did you mean 'd_fascia_mm'"):
        model.predict(table.rename(columns={"d_fascia_mm": "d_fascia"}))
