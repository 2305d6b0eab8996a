"""How much light would reach each pixel through a clear slide, from the image's own background."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from emulator.core.arrays import FloatArray, SingleArray

_BLOCKS, _FEWEST_PIXELS = 20, 8  # along each side, and along a block's
_TOLERANCE = 0.03  # in the logarithm: a block further below the surface has no background


class Lit(NamedTuple):
    light: SingleArray  # as if the whole field were lit like its brightest part
    white: SingleArray  # the background's red, green and blue there

    @property
    def transmittance(self) -> SingleArray:
        return self.light / self.white


def evenly_lit(light: SingleArray) -> Lit:
    """Divide by a smooth surface that rests on the brightest pixels of each block.

    Tissue that thickens across the field looks just like light that fades. So the surface counts only if background
    lies on it all over the field. Otherwise the lighting is taken to be even.
    """
    rows, columns = light.shape[:2]
    if min(rows, columns) >= 12 * _FEWEST_PIXELS:
        counts = [min(_BLOCKS, size // _FEWEST_PIXELS) for size in (rows, columns)]
        places = [(np.arange(count * 12) + 0.5) / (count * 12) for count in counts]  # 12 × 12 samples of each block
        samples = light[np.ix_((places[0] * rows).astype(int), (places[1] * columns).astype(int))]
        samples = samples.min(axis=2)  # the colour that a stain takes most of
        bright = np.log(np.quantile(samples.reshape(counts[0], 12, counts[1], 12), 0.9, axis=(1, 3)) + 1e-3)
        terms = next((each for degree in (4, 2) if (each := _surface(bright, degree)) is not None), None)
        if terms is not None:
            down, across = (_legendre(size, len(terms) - 1).astype(np.float32) for size in (rows, columns))
            shade = down @ terms.astype(np.float32) @ across.T
            if np.ptp(shade) > _TOLERANCE:
                light = light * np.exp(shade.max() - shade)[..., None]
    some = light.reshape(-1, 3)[:: 1 + rows * columns // 50_000 | 1]
    grey = some.sum(axis=1)
    background = some[grey >= (1 - 2 * _TOLERANCE) * np.quantile(grey, 0.99)]
    return Lit(light, np.median(background, axis=0).clip(1e-3))


def _legendre(count: int, degree: int) -> FloatArray:
    return np.asarray(legvander((2 * np.arange(count) + 1) / count - 1, degree))


def _surface(bright: SingleArray, degree: int) -> FloatArray | None:
    """Fit a polynomial to the upper envelope of the blocks. Return its terms, if blocks all over the field bear it."""
    used = np.add.outer(range(degree + 1), range(degree + 1)) <= degree
    design = np.kron(_legendre(len(bright), degree), _legendre(bright.shape[1], degree))[:, used.ravel()]
    values, weights = bright.ravel(), np.ones(bright.size)
    for _ in range(20):
        fitted = np.linalg.solve((design.T * weights) @ design, design.T @ (weights * values))
        above = values - design @ fitted
        weights = np.where(above > 0, 0.85, 0.15) / np.maximum(np.abs(above), _TOLERANCE / 5)  # the 85% quantile
    bearing = (np.abs(above) < _TOLERANCE).reshape(bright.shape)
    zones = [zone.any() for band in np.array_split(bearing, degree + 2) for zone in np.array_split(band, degree + 2, 1)]
    if np.mean(zones) < 0.9 or bearing.mean() < degree / 8:
        return None
    terms = np.zeros(used.shape)
    terms[used] = fitted
    return terms
