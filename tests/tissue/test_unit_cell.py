import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skfem import Basis, BilinearForm, ElementHex2, MeshHex, condense, solve
from skfem.helpers import dot, grad

from emulator.tissue.fem.unit_cell import effective_admittivity
from emulator.tissue.materials import NestedBoxes

ONE_FREQUENCY = np.array([1e5])
MATERIALS = np.array([[0.5 + 0.1j], [0.02 + 0.05j], [1.1 + 0.3j]])


def admittivity(materials=MATERIALS, resolution=1, **sizes):
    boxes = NestedBoxes(**{"width": 40, "height": 30, "shell": 5, "gap": 2, "mesh": "follicle"} | sizes)
    return effective_admittivity(boxes, ONE_FREQUENCY, materials, resolution)[0]


def test_one_material_is_itself():
    assert admittivity(np.full((3, 1), 0.3 + 2j)) == pytest.approx(0.3 + 2j, rel=1e-10)


def test_wide_boxes_are_slabs_in_series():
    exact = 32 / (np.array([20, 10, 2]) / MATERIALS[:, 0]).sum()
    error = np.array([abs(admittivity(width=width) / exact - 1) for width in (1e5, 1e6)])
    assert error[0] / error[1] == pytest.approx(10, rel=0.05)  # the sides' share of the area
    assert error[1] < 2e-4


def test_tall_boxes_are_columns_in_parallel():
    exact = np.diff([0, 30**2, 40**2, 42**2]) @ MATERIALS[:, 0] / 42**2
    assert admittivity(height=1e6) == pytest.approx(exact, rel=1e-3)


def test_agrees_with_a_plain_assembly_of_hexahedra():
    @BilinearForm(dtype=complex)
    def conduction(phi, v, w):
        beyond = np.maximum(np.maximum(w.x[0], w.x[2]) - 15, w.x[1] - 10)
        return MATERIALS[np.digitize(beyond, [0, 5]), 0] * dot(grad(phi), grad(v))

    across = np.array([0, 10, 14, 15, 15.6, 19.4, 20, 21])
    along = np.r_[0, across[1:] - 5]
    basis = Basis(MeshHex.init_tensor(across, along, across), ElementHex2(), intorder=4)
    matrix, y = conduction.assemble(basis), basis.doflocs[1]
    top = np.isclose(y, 16)
    phi = solve(*condense(matrix, x=top.astype(complex), D=np.flatnonzero(top | np.isclose(y, 0))))
    assert admittivity(resolution=2) == pytest.approx(phi @ matrix @ phi * 16 / 21**2, rel=1.5e-3)


def test_refinement_converges_from_above():
    values = np.array([admittivity(MATERIALS.real + 0j, resolution).real for resolution in (1, 2, 3, 4)])
    changes = -np.diff(values) / values[-1]
    assert (changes[1:] > 0).all()
    assert (changes[1:] < changes[:-1] / 2).all()
    assert changes.sum() < 1.5e-3


@pytest.mark.parametrize("decades", [(0, 9), (2, 5.8), (4.1, 8), (5.5, 8.6), (5, 6)])
def test_projection_matches_a_solve_at_each_frequency(decades):
    frequency = np.logspace(*decades, 10)
    gamma = np.c_[[0.55, 1e-7, 1.1]] + 2j * np.pi * 8.854e-12 * np.outer([150, 8.7, 72], frequency)
    boxes = NestedBoxes(width=13, height=9, shell=0.008, gap=0.1, mesh="cell")
    alone = [effective_admittivity(boxes, frequency[[k]], gamma[:, [k]])[0] for k in range(10)]
    assert effective_admittivity(boxes, frequency, gamma) == pytest.approx(alone, rel=2e-4)


@given(st.lists(st.floats(-6, 1), min_size=3, max_size=3), st.floats(11, 300), st.floats(11, 300), st.floats(0.1, 20))
def test_lies_between_the_series_and_parallel_bounds(exponents, width, height, gap):
    sigma = 10 ** np.array(exponents)
    volumes = np.diff([0, *((width + d) ** 2 * (height + d) for d in (-10, 0, gap))])
    share = volumes / volumes.sum()
    value = admittivity(sigma[:, None] + 0j, width=width, height=height, gap=gap).real
    assert (1 - 1e-6) / (share @ (1 / sigma)) <= value <= (1 + 1e-6) * (share @ sigma)
