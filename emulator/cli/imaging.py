"""The command on microscope images: `measure`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emulator.cli import options
from emulator.cli.output import progress
from emulator.core.ownership import result_file

if TYPE_CHECKING:
    import pandas as pd


def measure(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="PNG, JPEG or TIFF files, or folders of them.")
    ],
    out: options.OutFile,
    labels: options.Labels = None,
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use these outlines, from Cellpose, StarDist or QuPath.")
    ] = None,
    save_masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each mask, and an overlay that shows what was measured.")
    ] = None,
    um_per_pixel: Annotated[
        float | None, typer.Option(metavar="S", help="Give lengths in µm. By default they are in pixels.")
    ] = None,
    central: Annotated[
        bool, typer.Option("--central", help="Keep the nucleus nearest the centre, for crops of single cells.")
    ] = False,
    embed: Annotated[bool, typer.Option("--embed", help="Add features from a pretrained network.")] = False,
    network: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Embed with this Hugging Face model or folder, not facebook/dinov2-small."),
    ] = None,
    tiles: Annotated[bool, typer.Option("--tiles", help="With --embed, describe tiles, and find no nuclei.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the nuclei in microscope images, and measure their shape and density, ready for `classify`."""
    from emulator.imaging.measuring import measure_in_chunks
    from emulator.tables import check_writable, write_chunks

    check_writable(out)
    chunks = measure_in_chunks(
        images, labels=labels, masks=masks, save_masks=save_masks, um_per_pixel=um_per_pixel, central=central,
        embed=network or embed, tiles=tiles, overwrite=overwrite, progress=progress,
    )  # fmt: skip
    counts = {"rows": 0, "images": 0}

    def counted() -> Iterator[pd.DataFrame]:
        for chunk in chunks:
            counts.update(rows=counts["rows"] + len(chunk), images=counts["images"] + chunk["image"].nunique())
            yield chunk

    with result_file(out, "measure", inputs=[*images, labels], overwrite=overwrite) as path:
        write_chunks(counted(), path)
    unit = "" if tiles else f" Lengths are in {'µm' if um_per_pixel else 'pixels'}."
    print(f"Wrote {out}. {'Tiles' if tiles else 'Nuclei'}: {counts['rows']:,}. Images: {counts['images']:,}.{unit}")
    if save_masks:
        print(f"Look at {save_masks / 'overlays'}: green was measured, and amber is cut by the edge.")
