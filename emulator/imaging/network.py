"""The small U-Net that finds nuclei, in NumPy. `training_data/nuclei/train.py` defines and trains it."""

from functools import cache
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emulator.core.arrays import SingleArray
from emulator.core.files import TRAINING_DATA

_LEVELS, _STRIDE = 4, 16
_TILE, _MARGIN = 1024, 64  # pixels. A nucleus is decided by what lies within the margin
_BAND = 1024  # pixels convolved at a time, so that their neighbourhoods stay in the cache


@cache
def _weights() -> dict[str, SingleArray]:
    with np.load(TRAINING_DATA / "nuclei" / "network.npz") as arrays:
        return {name: array.astype(np.float32) for name, array in arrays.items()}


def log_odds(light: SingleArray) -> SingleArray:
    """From rows × columns × RGB, return at half that size the log-odds of a nucleus, and of the depth within one."""
    rows, columns = light.shape[:2]
    padded = np.pad(light, [(0, -rows % _STRIDE), (0, -columns % _STRIDE), (0, 0)], "symmetric")
    x = np.asarray(-np.log(padded + 0.04) - 0.7, np.float32)
    found = np.empty((x.shape[0] // 2, x.shape[1] // 2, 2), np.float32)
    for top, left in product(range(0, rows, _TILE), range(0, columns, _TILE)):
        above, before = min(top, _MARGIN), min(left, _MARGIN)
        tile = _unet(x[top - above : top + _TILE + _MARGIN, left - before : left + _TILE + _MARGIN])
        own = tile[above // 2 :, before // 2 :][: _TILE // 2, : _TILE // 2]
        found[top // 2 :, left // 2 :][: len(own), : own.shape[1]] = own
    return found[: (rows + 1) // 2, : (columns + 1) // 2]


def _unet(x: SingleArray) -> SingleArray:
    skips = []
    for level in range(_LEVELS):
        skips.append(x := _layer(_layer(x, f"down.{level}.0", stride=2), f"down.{level}.1"))
    for level in reversed(range(_LEVELS - 1)):
        coarse = _layer(x, f"narrow.{level}").repeat(2, axis=0).repeat(2, axis=1)
        x = _layer(skips[level] + coarse, f"up.{level}")
    return np.asarray(x @ _weights()["last"][0, 0] + _weights()["last.bias"])


def _layer(x: SingleArray, name: str, stride: int = 1) -> SingleArray:
    """Convolve, with zeros beyond the edges, and rectify."""
    kernel, bias = _weights()[name], _weights()[f"{name}.bias"]
    size, margin = len(kernel), (len(kernel) - 1) // 2
    padded = np.pad(x, [(margin, margin), (margin, margin), (0, 0)])
    windows = np.moveaxis(sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride], 2, 4)
    result = np.empty((*windows.shape[:2], len(bias)), np.float32)
    for start in range(0, len(result), step := max(1, _BAND // result.shape[1])):
        band = result[start : start + step].reshape(-1, len(bias))
        np.matmul(windows[start : start + step].reshape(len(band), -1), kernel.reshape(-1, len(bias)), out=band)
        np.maximum(np.add(band, bias, out=band), 0, out=band)
    return result
