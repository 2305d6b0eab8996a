import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from emulator.imaging.morphology import filled, opened


@settings(max_examples=200)
@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 40), st.floats(0.5, 9), st.floats(-0.3, 0.3))
def test_masks_are_filled_and_opened_as_by_scipy(seed, rows, columns, radius, level):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(rows, columns)), 2) > level
    reach = np.arange(-int(radius), int(radius) + 1)
    disc = np.hypot(reach, reach[:, None]) <= radius
    expected = ndimage.binary_dilation(ndimage.binary_erosion(mask, disc, border_value=1), disc)
    assert np.array_equal(opened(mask, radius), expected)
    assert np.array_equal(filled(mask), ndimage.binary_fill_holes(mask))
