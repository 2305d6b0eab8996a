import runpy

import numpy as np
import pytest
from scipy import ndimage

from emulator.core.files import TRAINING_DATA
from emulator.imaging import network
from emulator.imaging.pictures import as_light
from emulator.imaging.segmentation import segment, segment_central

pytestmark = pytest.mark.filterwarnings("error")


def overlaps(truth, found):
    """Return each true nucleus's best Jaccard index."""
    both = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(both, (truth, found), 1)
    return (both / (both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both + 1e-9))[1:, 1:].max(axis=1)


@pytest.mark.parametrize("zoom", [0.45, 1, 4])
def test_nuclei_are_found_at_any_magnification(field, zoom):
    pixels, truth = field(zoom=zoom)
    found = segment(as_light(pixels))
    assert found.max() == truth.max()
    assert overlaps(truth, found)[:-1].min() > 0.8


def test_touching_nuclei_are_parted():
    y, x = np.mgrid[:120, :120]
    distances = np.array([np.hypot(y - b, x - a) for a, b in [(45, 50), (69, 50), (57, 71)]])
    truth = np.where(distances.min(axis=0) < 13, distances.argmin(axis=0) + 1, 0)
    found = segment(as_light(np.where(truth[..., None] > 0, [70, 40, 120], [235, 205, 220]).astype(np.uint8)))
    assert found.max() == 3
    assert overlaps(truth, found).min() > 0.8


def test_crowded_sections_that_it_was_not_trained_on():
    draw = runpy.run_path(str(TRAINING_DATA / "nuclei" / "draw.py"))
    rng, scores = np.random.default_rng(10**6), []
    for _ in range(6):
        density, truth = draw["section"](rng)
        scores += overlaps(truth, segment(as_light(draw["photograph"](rng, density)))).tolist()
    assert np.median(scores) > 0.7


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("level", [0, 128, 240])
def test_an_empty_field_has_no_nuclei(level, noise):
    light = as_light(
        (level + noise * np.random.default_rng(0).normal(size=(100, 120, 3))).clip(0, 255).astype(np.uint8)
    )
    assert not segment(light).any()
    assert not segment_central(light).any()


@pytest.mark.parametrize(("radius", "side"), [(8, 250), (12, 33), (25, 96), (35, 78), (60, 135)])
def test_a_central_nucleus_may_be_a_speck_or_fill_its_crop(radius, side):
    y, x = np.mgrid[:side, : side + 9] - np.array([side, side + 9])[:, None, None] / 2
    truth, rng = np.hypot(y, x / 1.1) < radius, np.random.default_rng(0)
    grain = np.exp(0.8 * ndimage.gaussian_filter(rng.normal(size=y.shape), 2))
    density = (truth * grain)[..., None] * [1, 1.1, 0.6] + (np.hypot(y, x) < 4 * radius)[..., None] * [0.5, 0.25, 0.2]
    found = segment_central(as_light(ndimage.gaussian_filter(0.9 * np.exp(-density), (1, 1, 0))))
    assert overlaps(1 * truth, found) > 0.85


def test_tiles_leave_no_seams(field, monkeypatch):
    light = as_light(field()[0])
    whole = network.log_odds(light) > 0
    monkeypatch.setattr(network, "_TILE", 96)
    assert ((network.log_odds(light) > 0) == whole).mean() > 0.998


def test_numpy_runs_the_network_that_torch_trains(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(TRAINING_DATA / "nuclei")
    train = runpy.run_path(str(TRAINING_DATA / "nuclei" / "train.py"))
    model, light = train["Network"](), torch.rand(2, 3, 48, 64, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        for _ in range(20):  # to give its normalisation something to fold in
            model(light)
        weights = {name: each.astype(np.float32) for name, each in model.arrays().items()}
        monkeypatch.setattr(network, "_weights", lambda: weights)
        ours = torch.from_numpy(network.log_odds(light[0].permute(1, 2, 0).numpy())).permute(2, 0, 1)[None]
        np.testing.assert_allclose(
            torch.nn.functional.interpolate(ours, scale_factor=2, mode="bilinear"), model(light[:1]), atol=0.01
        )
