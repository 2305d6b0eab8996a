from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulator as eis
from emulator.core.errors import InputError
from emulator.simulation.solver import Solver
from emulator.study.files import load_study
from emulator.tissue.parameters import DEFAULTS

DATA = Path(__file__).parents[1] / "data"
CASES = pd.concat([pd.read_csv(DATA / name) for name in ("spectra.csv", "spectra_offset.csv")], ignore_index=True)
GLAND = {"x_cell_um": 9.0, "y_cell_um": 6.0, "d_ecs_um": 0.5, "d_para_mm": 3.5, "d_fascia_mm": 0.1}


@pytest.mark.parametrize("row", CASES.index)
def test_matches_an_independent_solver(row):
    case = CASES.loc[[row]]
    solver = Solver(load_study(case.study.item()))
    ours, theirs = (table[list(solver.outputs)].iloc[0] for table in (solver(case), case))
    z, reference = (v.filter(regex="^Z").to_numpy() + 1j * v.filter(regex="^X").to_numpy() for v in (ours, theirs))
    assert z == pytest.approx(reference, rel=5e-3)
    assert ours.to_dict() == pytest.approx(theirs.to_dict(), rel=5e-3)


@pytest.mark.parametrize(
    ("name", "low", "high", "noise"),
    [
        ("d_para_mm", 3, 3.8, 5e-6),
        ("d_fascia_mm", 0.1, 0.13, 1e-6),
        ("x_cell_um", 5, 7, 1e-6),
        ("probe_offset_mm", 0, 0.4, 2e-5),
    ],
)
def test_outputs_are_smooth(name, low, high, noise):
    sweep = pd.DataFrame(GLAND | {name: np.linspace(low, high, 12)})
    values = np.log(Solver(load_study("parathyroid-fascia"))(sweep)[["Z1", "Z14", "fmid"]].to_numpy())
    powers = np.vander(np.linspace(-1, 1, 12), 6)
    assert np.abs(values - powers @ np.linalg.lstsq(powers, values)[0]).max() < noise


def test_every_scalar_reaches_the_spectrum():
    solver = Solver(
        load_study("parathyroid").with_inputs(**GLAND | {"d_fascia_mm": 0.1, "d_film_mm": 0.3, "fat_fraction": 0.1})
    )
    before = np.array(list(solver.solve({}).values()))
    scalars = solver.study.uncertain.fixed
    assert set(DEFAULTS) - solver.study.model.scalars == {"muscle_conductivity", "blood_conductivity"}
    for name in solver.study.model.scalars:
        after = np.array(list(solver.solve({name: 1.1 * scalars[name] or 0.2}).values()))
        assert np.abs(after / before - 1)[:28].max() > 1e-7, name


def test_thyroid_is_the_same_wherever_the_probe_sits():
    solver, case = Solver(load_study("thyroid")), CASES.loc[[0]]
    assert solver(case.assign(probe_offset_mm=1.5)).equals(solver(case))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"d_ecs_um": -1}, "row 7: d_ecs_um = -1 is impossible"),
        ({"d_ecs_um": np.nan}, "row 7, column 'd_ecs_um'"),
        ({"d_electrode_mm": 1.5}, "row 7: .*d_electrode_mm = 1.5.*overlap"),
        ({"d_follicle_um": 100}, "row 7: d_para_mm is for parathyroid"),
        ({"probe_offset_mm": 500}, "row 7: .*probe_offset_mm = 500"),
        ({"d_fascia_mm": np.inf}, "row 7: d_fascia_mm = inf is not a finite"),
    ],
)
def test_impossible_rows_are_named(change, message):
    with pytest.raises(InputError, match=message):
        Solver(load_study("parathyroid"))(pd.DataFrame(GLAND | change, index=[7]))


def test_a_spectrum_does_not_depend_on_the_one_before():
    """The discs' loads are kept from run to run, but a small gland's edge puts other elements under them."""
    sizes = 6.0, 2.2, 2.0, 7.0
    glands = [eis.Tissue(x_cell_um=8, y_cell_um=7, d_ecs_um=0.6, d_para_mm=size) for size in sizes]
    forwards, backwards = ([eis.spectrum(each, [1e4]).impedance[0] for each in way] for way in (glands, glands[::-1]))
    assert forwards == backwards[::-1]
