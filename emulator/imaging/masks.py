"""Outlines that another program drew, and our own as files."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image
from skimage.draw import polygon
from skimage.measure import label
from skimage.segmentation import find_boundaries

from emulator.core import limits
from emulator.core.arrays import IntArray, SingleArray
from emulator.core.errors import InputError, listed
from emulator.imaging.pictures import read_pixels
from emulator.tables.folders import list_files

_KINDS = (".png", ".tif", ".tiff", ".geojson")
_SUFFIX = re.compile(r"[ _.-](cp_masks|masks?|labels?)$")  # Cellpose's and QuPath's
_MEASURED, _LEFT_OUT = (0, 255, 0), (255, 200, 0)


def find_masks(folder: Path, images: Sequence[tuple[Path, str]]) -> dict[str, list[Path]]:
    """Return the masks of each image's name: those in the same subfolder, or else any of its stem."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of masks.")
    by_path, by_stem = defaultdict(list), defaultdict(list)
    for path, name, _ in list_files([folder], written_by=["measure"]):
        if path.suffix.lower() in _KINDS:
            whole = PurePosixPath(name.casefold()).with_suffix("")
            for stem in {whole.name, _SUFFIX.sub("", whole.name)}:
                by_path[str(whole.parent / stem)].append(path)
                by_stem[stem].append(path)
    stems = [PurePosixPath(name.casefold()).with_suffix("") for _, name in images]
    counts = defaultdict[str, int](int)
    for stem_path in stems:
        counts[stem_path.name] += 1
    found = {}
    for (image, name), own in zip(images, stems, strict=True):
        candidates = by_path[str(own)] or (by_stem[own.name] if counts[own.name] == 1 else [])
        found[name] = [path for path in candidates if not path.samefile(image)]
    return found


def read_mask(paths: Sequence[Path], shape: tuple[int, ...]) -> IntArray:
    """Return a number for each nucleus, and 0 elsewhere. Nuclei that share a number or a colour are told apart."""
    if len(paths) != 1:
        raise InputError(f"its mask could be {listed(paths)}." if paths else "it has no mask, as PNG, TIFF or GeoJSON.")
    try:
        if paths[0].suffix.lower() == ".geojson":
            return _drawn(paths[0], shape)
        return as_labels(read_pixels(paths[0], indices=True), shape)
    except InputError as error:
        raise InputError(f"its mask {paths[0].name}: {error}") from None


def as_labels(pixels: Any, shape: tuple[int, ...]) -> IntArray:
    pixels = np.atleast_3d(pixels)
    if pixels.shape[:2] != shape:
        raise InputError(f"it is {pixels.shape[1]} × {pixels.shape[0]} pixels, and the image {shape[1]} × {shape[0]}.")
    if pixels.min() < 0 or (pixels.dtype.kind == "f" and (pixels % 1 != 0).any()):
        raise InputError("it must hold whole numbers, with 0 for the background.")
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    grey = (colours == colours[..., :1]).all()
    labels = colours[..., 0].astype(np.intp) if grey else colours.astype(np.intp) @ [2**32, 2**16, 1]
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    if np.mean(border > 0) > 0.6 and np.array_equal(np.unique(labels), [0, border.max()]):
        labels = 1 * (labels == 0)  # black on white
    pieces, count = label(labels, return_num=True)
    if count > 10 * (1 + labels.size // 200):
        raise InputError("it looks like a photograph, and not like numbered nuclei.")
    # A nucleus that others overlap may be in pieces. Many more pieces than numbers mean that the numbers are classes.
    numbers = len(np.unique(labels[labels > 0]))
    return labels if grey and numbers > 1 and count < 1.5 * numbers else np.asarray(pieces, np.intp)


def _drawn(path: Path, shape: tuple[int, ...]) -> IntArray:
    """QuPath's annotations count only if it found no objects within them. Of a cell, the nucleus is taken."""
    limits.require_at_most(path.stat().st_size, limits.OUTLINE_BYTES, "bytes")
    labels, number = np.zeros(shape, np.intp), 0
    try:
        data = json.loads(path.read_bytes())
        objects = data if isinstance(data, list) else data.get("features", [data])
        found = [each for each in objects if (each.get("properties") or {}).get("objectType") != "annotation"]
        for each in found or objects:
            geometry = each.get("nucleusGeometry") or each["geometry"]
            for rings in {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}.get(
                geometry["type"], []
            ):
                x, y = np.array(rings[0], float).T[:2]
                if not (x.min() >= -1 and y.min() >= -1 and x.max() <= shape[1] + 1 and y.max() <= shape[0] + 1):
                    raise InputError("an outline lies outside the image. Export them in this image's own pixels.")
                labels[polygon(y - 0.499, x - 0.499, shape)] = (number := number + 1)  # a pixel's corner is its origin
    except InputError:
        raise
    except ValueError, TypeError, KeyError, AttributeError, IndexError, RecursionError:
        raise InputError("this is not GeoJSON with polygons.") from None
    return labels


def mask_names(image: str) -> tuple[str, str]:
    """Name an image's mask and its overlay."""
    path = PurePosixPath(*(part for part in PurePosixPath(image).parts if part not in ("/", "..") and ":" not in part))
    return str(path.with_suffix(".png")), f"overlays/{path.with_suffix('.jpg')}"


def save_mask(folder: Path, image: str, light: SingleArray, labels: IntArray, measured: IntArray) -> None:
    """Write the mask in 16 bits, and the image with what was measured in green, and what was left out in amber."""
    limits.require_at_most(int(labels.max()), 2**16 - 1, "nuclei in a mask", "Cut the image into fields.")
    mask, overlay = (folder / name for name in mask_names(image))
    for path in (mask, overlay):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(labels.astype(np.uint16)).save(mask, compress_level=1)
    picture, edge = (255 * light.clip(0, 1)).astype(np.uint8), find_boundaries(labels, mode="inner")
    picture[edge] = np.where(measured[edge, None] > 0, _MEASURED, _LEFT_OUT)
    Image.fromarray(picture).save(overlay, quality=90, subsampling=0)
