"""Features from a pretrained network: its middle layer, averaged over a nucleus or a tile.

Later layers answer to the photographs that a network learnt from, and its own summary is mostly of what surrounds a
nucleus. Windows keep the image's scale, since resizing each nucleus to fill one would hide its size.
"""

import json
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from scipy import ndimage

from emulator.core.arrays import IntArray, SingleArray
from emulator.core.errors import InputError
from emulator.imaging.segmentation import resized

TILE = 224  # pixels
_WINDOW, _UM_PER_PIXEL = 98, 0.25  # around a nucleus, at 40×
_BATCH = 16
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


class Embedder:
    def __init__(self, network: str | Path, um_per_pixel: float | None) -> None:
        self._zoom = (um_per_pixel or _UM_PER_PIXEL) / _UM_PER_PIXEL
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(network, trust_remote_code=False)
            self._halved = hasattr(config, "patch_size") and not hasattr(config, "depths")
            if self._halved:  # a plain transformer, whose second half need not be run
                config.num_hidden_layers = (config.num_hidden_layers + 1) // 2
            self._model, loaded = transformers.AutoModel.from_pretrained(
                network, config=config, use_safetensors=True, trust_remote_code=False, dtype=torch.float32,
                output_loading_info=True,
            )  # fmt: skip
            if any("pooler" not in name for name in loaded["missing_keys"]):
                raise ValueError("some of its weights are missing")
            file = transformers.utils.cached_file(
                network, "preprocessor_config.json", _raise_exceptions_for_missing_entries=False
            )
            stated = _IMAGENET | (json.loads(Path(file).read_bytes()) if file else {})
            self._mean, self._sd = (np.array(stated[name], np.float32) for name in _IMAGENET)
            patch = config.patch_size if self._halved else 1
            self._patch, self._window = patch, patch * round(_WINDOW / patch)
            width = self._layer(np.ones((1, self._window, self._window, 3), np.float32)).shape[1]
        except (OSError, ValueError, TypeError, ImportError, RuntimeError, SafetensorError) as error:
            reason = str(error).strip().split("\n")[0].rstrip(".")
            raise InputError(
                f"The network '{network}' cannot be used: {reason}. It must be a model of images for transformers, "
                "with safetensors weights and no code of its own."
            ) from None
        name = re.sub(r"\W+", "_", Path(network).resolve().name.lower())
        self.names = [f"embed_{name}_{k + 1}" for k in range(width)]

    def of_nuclei(self, light: SingleArray, labels: IntArray) -> SingleArray:
        def view(number: int, box: tuple[slice, ...]) -> tuple[SingleArray, SingleArray]:
            side = round(max(self._window / self._zoom, 1.25 * max(each.stop - each.start for each in box)))
            rows, columns = (
                (np.arange(side) + (each.start + each.stop - side) // 2).clip(0, size - 1)
                for each, size in zip(box, labels.shape, strict=True)
            )
            return light[np.ix_(rows, columns)], (labels[np.ix_(rows, columns)] == number).astype(np.float32)

        boxes = enumerate(ndimage.find_objects(labels), 1)
        return self._pooled((view(number, box) for number, box in boxes if box), self._window)

    @property
    def tile(self) -> int:
        return max(1, round(TILE / self._zoom))

    def of_tiles(self, tiles: Iterable[SingleArray]) -> SingleArray:
        side = self._patch * round(TILE / self._patch)
        return self._pooled(((tile, np.ones((1, 1), np.float32)) for tile in tiles), side)

    def _pooled(self, views: Iterable[tuple[SingleArray, SingleArray]], side: int) -> SingleArray:
        found, views = [np.empty((0, len(self.names)), np.float32)], iter(views)
        while batch := list(islice(views, _BATCH)):
            maps = self._layer(np.array([resized(light, side, side) for light, _ in batch]))
            weights = np.array([resized(mask[..., None], *maps.shape[2:])[..., 0] for _, mask in batch]) + 1e-9
            found.append(np.einsum("ncyx,nyx->nc", maps, weights / weights.sum(axis=(1, 2), keepdims=True)))
        return np.vstack(found)

    def _layer(self, light: SingleArray) -> SingleArray:
        """Return images × features × rows × columns."""
        pixels = torch.from_numpy((light - self._mean) / self._sd).permute(0, 3, 1, 2)
        options: dict[str, Any] = {"interpolate_pos_encoding": True} if self._halved else {}
        with torch.inference_mode():
            layers = self._model(pixel_values=pixels, output_hidden_states=True, **options).hidden_states
        layer = layers[-1 if self._halved else len(layers) // 2].numpy()
        if layer.ndim == 4:
            return np.asarray(layer)
        side = light.shape[1] // self._patch if self._halved else round(layer.shape[1] ** 0.5)
        return np.asarray(layer[:, -side * side :].mT.reshape(len(layer), -1, side, side))
