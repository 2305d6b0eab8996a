import numpy as np
import pytest
from PIL import Image
from scipy import ndimage


def draw(seed=0, radius=11, zoom=1.0, shape=(200, 260), dark=0.0):
    """Return a field of stained ellipses on a jittered grid, as bytes, and their labels. The edge cuts the last."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[: round(zoom * shape[0]), : round(zoom * shape[1])] / zoom
    places = [
        complex(a, b) + rng.uniform(-4, 4, 2) @ [1, 1j]
        for a in range(30, shape[1] - 40, 46)
        for b in range(30, shape[0] - 20, 46)
    ]
    labels = np.zeros(y.shape, int)
    for k, place in enumerate([*places, complex(shape[1] - 3, 50)], 1):
        z = (x + 1j * y - place) * np.exp(1j * rng.uniform(0, 3)) / radius / rng.uniform(0.85, 1.15)
        labels[np.hypot(z.real / 1.15, z.imag * 1.15) < 1] = k
    grain = np.exp(0.4 * zoom * ndimage.gaussian_filter(rng.normal(size=y.shape), 1.5 * zoom))
    density = ((labels > 0) * grain * (1.3 + dark))[..., None] * [0.8, 1, 0.5] + 0.04
    light = ndimage.gaussian_filter(np.exp(-density), (0.7 * zoom, 0.7 * zoom, 0))
    return (250 * light).round().astype(np.uint8), labels


@pytest.fixture(scope="session")
def field():
    return draw


@pytest.fixture
def slides(tmp_path, monkeypatch):
    """A folder `slides` with two fields for each of eight patients. The ill have larger nuclei."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slides").mkdir()
    for k in range(16):
        Image.fromarray(draw(k, 10 + 3 * (k // 2 % 2), shape=(100, 130))[0]).save(f"slides/s{k}.png")
    rows = (f"S{k},P{k // 2},{'malignant' if k // 2 % 2 else 'benign'},{k % 2},{k}\n" for k in range(16))
    (tmp_path / "labels.csv").write_text("file,patient,diagnosis,x,scanner setting\n" + "".join(rows))
