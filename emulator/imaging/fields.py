"""Each image, from its file to its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from emulator.core.arrays import IntArray
from emulator.core.errors import InputError
from emulator.core.threads import in_processes, on_all_cores
from emulator.imaging.features import features
from emulator.imaging.lighting import Lit, evenly_lit
from emulator.imaging.masks import read_mask, save_mask
from emulator.imaging.pictures import is_turned, read_picture
from emulator.imaging.segmentation import central, segment, segment_central
from emulator.tables.folders import Listed

if TYPE_CHECKING:
    from emulator.imaging.embedding import Embedder

_STAINED, _LEAST_STAINED = 0.85, 0.1  # the transmittance below which a pixel is, and the share of a tile that must be
# So many images pay for starting processes. Threads gain little on small ones, whose time is mostly Python's.
_MANY, _BATCH = 200, 8
_DARK_FIELD = 0.2  # the densest stain passes more than this of some colour


@dataclass(frozen=True, kw_only=True)
class Job:
    masks: dict[str, list[Path]] | None
    save_masks: Path | None
    um_per_pixel: float
    central: bool
    embedder: Embedder | None
    tiles: bool

    def each(self, files: Sequence[Listed]) -> Iterator[pd.DataFrame | str]:
        """Yield each image's rows, or else what is wrong with it."""
        if self.embedder:  # torch uses all cores itself
            return map(self._attempt, files)
        if len(files) < _MANY:
            return on_all_cores(self._attempt, files)
        tasks = []
        for batch in batched(files, _BATCH, strict=False):
            masks = None if self.masks is None else {each.name: self.masks[each.name] for each in batch}
            tasks.append(partial(replace(self, masks=masks)._batch, batch))
        return chain.from_iterable(in_processes(tasks))

    def _batch(self, files: Sequence[Listed]) -> list[pd.DataFrame | str]:
        return [self._attempt(file) for file in files]

    def _attempt(self, file: Listed) -> pd.DataFrame | str:
        try:
            return self._rows(file.path, file.name)
        except InputError as error:
            return str(error)

    def _rows(self, path: Path, name: str) -> pd.DataFrame:
        lit = evenly_lit(read_picture(path))
        if self.embedder and self.tiles:
            return _tiles(lit, self.embedder)
        if self.masks is not None:
            if is_turned(path):
                raise InputError(
                    "its EXIF data turn it, so the mask could lie either way. Save it as PNG, and outline that."
                )
            labels = read_mask(self.masks[name], lit.light.shape[:2])
            labels = central(labels) if self.central else labels
        else:
            if not self.central and np.median(lit.transmittance[::4, ::4].max(axis=2)) < _DARK_FIELD:
                raise InputError("most of it is dark. It must be bright-field, with any black border cropped.")
            labels = (segment_central if self.central else segment)(lit.light)
        numbers, measured = _whole(labels, keep_cut=self.central)
        if self.save_masks:
            save_mask(self.save_masks, name, lit.light, labels, measured)
        if not len(numbers):
            if self.embedder and not self.central:
                return _tiles(lit, self.embedder)
            raise InputError("every nucleus is cut by the edge." if labels.any() else "no nuclei were found.")
        parts = [pd.DataFrame({"nucleus": numbers}), features(lit, measured, self.um_per_pixel)]
        if self.embedder:
            parts.append(pd.DataFrame(self.embedder.of_nuclei(lit.light, measured), columns=self.embedder.names))
        return pd.concat(parts, axis="columns")


def _whole(labels: IntArray, keep_cut: bool) -> tuple[IntArray, IntArray]:
    """Return the numbers of the nuclei that no edge cuts, and a mask in which those are 1, 2, 3, …."""
    inside = labels > 0
    own, edges = labels[inside], np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    numbers = np.setdiff1d(pd.unique(own), edges[:0] if keep_cut else edges)
    measured = np.zeros_like(labels)
    measured[inside] = pd.Index(numbers).get_indexer(pd.Index(own)) + 1
    return numbers, measured


def _tiles(lit: Lit, embedder: Embedder) -> pd.DataFrame:
    """Embed the whole tiles that hold some stain. An image smaller than a tile is one."""
    shape = lit.light.shape[:2]
    side, stained = min(embedder.tile, *shape), lit.transmittance.min(axis=2) < _STAINED
    every = product(*(range(size % side // 2, size - side + 1, side) for size in shape))
    corners = [(y, x) for y, x in every if stained[y : y + side, x : x + side].mean() > _LEAST_STAINED]
    if not corners:
        raise InputError("nothing in it is stained.")
    found = embedder.of_tiles(lit.light[y : y + side, x : x + side] for y, x in corners)
    y, x = np.transpose(corners) + (side - 1) / 2
    places = pd.DataFrame({"tile": np.arange(1, len(found) + 1), "x": x, "y": y})
    return pd.concat([places, pd.DataFrame(found, columns=embedder.names)], axis="columns")
