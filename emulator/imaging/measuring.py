"""From folders of images to a table with a nucleus a row."""

import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.errors import InputError, caution, listed
from emulator.core.ownership import results_folder
from emulator.core.progress import Progress, quietly
from emulator.tables.columns import keep_observed, respell
from emulator.tables.folders import Listed, file_columns, list_files, with_labels
from emulator.tables.nuclei import FEATURES, UNIT

Images = str | Path | Sequence[str | Path]
NETWORK = "facebook/dinov2-small"
_OTHER_IMAGES = (".bmp", ".gif", ".webp", ".heic", ".jp2", ".svs", ".ndpi", ".czi", ".nd2", ".lif")
_CHUNK = 20_000  # rows


def measure(
    images: Images,
    *,
    labels: pd.DataFrame | str | Path | None = None,
    masks: str | Path | None = None,
    save_masks: str | Path | None = None,
    um_per_pixel: float | None = None,
    central: bool = False,
    embed: bool | str | Path = False,
    tiles: bool = False,
    overwrite: bool = False,
    progress: Progress = quietly,
) -> pd.DataFrame:
    """Find and measure the nuclei in files or folders of images. Return `image, nucleus, x, y`, labels and features.

    `labels` is joined on its column `file`. `masks` is a folder of outlines to use, and `save_masks` one to write ours
    in. `central` keeps the nucleus nearest the centre of each crop. `embed` adds a pretrained network's features, and
    may name it. With `tiles`, that describes tiles in place of nuclei. An image that cannot be measured is named in
    a warning.
    """
    return pd.concat(measure_in_chunks(**locals()), ignore_index=True)


def measure_in_chunks(
    images: Images,
    *,
    labels: pd.DataFrame | str | Path | None,
    masks: str | Path | None,
    save_masks: str | Path | None,
    um_per_pixel: float | None,
    central: bool,
    embed: bool | str | Path,
    tiles: bool,
    overwrite: bool,
    progress: Progress,
) -> Iterator[pd.DataFrame]:
    with _needing("images"):
        from emulator.imaging.fields import Job
        from emulator.imaging.masks import find_masks, mask_names

    if um_per_pixel is not None and not 0.01 <= um_per_pixel <= 20:
        raise InputError(f"A pixel is from 0.01 to 20 µm across, not {um_per_pixel:g}. At 40× it is about 0.25.")
    if tiles and (not embed or central or masks or save_masks):
        raise InputError("--tiles needs --embed. It finds no nuclei, so it takes no masks, and not --central.")
    paths = [Path(each) for each in ([images] if isinstance(images, str | Path) else images)]
    files = _images(paths, masks, save_masks)
    found = None if masks is None else find_masks(Path(masks), [(each.path, each.name) for each in files])
    if found:  # Cellpose leaves its masks among the images
        outlines = {path.resolve() for own in found.values() for path in own}
        files = [each for each in files if each.path.resolve() not in outlines]
    known = pd.DataFrame(file_columns([each.name for each in files]))
    known = (known if labels is None else with_labels(known, labels)).drop(columns="file")
    saved = [name for each in files for name in mask_names(each.name)] if save_masks else []
    for name in (name for name, count in Counter(map(str.casefold, saved)).items() if count > 1):
        raise InputError(f"Two images would both have the mask {name}. Rename one.")
    embedder = None
    if embed:
        with _needing("embed"):
            from emulator.imaging.embedding import Embedder
        embedder = Embedder(NETWORK if embed is True else embed, um_per_pixel)
    places = ["image", *["nucleus"] * (not tiles), *["tile"] * bool(embed and not central), "x", "y"]
    measures = [*(() if tiles else FEATURES), *(embedder.names if embedder else ())]
    known = keep_observed(respell(known, own := [*places, *measures, UNIT]), own)

    def table(parts: dict[int, pd.DataFrame]) -> pd.DataFrame:
        which = np.repeat(list(parts), [len(each) for each in parts.values()])
        rows = pd.concat(parts.values(), ignore_index=True).assign(image=[files[k].name for k in which])
        whole = dict.fromkeys({"nucleus", "tile"}.intersection(places), "Int64" if "tile" in places else int)
        columns = rows.reindex(columns=places).astype(whole), known.iloc[which].reset_index(drop=True)
        return pd.concat([*columns, rows.reindex(columns=measures)], axis="columns").assign(
            **{UNIT: "um" if um_per_pixel else "px"}
        )

    inputs = [labels, *(each.path for each in files), *(path for own in (found or {}).values() for path in own)]
    run = f"measure {paths[0].name} {zlib.crc32(os.fsencode(' '.join(str(path.resolve()) for path in paths))):08x}"
    kept = results_folder(Path(save_masks), run, saved, inputs=inputs, overwrite=overwrite) if save_masks else None
    with kept or nullcontext() as folder:
        job = Job(
            masks=found,
            save_masks=folder,
            um_per_pixel=um_per_pixel or 1,
            central=central,
            embedder=embedder,
            tiles=tiles,
        )
        parts, held, faults, tiled = dict[int, pd.DataFrame](), 0, defaultdict[str, list[str]](list), []
        for k, result in enumerate(progress(job.each(files), len(files), "Measuring")):
            if isinstance(result, str):
                faults[result].append(files[k].name)
                continue
            if held > _CHUNK:
                yield table(parts)
                parts, held = {}, 0
            parts[k], held = result, held + len(result) + 20  # a table costs some rows by itself
            tiled += [files[k].name] * ("tile" in result and not tiles)
        said = [f"{listed(names, 50)}: {fault}" for fault, names in faults.items()]
        if not parts:
            raise InputError(f"Nothing could be measured. {' '.join(said[:5])}")
        for each in said:
            caution(f"Left out {each}")
        if tiled:
            caution(f"These have no whole nuclei, so their rows are tiles, with no morphometry: {listed(tiled, 50)}.")
        yield table(parts)


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'This needs {error.name}. Install the extra `{extra}`: pip install ".[{extra}]"') from None


def _images(paths: list[Path], *apart: str | Path | None) -> list[Listed]:
    """List the images, but for those in a subfolder that is set `apart` for masks."""
    from emulator.imaging.pictures import EXTENSIONS

    for path in (path for path in paths if not path.exists()):
        raise InputError(f"{path}: there is no such file or folder.")
    folders = {Path(each).resolve() for each in apart if each} - {path.resolve() for path in paths}
    folders = {folder for folder in folders if any(folder.is_relative_to(path.resolve()) for path in paths)}
    every = [
        each for each in list_files(paths) if not each.in_folder or folders.isdisjoint(each.path.resolve().parents)
    ]
    if others := [each.name for each in every if each.in_folder and each.path.suffix.lower() in _OTHER_IMAGES]:
        caution(f"Left out, as they are not PNG, JPEG or TIFF: {listed(others)}.")
    files = [
        each
        for each in every
        if not each.in_folder or (each.path.suffix.lower() in EXTENSIONS and not each.path.stem.endswith("_cp_masks"))
    ]
    if not files:
        raise InputError(f"There are no PNG, JPEG or TIFF images in {listed(paths)}.")
    limits.require_at_most(len(files), limits.IMAGES, "images")
    return files
