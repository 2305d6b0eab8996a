from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.special import j0

from emulator.tissue.fem.electrodes import potential, transfer_impedance
from emulator.tissue.fem.medium import Regions
from emulator.tissue.fem.sheets import Sheet
from emulator.tissue.probe import Probe

SIDE = 0.5**0.5
SQUARE = Probe(drive=((SIDE, SIDE), (SIDE, -SIDE)), sense=((-SIDE, SIDE), (-SIDE, -SIDE)), radius=0.3)
LINE = Probe(drive=((-1.5, 0), (1.5, 0)), sense=((-0.5, 0), (0.5, 0)), radius=0.25)
SCATTERED = Probe(drive=((0, 0.1), (1.1, -0.4)), sense=((0.2, 0.9), (2.4, 1)), radius=0.3)
BED, GLAND, FASCIA = 0.25 + 0.1j, 0.08 + 0.06j, 0.35 + 1.5j


def anatomy(bed=BED, gland=GLAND, fascia=FASCIA, gland_radius=0, fascia_thickness=0, above=()):
    sheets = [*above, (fascia_thickness, fascia)] if fascia_thickness else above
    sheets = tuple(Sheet(thickness, np.array([gamma])) for thickness, gamma in sheets)
    return Regions(bed=np.array([bed]), gland=np.array([gland]), gland_radius=gland_radius, sheets=sheets)


def impedance(probe=SQUARE, resolution=1, **tissue):
    return transfer_impedance(anatomy(**tissue), probe, resolution)[0]


def by_images(probe, top, below=None, thickness=1.0, layers=()):
    """A layered half-space from its Green's function, (1/r + 2 Σ κⁿ / √(r² + (2nt)²)) / 2πγ, with no mesh.

    Disc currents are monomials over √(1 − ρ²). A disc's own 1/r is integrated along chords, where the singularity
    cancels and Chebyshev's rule is exact.
    """
    powers = np.array([(i, j) for i in range(5) for j in range(5 - i)])

    def monomials(z):
        return z.real[..., None] ** powers[:, 0] * z.imag[..., None] ** powers[:, 1]

    height, weight = (part[8:] for part in np.polynomial.legendre.leggauss(16))
    z = np.outer(np.sqrt(1 - height**2), np.exp(2j * np.pi * np.arange(28) / 28)).ravel()
    shapes = np.repeat(weight, 28)[:, None] * 2 * np.pi / 28 * monomials(z)
    ray = np.exp(1j * np.pi * np.arange(16) / 16)
    middle = z[:, None] - (z[:, None] / ray).real * ray
    chords = middle[..., None] + (np.sqrt(1 - abs(middle) ** 2) * ray)[..., None] * np.cos(np.pi * np.r_[0.5:4] / 4)
    own = shapes.T @ monomials(chords).mean(axis=(1, 2)) * np.pi**2 / probe.radius

    points = (probe.centres[:, None] + probe.radius * z).ravel()
    r = abs(points[:, None] - points)
    green = np.where(np.kron(np.eye(4), np.ones((len(z), len(z)))), 0, 1 / np.maximum(r, 1e-9)) + 0j
    if below:
        n, grid = np.arange(1, 600)[:, None], np.linspace(0, r.max(), 3000)
        images = 2 * ((top - below) / (top + below)) ** n / np.hypot(grid, 2 * n * thickness)
        green += np.interp(r, grid, images.sum(axis=0))
    if layers:  # the same term for any stack, as a Hankel transform of its input resistivity
        k, grid = np.linspace(0, 1, 20_001)[:, None] ** 2 * 12 / layers[0][0], np.linspace(0, r.max(), 300)
        resistivity = 1 / BED
        for depth, gamma in reversed(layers):
            resistivity = (resistivity + np.tanh(k * depth) / gamma) / (1 + resistivity * gamma * np.tanh(k * depth))
        green += CubicSpline(grid, np.trapezoid((top * resistivity - 1) * j0(k * grid), k, axis=0))(r)
    every = np.kron(np.eye(4), shapes)
    matrix = (every.T @ green @ every + np.kron(np.eye(4), own)) / (2 * np.pi * top * 1e-3)
    net = np.kron(np.eye(4), shapes.sum(axis=0)[:, None])
    volts = np.linalg.solve(net.T @ np.linalg.solve(matrix, net), [1, -1, 0, 0])
    return volts[2] - volts[3]


