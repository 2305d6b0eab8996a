"""From an evenly lit image to numbered nuclei, at whatever magnification."""

from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import expit
from skimage.segmentation import watershed

from emulator.core import limits
from emulator.core.arrays import BoolArray, FloatArray, IntArray, SingleArray
from emulator.core.threads import on_all_cores
from emulator.imaging.morphology import filled, opened
from emulator.imaging.network import log_odds

_CORE = 0.5  # the depth from which a nucleus is one of its own
# As the network sees them: the least area, and half the width of a spur that is cut off.
_FEWEST_PIXELS, _NECK = 40, 2.5
_MOST_PIXELS = 20_000  # more is a black border, or ink
_PROBE = 384  # pixels across the part on which the zoom is chosen
_ZOOMS = range(-5, 4)  # powers of √2
_VIEWS = (1.4, 1.15, 0.95, 0.75)  # times the best zoom
# Hue marks nuclei more faithfully in the drawn scenes that the network learnt from than on real slides. With most of
# the colour taken out, it goes by shape and darkness.
_SATURATION = 0.3


def segment(light: SingleArray) -> IntArray:
    """Return a number for each nucleus. The network looks four times, at several sizes and both ways up."""
    zoom = _best_zoom(light)
    found = np.zeros((*light.shape[:2], 2), np.float32)
    for view in on_all_cores(lambda k: _maps(light, _VIEWS[k] * zoom, k % 2 == 1), range(len(_VIEWS))):
        found += view / len(_VIEWS)
    return _nuclei(found, zoom)


def segment_central(light: SingleArray) -> IntArray:
    """Mark the nucleus nearest the centre of a crop. It may be of any size, so the surest of several zooms decides."""
    largest = min(2 if max(light.shape) < 64 else 1, 512 / max(light.shape))
    zooms = [zoom for k in range(7) if (zoom := largest * 2 ** (-k / 2)) * min(light.shape[:2]) >= 10 or k < 3]
    views = [_maps(light, zoom, k % 2 == 1) for k, zoom in enumerate(zooms)]
    best, surest = np.zeros(light.shape[:2], np.intp), -np.inf
    for k in range(1, len(zooms) - 1):
        found = np.mean(views[k - 1 : k + 2], axis=0)
        if (inside := (labels := central(_nuclei(found, zooms[k]))) > 0).any():
            nucleus, depth = expit(found[inside]).T
            sureness = nucleus.mean() + depth.max() - 3 * _off_centre(inside).min() / min(inside.shape)
            best, surest = (labels, sureness) if sureness > surest else (best, surest)
    finest = central(_nuclei(views[0], largest) * (best > 0))
    return (finest if _is_cell_around(best > 0, finest > 0, light) else best).clip(max=1)


def _is_cell_around(outer: BoolArray, inner: BoolArray, light: SingleArray) -> bool:
    """From afar a round cell looks like a nucleus, but its nucleus stands out far more than it does itself."""
    if not 0 < inner.sum() < outer.sum() / 3:
        return False
    density, around = -np.log(light.mean(axis=2) + 0.04), ndimage.maximum_filter(outer, 9) & ~outer
    nucleus, cell, slide = (np.median(density[part]) for part in (inner, outer & ~inner, around))
    return bool(nucleus - cell > 2 * (cell - slide))


def central(labels: IntArray) -> IntArray:
    """Keep the nucleus that has the pixel nearest the centre."""
    if not labels.any():
        return labels
    return np.where(labels == labels[labels != 0][_off_centre(labels).argmin()], labels, 0)


def _off_centre(labels: IntArray | BoolArray) -> FloatArray:
    return np.asarray(np.linalg.norm(np.argwhere(labels) - (np.array(labels.shape) - 1) / 2, axis=1))


def resized(image: SingleArray, rows: int, columns: int) -> SingleArray:
    if image.shape[:2] == (rows, columns):
        return image
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(image, 2, 0))
    return np.dstack([np.asarray(plane.resize((columns, rows), Image.Resampling.BILINEAR)) for plane in planes])


def _seen(light: SingleArray, zoom: float) -> SingleArray:
    light = resized(light, *(2 * max(1, round(zoom * size / 2)) for size in light.shape[:2]))
    return np.asarray(light @ (_SATURATION * np.eye(3) + (1 - _SATURATION) / 3).astype(np.float32))


def _maps(light: SingleArray, zoom: float, turned: bool) -> SingleArray:
    way = slice(None, None, -1 if turned else 1)
    return resized(log_odds(_seen(light, zoom)[way, way])[way, way], *light.shape[:2])


def _best_zoom(light: SingleArray) -> float:
    """Climb to the zoom at which the network is surest of its nuclei, Σp² / Σp, in the part with most dark spots."""
    step = 1 + max(light.shape) // 512
    grey = light[::step, ::step, 1]
    spots = np.square((ndimage.uniform_filter(grey, 1 + 48 // step) - grey).clip(0))
    busiest = ndimage.uniform_filter(spots, 1 + _PROBE // step, mode="constant").argmax()
    centre = step * np.array(np.unravel_index(busiest, grey.shape))

    @cache
    def sureness(power: int) -> float:
        zoom = 2 ** (power / 2)
        if power not in _ZOOMS or (power > 0 and zoom**2 * light[..., 0].size > limits.IMAGE_PIXELS):
            return 0
        side = round(_PROBE / min(zoom, 1.4))
        top, left = np.minimum(centre - side // 2, np.array(light.shape[:2]) - side).clip(0)
        p = expit(log_odds(_seen(light[top : top + side, left : left + side], zoom))[..., 0])
        return float(np.square(p).sum() / (p.sum() + 1)) - 0.004 * power**2  # of near equals, the usual 40×

    power = 0
    while (best := max((power, power - 1, power + 1), key=sureness)) != power:
        power = best
    return float(2 ** (power / 2))


def _nuclei(found: SingleArray, zoom: float) -> IntArray:
    """Flood outwards from each core. An opening first cuts off the spurs where stain trails away from a nucleus."""
    depth, inside = expit(found[..., 1]), opened(filled(found[..., 0] > 0), _NECK / zoom)
    labels = watershed(-depth, ndimage.label(inside & (depth > _CORE))[0], mask=inside)
    areas = np.bincount(labels.ravel())
    fewest, most = max(9, _FEWEST_PIXELS / zoom**2), min(_MOST_PIXELS / zoom**2, 0.9 * labels.size)
    labels[((areas < fewest) | (areas > most))[labels]] = 0
    kept = np.bincount(labels.ravel()) > 0
    kept[0] = False
    return np.asarray(kept.cumsum()[labels], np.intp)
