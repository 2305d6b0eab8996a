"""Shape and density, against exact answers and scikit-image."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import ellipe
from skimage.measure import label, regionprops_table

from emulator.imaging.features import features
from emulator.imaging.lighting import Lit, evenly_lit
from emulator.imaging.pictures import as_light
from emulator.tables.nuclei import FEATURES, SHAPE

pytestmark = pytest.mark.filterwarnings("error")
Z = np.add.outer(1j * (np.arange(200) - 99.6), np.arange(200) - 100.3)


def measured(inside, density=0.5, **options):
    light = np.repeat(0.9 * 10.0 ** -(inside * density)[..., None], 3, axis=2).astype(np.float32)
    return features(Lit(light, np.full(3, 0.9, np.float32)), inside.astype(int), **options).iloc[0]


@given(st.floats(12, 80), st.floats(0.4, 1), st.floats(0, np.pi))
def test_an_ellipse_at_any_angle(a, flatness, angle):
    b, z = max(8, a * flatness), Z * np.exp(1j * angle)
    found, perimeter = measured(np.hypot(z.real / a, z.imag / b) < 1), 4 * a * ellipe(1 - (b / a) ** 2)
    lengths = {"major_axis": 2 * a, "minor_axis": 2 * b, "calliper_max": 2 * a, "calliper_min": 2 * b}
    lengths |= {"calliper_mean": perimeter / np.pi, "radius_max": a, "radius_min": b}  # the mean is Cauchy's
    assert found[list(lengths)].to_dict() == pytest.approx(lengths, abs=0.9)
    ratios = {"area": np.pi * a * b, "perimeter": perimeter, "aspect_ratio": a / b}
    ratios["roundness"] = perimeter**2 / (4 * np.pi**2 * a * b)
    assert found[list(ratios)].to_dict() == pytest.approx(ratios, rel=0.025)
    assert found["radius_ratio"] == pytest.approx(a / b, rel=0.06)
    assert found[["x", "y"]].tolist() == pytest.approx([100.3, 99.6], abs=0.25)


@pytest.mark.parametrize("degrees", [0, 4, 20, 45, 77])
def test_a_rectangle_at_any_angle(degrees):
    z = Z * np.exp(1j * np.radians(degrees))
    found = measured((np.abs(z.real) < 60) & (np.abs(z.imag) < 30))
    exact = {"perimeter": 360, "calliper_max": np.hypot(120, 60), "calliper_min": 60, "radius_min": 30}
    assert found[list(exact)].to_dict() == pytest.approx(exact, rel=0.02)


def test_the_perimeter_converges():
    errors = [measured(np.abs(Z) < r)["perimeter"] / (2 * np.pi * r) - 1 for r in (5, 20, 80)]
    assert (np.abs(errors) < [0.02, 0.005, 0.004]).all()


def test_the_fractal_dimension_of_a_circle_and_of_kochs_snowflake():
    from PIL import Image, ImageDraw

    z = 400 * np.exp(2j * np.pi * np.arange(3) / 3)
    for _ in range(5):
        z = (z[:, None] + (np.roll(z, -1) - z)[:, None] * [0, 1 / 3, 0.5 - 0.5j / 3**0.5, 2 / 3]).ravel()
    ImageDraw.Draw(inside := Image.new("1", (900, 900))).polygon([(p.real + 450, p.imag + 450) for p in z], True)
    assert measured(np.array(inside))["fractal_dimension"] == pytest.approx(np.log(4) / np.log(3), abs=0.06)
    chords = np.sin(np.pi / np.array([32, 16, 8]))
    circle = 1 - np.polyfit(np.log(chords), np.log(chords * [32, 16, 8]), 1)[0]
    assert measured(np.abs(Z) < 50)["fractal_dimension"] == pytest.approx(circle, abs=0.002)


def test_densities_of_a_dark_rim():
    inside, rim = np.abs(Z) < 60, np.abs(Z) > 60 / 2**0.5
    found = measured(inside, 0.2 + 0.4 * rim)
    exact = {"od_mean": 0.4, "od_max": 0.6, "od_min": 0.2, "od_sd": 0.2, "margination": 0.75, "heterogeneity": 1}
    exact |= {"od_integrated": 0.4 * np.pi * 60**2, "red": 255 * 0.9 * (10**-0.2 + 10**-0.6) / 2}
    assert found[list(exact)].to_dict() == pytest.approx(exact, rel=0.01)
    assert measured(inside)[["margination", "heterogeneity", "od_sd"]].tolist() == pytest.approx([0.5, 0, 0], abs=1e-6)


def test_scikit_image_agrees(field):
    pixels, labels = field(radius=14)
    lit = evenly_lit(as_light(pixels))
    names = ["area", "axis_major_length", "axis_minor_length", "centroid", "intensity_mean"]
    theirs = pd.DataFrame(regionprops_table(labels, pixels, [*names, "feret_diameter_max", "perimeter_crofton"]))
    ours = features(lit, labels)
    np.testing.assert_allclose(
        ours[["area", "major_axis", "minor_axis", "y", "x", "red", "green", "blue"]], theirs.iloc[:, :-2], rtol=1e-6
    )
    assert (
        (theirs["feret_diameter_max"] - ours["calliper_max"]).between(0, 1.5).all()
    )  # theirs spans the pixels' stairs
    np.testing.assert_allclose(ours["perimeter"][:-1], theirs["perimeter_crofton"][:-1], rtol=0.02)


@given(st.integers(0, 1000), st.integers(1, 3), st.booleans())
def test_any_blots_measure_the_same_when_turned_or_mirrored(seed, turns, mirrored):
    rng = np.random.default_rng(seed)
    labels = label(np.digitize(ndimage.gaussian_filter(rng.normal(size=(40, 50)), rng.uniform(0.5, 3)), [0, 0.1]))
    light = rng.uniform(0, 1, (40, 50, 3)).astype(np.float32)
    first, second = (
        features(Lit(move(light), np.ones(3, np.float32)), move(labels))[list(FEATURES)]
        for move in (np.asarray, lambda each: np.rot90(each, turns)[:: -1 if mirrored else 1])
    )
    assert np.isfinite(first).all(axis=None)
    assert (first[list(SHAPE)] > 0).all(axis=None)
    loose = ["fractal_dimension", "margination", "calliper_min"]  # by where the ruler starts, and by ties
    np.testing.assert_allclose(first.drop(columns=loose), second.drop(columns=loose), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(first[loose[::2]], second[loose[::2]], rtol=0.04)


def test_lengths_follow_the_scale_and_the_magnification():
    def blot(size):
        return np.abs(Z) < size * (1 + 0.2 * np.cos(3 * np.angle(Z)))

    fine, coarse = measured(blot(60), um_per_pixel=0.1), measured(blot(20), um_per_pixel=0.3)
    assert fine["area"] == pytest.approx(np.pi * 36 * 1.02, rel=0.005)
    pd.testing.assert_series_equal(fine[list(FEATURES)], coarse[list(FEATURES)], rtol=0.025, atol=1e-6)


@pytest.mark.parametrize(
    "shade",
    [
        lambda y, x: 0.5 + 0.5 * x,
        lambda y, x: 1 - 0.9 * ((x - 0.4) ** 2 + (y - 0.5) ** 2),
        lambda y, x: 0.5 + 0.5 * np.exp(-4 * ((x - 0.3) ** 2 + (y - 0.4) ** 2)),
        lambda y, x: 0.55 + 0 * x,
    ],
)
def test_uneven_lighting_leaves_the_density_alone(field, shade):
    pixels, labels = field()
    lighting = shade(*np.mgrid[0:1:200j, 0:1:260j])[..., None]
    even, uneven = (features(evenly_lit(as_light((pixels * each).round())), labels) for each in (1, lighting))
    np.testing.assert_allclose(uneven["od_mean"], even["od_mean"], atol=0.012)


def test_tissue_on_one_side_is_not_taken_for_shade(field):
    rng = np.random.default_rng(0)
    tissue = np.linspace(-0.5, 0.8, 260).clip(0) * np.exp(3 * ndimage.gaussian_filter(rng.normal(size=(200, 260)), 8))
    light = as_light(field()[0] * np.exp(-tissue - 0.2 * (tissue > 0))[..., None])
    np.testing.assert_allclose(evenly_lit(light).light, light)