@pytest.mark.parametrize("probe", [SQUARE, LINE, SCATTERED, SQUARE.slid(2), LINE.slid(0.4)])
def test_uniform_half_space(probe):
    assert impedance(probe) == pytest.approx(by_images(probe, BED), rel=5e-4)


def test_discs_that_nearly_touch():
    probe = replace(SQUARE, radius=0.6)
    exact = by_images(probe, BED)
    assert impedance(probe) == pytest.approx(exact, rel=3e-3)
    assert impedance(probe, resolution=2) == pytest.approx(exact, rel=5e-4)


def test_small_discs_are_points():
    points = (2 / 2**0.5 - 2 / 2) / (2 * np.pi * 1e-3)
    assert impedance(replace(SQUARE, radius=0.02), bed=1 + 0j) == pytest.approx(points, rel=5e-4)


@pytest.mark.parametrize("thickness", [0.05, 0.25, 2])
@pytest.mark.parametrize(("probe", "fascia"), [(SQUARE, FASCIA), (LINE, 0.05 + 0j)])
def test_layered_half_space(probe, fascia, thickness):
    exact = by_images(probe, fascia, BED, thickness)
    assert impedance(probe, fascia=fascia, fascia_thickness=thickness) == pytest.approx(exact, rel=1e-3)


def test_refinement_converges_to_the_images():
    exact = by_images(SQUARE, FASCIA, BED, 0.03)
    error = [abs(impedance(resolution=resolution, fascia_thickness=0.03) / exact - 1) for resolution in (1, 2)]
    assert error[1] < min(error[0] / 3, 2e-4)


def test_refinement_changes_little_where_a_disc_straddles_the_gland():
    coarse, fine = (impedance(SQUARE.slid(2), resolution, gland_radius=2.8) for resolution in (1, 2))
    assert coarse == pytest.approx(fine, rel=3e-3)


def test_small_gland_scatters_as_a_sphere_in_a_uniform_field():
    """By reciprocity Z changes by −3γ(γ′ − γ)/(γ′ + 2γ) × volume × E·E′, in the fields of the two pairs."""
    probe, radius = replace(LINE.shifted(2j), radius=0.05), 0.2
    source, sink, first, second = -probe.centres / abs(probe.centres) ** 3 / (2 * np.pi)
    fields = ((source - sink) * np.conj(first - second)).real / BED**2
    exact = -3 * BED * (GLAND - BED) / (GLAND + 2 * BED) * (2 / 3 * np.pi * radius**3) * fields / 1e-3
    change = impedance(probe, gland_radius=radius) - impedance(probe, gland_radius=radius, gland=BED)
    assert change == pytest.approx(exact, rel=0.02)


@settings(max_examples=8)
@given(st.floats(0, 2), st.floats(0.5, 4), st.sampled_from([0, 0.03, 0.4]), st.floats(0, 6))
def test_reciprocity_and_rotation(offset, radius, thickness, angle):
    probe = SCATTERED.slid(offset)
    a, b, c, d = ((z.real, z.imag) for z in probe.centres * np.exp(1j * angle))
    swapped = Probe(drive=(c, d), sense=(a, b), radius=probe.radius)
    sizes = {"gland_radius": radius, "fascia_thickness": thickness}
    assert impedance(swapped, **sizes) == pytest.approx(impedance(probe, **sizes), rel=5e-4)


def test_discs_in_either_order_read_positive():
    assert impedance(replace(SQUARE, sense=SQUARE.sense[::-1])) == pytest.approx(impedance(), rel=1e-9)


