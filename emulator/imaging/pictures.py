"""Reading an image, in whatever form it was saved, as red, green and blue from 0 to 1."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, JpegImagePlugin, PngImagePlugin

from emulator.core import limits
from emulator.core.arrays import SingleArray
from emulator.core.errors import InputError

EXTENSIONS = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def read_picture(path: Path) -> SingleArray:
    return as_light(read_pixels(path))


def as_light(pixels: NDArray[Any]) -> SingleArray:
    """Take rows × columns, perhaps × channels: grey or RGB, with or without alpha. Transparency is background."""
    pixels = np.atleast_3d(pixels)
    if pixels.ndim > 3 or pixels.shape[2] > 4 or not pixels.size or not np.isfinite(pixels).all():
        raise InputError("this is not one image in grey or in colour. Save each plane or channel on its own.")
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    # A camera's bits are often fewer than its file's. A few hot pixels do not tell how many.
    brightest = float(np.quantile(colours[:: 1 + len(colours) // 256], 0.9995))
    full = 1 if pixels.dtype.kind in "bf" and brightest <= 1.5 else 2 ** max(8, int(brightest).bit_length()) - 1
    light = (np.broadcast_to(colours, (*pixels.shape[:2], 3)).astype(np.float32) / np.float32(full)).clip(0, 1)
    if pixels.shape[2] in (2, 4) and (alpha := pixels[..., -1:]).min() < alpha.max():
        opacity = (alpha / alpha.max()).astype(np.float32)
        light += (1 - opacity) * (np.quantile(light[opacity[..., 0] == 1], 0.99, axis=0).astype(np.float32) - light)
    return light


def read_pixels(path: Path, indices: bool = False) -> NDArray[Any]:
    """Return a file's own numbers. With `indices`, those of a palette are not turned into its colours."""
    with _decoding(), path.open("rb") as file:
        start = file.read(2)
        file.seek(0)
        if start in (b"II", b"MM"):
            return _tiff(tifffile.TiffFile(file), indices)
        if start not in (b"\x89P", b"\xff\xd8"):
            raise InputError("this is not a PNG, JPEG or TIFF image.")
        image = (PngImagePlugin.PngImageFile if start == b"\x89P" else JpegImagePlugin.JpegImageFile)(file)
        require_size(image.width * image.height)
        if image.mode == "CMYK" or (image.mode == "P" and not indices):
            return np.asarray(image.convert("RGBA"))
        if image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):  # which Pillow would cut to 8 bits
            return np.asarray(imagecodecs.png_decode(path.read_bytes()))
        return np.asarray(image)


def is_turned(path: Path) -> bool:
    """Tell whether a JPEG asks viewers to turn it. Some programs that draw outlines obey that, and others do not."""
    with suppress(SyntaxError), JpegImagePlugin.JpegImageFile(path) as image:
        return bool(image.getexif().get(ExifTags.Base.Orientation, 1) > 1)
    return False


def _tiff(file: tifffile.TiffFile, indices: bool) -> NDArray[Any]:
    series = file.series[0]
    page, size = series.keyframe, series.keyframe.imagelength * series.keyframe.imagewidth
    require_size(size)
    if series.size > 4 * size or any(
        n > 1 and axis in "ZTI" for axis, n in zip(series.axes, series.shape, strict=True)
    ):
        raise InputError("this is a stack of images. Save each on its own.")
    pixels = np.moveaxis(series.asarray(), [series.axes.index("Y"), series.axes.index("X")], [0, 1])
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if indices:
        return pixels
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        return np.asarray(page.colormap.T[pixels[..., 0]] >> 8 * (page.colormap.max() > 255))
    if page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
        raise InputError("this is in printers' colours (CMYK). Save it as RGB.")
    return np.asarray(2**page.bitspersample - 1 - pixels) if page.photometric == 0 else pixels


def require_size(pixels: int) -> None:
    limits.require_at_most(pixels, limits.IMAGE_PIXELS, "pixels", "Cut the image into fields.")


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f"the file is damaged, or cannot be read: {error}.") from None
