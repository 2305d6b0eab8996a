"""Segmentation, morphometry and embedding on public images, with their speed beside scikit-image's.

python benchmarks/images.py FOLDER

FOLDER has `monuseg/` and `dsb2018/` (each with `images/` and `masks/`), `cric_cells/` (with `labels.csv`: `file, label,
field_id`) and `cric_fields/` (with `points.csv`). docs/benchmarks.md names their sources.
"""

import sys
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from skimage import color, feature, filters, measure, segmentation

import emulator as eis
from emulator.imaging.features import features
from emulator.imaging.lighting import evenly_lit
from emulator.imaging.pictures import read_picture
from emulator.imaging.segmentation import segment
from emulator.tables.nuclei import FEATURES


def timed(function, *arguments, **options):
    start = perf_counter()
    return function(*arguments, **options), perf_counter() - start


def aggregated_jaccard(truth, found):
    """Kumar et al.'s index: each true nucleus with its best match, and every unmatched find in the union."""
    both = np.zeros((truth.max() + 1, found.max() + 2))
    np.add.at(both, (truth, found), 1)
    true_areas, found_areas, both = both.sum(axis=1)[1:], both.sum(axis=0)[1:], both[1:, 1:]
    unions = true_areas[:, None] + found_areas - both
    best = np.arange(len(both)), (both / unions.clip(1)).argmax(axis=1)
    spare = np.delete(found_areas, best[1][both[best] > 0]).sum()
    return both[best].sum() / (np.where(both[best] > 0, unions[best], true_areas).sum() + spare)


def plain_watershed(light):
    stain = filters.gaussian(color.rgb2hed(light)[..., 0], 1.5)
    inside = ndimage.binary_opening(ndimage.binary_fill_holes(stain > filters.threshold_otsu(stain)), iterations=2)
    depth, seeds = ndimage.distance_transform_edt(inside), np.zeros(inside.shape, int)
    peaks = feature.peak_local_max(ndimage.gaussian_filter(depth, 1), min_distance=7)
    seeds[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return segmentation.watershed(-depth, seeds, mask=inside)


def by_regionprops(lit, labels):
    """The same features but for the fractal dimension, from scikit-image's properties and outlines."""
    turns = np.exp(1j * np.radians(np.arange(0, 180, 3)))

    def outline(inside):
        z = max(measure.find_contours(np.pad(inside, 1), 0.5), key=len) @ [1, 1j]
        widths, radii = (
            np.ptp((z[:, None] * turns).real, axis=0),
            np.abs(z - (np.argwhere(inside).mean(axis=0) + 1) @ [1, 1j]),
        )
        return widths.max(), widths.min(), widths.mean(), radii.max(), radii.min()

    def texture(inside, passed):
        values, depth = passed[inside], ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1][inside]
        return values[depth <= np.median(depth)].mean(), np.mean(np.abs(values / values.mean() - 1) > 0.1)

    names = ["area", "centroid", "axis_major_length", "axis_minor_length", "perimeter"]
    names += [f"intensity_{each}" for each in ("mean", "max", "min", "std")]
    density = -np.log10(lit.transmittance.mean(axis=2).clip(1e-3))
    measure.regionprops_table(labels, density, names, extra_properties=[outline, texture])
    measure.regionprops_table(labels, lit.light, ["intensity_mean"])


def fields(folder, step):
    rows = []
    for path in sorted((folder / "images").glob("*.png"))[::step]:
        light, truth = read_picture(path), np.asarray(Image.open(folder / "masks" / path.name)).astype(int)
        (found, seconds), lit = timed(lambda x: segment(evenly_lit(x).light), light), evenly_lit(light)
        scores = [aggregated_jaccard(truth, each) for each in (found, plain_watershed(light))]
        rows.append(
            [*scores, seconds / truth.size * 1e6, timed(features, lit, found)[1], timed(by_regionprops, lit, found)[1]]
        )
    table = pd.DataFrame(rows, columns=["AJI", "watershed's", "s a megapixel", "measuring, s", "regionprops_table, s"])
    print(folder.name, table["AJI"].round(3).tolist(), table.mean().round(3).to_dict())


def smears(folder):
    points, hits = pd.read_csv(folder / "points.csv"), []
    for name, own in points.groupby("image_filename"):
        found = ndimage.maximum_filter(segment(evenly_lit(read_picture(folder / name)).light), 7)
        hits += (found[own["nucleus_y"], own["nucleus_x"]] > 0).tolist()
    print(f"{sum(hits)} of {len(hits)} marked nuclei are found")


def cells(folder):
    for embed in (False, True):
        table, seconds = timed(eis.measure, folder, labels=folder / "labels.csv", central=True, embed=embed)
        sets = {"both": (), "network": table.filter(like="embed_").columns} if embed else {"morphometry": FEATURES}
        for name, columns in sets.items():
            options = {"label": "label", "positive": "NILM", "group": "field_id", "features": columns}
            found = (eis.classify(table, **options, classifiers=["svm", "rf"], seed=seed).scores for seed in range(5))
            means = pd.concat(found).query("level == 'row'").groupby("classifier")["auc"].mean().round(3)
            print(f"{name}: {len(table)} cells in {seconds:.1f} s, AUC {means.to_dict()}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    root = Path(sys.argv[1])
    fields(root / "monuseg", 1)
    fields(root / "dsb2018", 3)  # those that training left out
    smears(root / "cric_fields")
    cells(root / "cric_cells")