@pytest.mark.parametrize(
    ("tissue", "limit"),
    [
        ({"gland_radius": 2, "fascia_thickness": 1e-6}, {"gland_radius": 2}),
        ({"gland_radius": 2, "fascia_thickness": 300}, {"bed": FASCIA}),
        ({"fascia_thickness": 0.3, "fascia": BED}, {}),
        ({"gland_radius": 1e-2}, {}),
        ({"gland_radius": 1e-7}, {}),
        ({"gland_radius": 500}, {"bed": GLAND}),
        ({"gland_radius": 1.1, "gland": BED, "fascia_thickness": 0.1}, {"fascia_thickness": 0.1}),
    ],
)
def test_fascia_and_gland_vanish_into_their_limits(tissue, limit):
    assert impedance(**tissue) == pytest.approx(impedance(**limit), rel=2e-4)


@pytest.mark.parametrize("thickness", [0, 0.2])
def test_field_under_the_sensing_discs_gives_the_impedance(thickness):
    tissue, probe = anatomy(gland_radius=2, fascia_thickness=thickness), SQUARE.slid(0.4)
    first, second = potential(tissue, probe, np.array([(*centre, 0) for centre in probe.sense]))
    assert first - second == pytest.approx(transfer_impedance(tissue, probe)[0], rel=5e-3)


def test_field_is_that_of_two_points_within_and_below_a_sheet():
    probe = replace(SQUARE, radius=0.05)
    points = np.array([[0, 0.5, 0.1], [1, 1, 0.8], [-2, 1, 3]])
    source, sink = (1 / np.linalg.norm(points - (*centre, 0), axis=1) for centre in probe.drive)
    field = potential(anatomy(fascia=BED, gland=BED, gland_radius=2, fascia_thickness=0.3), probe, points)
    assert field == pytest.approx((source - sink) / (2 * np.pi * BED * 1e-3), rel=5e-3)


@pytest.mark.parametrize("probe", [SQUARE, LINE.slid(0.4)])
@pytest.mark.parametrize(
    "layers", [[(0.05, 1.5), (0.2, FASCIA), (0.3, 0.04 + 0.01j)], [(0.1, 0.1 + 0.02j), (0.03, 1.5)]]
)
def test_a_stack_of_sheets_is_a_layered_half_space(probe, layers):
    exact = probe.polarity * by_images(probe, layers[0][1], layers=layers)
    assert impedance(probe, above=layers) == pytest.approx(exact, rel=2e-3)


@given(st.floats(0.02, 0.98), st.floats(0.02, 0.6))
@settings(max_examples=6)
def test_two_sheets_of_one_material_are_one(share, thickness):
    split = [(share * thickness, FASCIA), ((1 - share) * thickness, FASCIA)]
    whole = impedance(gland_radius=2, fascia_thickness=thickness)
    assert impedance(gland_radius=2, above=split) == pytest.approx(whole, rel=1e-4)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_sheet_vanishes_smoothly(place):
    """The change is in proportion to its thickness, wherever it lies in the stack."""

    def with_sheet(thickness):
        layers = [(0.04, 1.5), (0.2, FASCIA)]
        return impedance(
            gland_radius=2, above=[*layers[:place], *[(thickness, 0.7)] * (thickness > 0), *layers[place:]]
        )

    slopes = [(with_sheet(thickness) / with_sheet(0) - 1) / thickness for thickness in (1e-3, 1e-5, 1e-7)]
    assert slopes[1:] == pytest.approx([slopes[0]] * 2, rel=0.02)


def test_the_potential_is_continuous_through_a_stack():
    tissue = anatomy(gland_radius=2, above=[(0.05, 1.5), (0.2, FASCIA), (0.3, BED)])
    points = np.array([(0.3, 0.5, face + side) for face in (0.05, 0.25, 0.55) for side in (-1e-9, 1e-9)])
    field = potential(tissue, SQUARE.slid(0.4), points)
    assert field[::2] == pytest.approx(field[1::2], rel=1e-6)
