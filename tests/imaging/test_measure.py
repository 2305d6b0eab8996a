"""From files to the table, and on to `classify`."""

import json
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import emulator as eis
from emulator.imaging import measuring
from emulator.imaging.pictures import read_picture
from emulator.tables.nuclei import FEATURES

pytestmark = pytest.mark.filterwarnings("error::emulator.Caution")


def opaque(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], np.iinfo(pixels.dtype).max, pixels.dtype)])


def wide(pixels, full=65535):
    return (pixels * (full / 255)).round().astype(np.uint16)


FORMS = {
    "alpha.png": lambda path, x: Image.fromarray(opaque(x)).save(path),
    "sixteen.png": lambda path, x: path.write_bytes(imagecodecs.png_encode(wide(x))),
    "twelve.png": lambda path, x: path.write_bytes(imagecodecs.png_encode(opaque(wide(x, 4095)))),
    "thirteen.tif": lambda path, x: tifffile.imwrite(path, wide(x, 8191)),
    "lzw.TIF": lambda path, x: tifffile.imwrite(path, wide(x), compression="lzw"),
    "alpha.tiff": lambda path, x: tifffile.imwrite(path, opaque(x)),
    "planes.tif": lambda path, x: tifffile.imwrite(path, x.transpose(2, 0, 1), photometric="rgb", planarconfig=2),
    "float.tif": lambda path, x: tifffile.imwrite(path, (x / 255).astype(np.float32), photometric="rgb"),
    "misnamed.jpg": lambda path, x: Image.fromarray(x).save(path, "PNG"),
    "lossy.jpeg": lambda path, x: Image.fromarray(x).save(path, quality=100, subsampling=0),
    "lossy palette.png": lambda path, x: Image.fromarray(x).quantize().save(path),
    "lossy palette.tif": lambda path, x: Image.fromarray(x).quantize().save(path),
    "grey.png": lambda path, x: Image.fromarray(x[..., 1]).save(path),
    "grey alpha.png": lambda path, x: Image.fromarray(opaque(x[..., 1])).save(path),
    "grey sixteen.png": lambda path, x: Image.fromarray(wide(x[..., 1])).save(path),
    "grey inverted.tif": lambda path, x: tifffile.imwrite(path, 255 - x[..., 1], photometric="miniswhite"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_is_read_alike(field, tmp_path, name):
    pixels = field()[0]
    FORMS[name](tmp_path / name, pixels)
    expected = pixels[..., [1, 1, 1]] if "grey" in name else pixels
    assert np.abs(255 * read_picture(tmp_path / name) - expected).mean() < (1 if "lossy" in name else 0.02)


def test_a_folder_reaches_a_patients_call(slides, run):
    assert "Nuclei: 64. Images: 16." in run("measure slides --labels labels.csv --um-per-pixel 0.25 --out nuclei.csv")
    table = pd.read_csv("nuclei.csv")
    assert table.columns.tolist() == [
        "image",
        "nucleus",
        "x",
        "y",
        "patient",
        "diagnosis",
        "x_observed",
        "scanner setting",
        *FEATURES,
        "length_unit",
    ]
    assert table.groupby("diagnosis")["area"].mean().tolist() == pytest.approx(
        np.pi * np.array([2.5, 3.25]) ** 2, rel=0.1
    )
    said = run("classify nuclei.csv --label diagnosis --classifier logistic --out out")
    assert "Features (23)" in said
    assert "Grouped by patient: 8 groups" in said
    votes = pd.read_csv("out/votes.csv").query("rule == 'mean'")
    assert votes["call"].tolist() == votes["diagnosis"].tolist()


def test_without_patients_nuclei_are_grouped_by_image_however_few(slides):
    labels = pd.read_csv("labels.csv")[["file", "diagnosis"]].iloc[[0, 2]]
    table = eis.measure(["slides/s0.png", "slides/s2.png"], labels=labels)
    assert eis.roc(table, label="diagnosis").samples.group == "image"
    with pytest.raises(eis.InputError, match="4 groups by image"):
        eis.classify(table, label="diagnosis")


def test_bad_images_are_named_and_the_rest_measured(slides, run):
    whole = Path("slides/s0.png").read_bytes()
    Path("slides/cut.png").write_bytes(whole[: len(whole) // 2])
    Path("slides/words.tif").write_text("not an image")
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + whole[24:29]
    Path("slides/huge.png").write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    Image.new("RGB", (80, 80), "white").save("slides/empty.jpg")
    Image.new("RGB", (1, 1), "white").save("slides/dot.png")
    tifffile.imwrite("slides/stack.tif", np.zeros((6, 40, 40), np.uint8))
    said = run("measure slides --out nuclei.csv")
    for words in ("cut.png: the file is damaged", "words.tif: this is not a PNG", "huge.png: 8,100,000,000 pixels"):
        assert words in said
    assert "dot.png, empty.jpg: no nuclei" in said
    assert "stack.tif: this is a stack" in said
    assert pd.read_csv("nuclei.csv")["image"].nunique() == 16
    with pytest.raises(SystemExit, match=r"Nothing could be measured\. empty\.jpg"):
        run("measure slides/empty.jpg --out none.csv")


def test_saved_masks_keep_cut_nuclei_and_give_the_same_table(slides):
    first = eis.measure("slides", save_masks="slides/masks")
    mask = np.asarray(Image.open("slides/masks/s3.png"))
    assert mask.dtype == np.uint16
    assert set(first.query("image == 's3.png'")["nucleus"]) == set(mask.ravel()) - set(mask[:, -1])
    assert mask[:, -1].any()
    assert Image.open("slides/masks/overlays/s3.jpg").size == (130, 100)
    pd.testing.assert_frame_equal(eis.measure("slides", masks="slides/masks"), first)
    pd.testing.assert_frame_equal(eis.measure("slides"), first)  # neither masks nor overlays are taken for images


def test_masks_never_replace_an_image_or_a_users_own(slides):
    with pytest.raises(eis.InputError, match="is an input"):
        eis.measure("slides", save_masks="slides", overwrite=True)
    Path("mine").mkdir()
    Path("mine/s1.png").write_text("mine")
    with pytest.raises(eis.InputError, match="exists already"):
        eis.measure("slides", save_masks="mine")
    Image.open("slides/s1.png").save("slides/s1.tif")
    with pytest.raises(eis.InputError, match="both have the mask"):
        eis.measure("slides", save_masks="masks")


def geojson(path, labels):
    from skimage.measure import find_contours

    def shape(ring):
        return {"type": "Polygon", "coordinates": [ring.tolist()]}

    rings = [find_contours(np.pad(labels == k, 1), 0.5)[0][:, ::-1] - 0.5 for k in range(1, labels.max() + 1)]
    box = np.array([[1, 1], [200, 1], [200, 150], [1, 150]])
    cells = [
        {"geometry": shape(box), "nucleusGeometry": shape(ring), "properties": {"objectType": "cell"}} for ring in rings
    ]
    path.write_text(
        json.dumps({"features": [{"geometry": shape(box), "properties": {"objectType": "annotation"}}, *cells]})
    )


MASKS = {
    "a_cp_masks.png": lambda path, labels: Image.fromarray(labels.astype(np.uint16)).save(path),
    "masks/A.tif": lambda path, labels: tifffile.imwrite(path, (labels * 100_000).astype(np.int32)),
    "masks/a-labels.png": lambda path, labels: Image.fromarray(labels.astype(np.uint8)).convert("P").save(path),
    "masks/a.png": lambda path, labels: Image.fromarray(labels > 0).save(path),
    "masks/a_mask.png": lambda path, labels: Image.fromarray((labels[..., None] * [7, 0, 3]).astype(np.uint8)).save(
        path
    ),
    "masks/a.geojson": geojson,
}


@pytest.mark.parametrize("name", MASKS)
def test_other_programs_outlines(field, tmp_path, name):
    pixels, labels = field()
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (mask := tmp_path / name).parent.mkdir(exist_ok=True)
    MASKS[name](mask, labels)
    found = eis.measure(tmp_path, masks=mask.parent)
    assert sorted(found["area"]) == sorted(np.bincount(labels.ravel())[1:-1])


def test_a_missing_or_wrong_mask_is_named(slides):
    eis.measure("slides", save_masks="masks")
    Path("masks/s1.png").unlink()
    Image.new("L", (10, 20)).save("masks/s2.png")
    with pytest.warns(eis.Caution) as said:
        assert eis.measure("slides", masks="masks")["image"].nunique() == 14
    assert "s1.png: it has no mask" in str(said[0].message)
    assert "10 × 20 pixels, and the image 130 × 100" in str(said[1].message)


def test_central_keeps_one_nucleus_of_each_crop(field, tmp_path):
    pixels, labels = field()
    y, x = np.argwhere(labels == 6).mean(axis=0).round().astype(int)
    Image.fromarray(pixels[y - 60 : y + 60, x - 55 : x + 55]).save(tmp_path / "crop.png")
    found = eis.measure(tmp_path, central=True)
    assert found[["x", "y", "area"]].to_numpy().tolist() == [pytest.approx([55, 60, (labels == 6).sum()], rel=0.1)]


def test_rows_are_written_in_chunks(slides, run, monkeypatch):
    monkeypatch.setattr(measuring, "_CHUNK", 50)
    Path("labels.csv").write_text("file,age,ward\n" + "".join(f"s{k},{k},east\n" for k in range(6, 10)))
    run("measure slides --labels labels.csv --out nuclei.parquet")
    with pytest.warns(eis.Caution, match="no labels"):
        whole = eis.measure("slides", labels="labels.csv")
    pd.testing.assert_frame_equal(eis.read_table("nuclei.parquet").reset_index(drop=True), whole, check_dtype=False)


@pytest.mark.parametrize("options", [{"save_masks": "masks"}, {"masks": "given"}])
def test_many_images_give_the_same_rows_and_faults_from_processes(slides, monkeypatch, options):
    for k in range(3, 16):
        Path(f"slides/s{k}.png").unlink()
    expected = eis.measure("slides", save_masks="given")
    Path("slides/s1.png").write_text("not an image")
    monkeypatch.setattr("emulator.imaging.fields._MANY", 2)
    monkeypatch.setattr("emulator.imaging.fields._BATCH", 2)
    with pytest.warns(eis.Caution, match="Left out s1.png"):
        found = eis.measure("slides", **options)
    pd.testing.assert_frame_equal(found, expected.query("image != 's1.png'").reset_index(drop=True), rtol=1e-4)


def test_nuclei_are_not_pooled_by_their_own_labels(slides):
    table = eis.measure("slides", labels="labels.csv")
    table["diagnosis"] = np.where(table["nucleus"] % 2, "benign", "malignant")
    options = {"label": "diagnosis", "group": "patient", "classifiers": "logistic"}
    found = eis.classify(table, **options)
    assert found.votes.empty
    assert set(found.scores["level"]) == {"row"}
    assert any(note.startswith("No votes") for note in found.notes)
    assert len(eis.classify(table.assign(nodule=table["nucleus"] % 2), **options, unit="nodule").votes)


def test_a_classifier_refuses_lengths_in_another_unit(slides):
    table = eis.measure("slides", labels=pd.read_csv("labels.csv"), um_per_pixel=0.25)
    trained, pixels = eis.classify(table, label="diagnosis", classifiers="qda", folds=3), eis.measure("slides/s0.png")
    with pytest.raises(eis.InputError, match="in px, and those of training in um"):
        eis.apply(trained, pixels)
    with pytest.raises(eis.InputError, match="both um, px"):
        eis.roc(
            pd.concat([table, pixels.assign(diagnosis="benign", patient="new")], ignore_index=True), label="diagnosis"
        )
    assert len(eis.apply(trained, table.drop(columns="patient")).votes["image"].unique()) == 16


def test_labels_are_filled_down_in_their_own_order_and_are_no_features(slides):
    labels = pd.read_csv("labels.csv").assign(
        Area=lambda t: 0.5 * (t.diagnosis == "benign"), Bethesda=lambda t: t.diagnosis.str[0]
    )
    table = eis.measure("slides", labels=labels.assign(patient=labels["patient"].where(labels.index % 2 == 0)))
    assert table["patient"].equals("P" + (table["image"].str[1:-4].astype(int) // 2).astype(str))
    assert eis.classify(table, label="diagnosis", classifiers="qda", folds=3).samples.features == FEATURES


def test_folders_give_classes_and_patients(slides):
    for k in range(16):
        (folder := Path("ill" if k // 2 % 2 else "well", "abcdefgh"[k // 2])).mkdir(parents=True, exist_ok=True)
        Path(f"slides/s{k}.png").rename(folder / f"s{k}.png")
    samples = eis.roc(eis.measure(["ill", "well"]), label="top_folder", positive="ill").samples
    assert samples.groups.max() + 1 == 8


def test_another_batch_keeps_the_first_ones_masks(slides):
    for k in range(2):
        Path(f"{k}/img").mkdir(parents=True)
        Path(f"slides/s{k}.png").rename(f"{k}/img/s{k}.png")
        eis.measure(f"{k}/img", save_masks="masks")
    assert sorted(path.name for path in Path("masks").glob("*.png")) == ["s0.png", "s1.png"]


def test_doubtful_images_and_masks_are_read_rightly_or_named(field, tmp_path):
    (pixels, labels), masks = field(), tmp_path / "masks"
    masks.mkdir()
    Image.fromarray(255 - pixels).save(tmp_path / "glowing.png")
    with pytest.raises(eis.InputError, match="bright-field"):
        eis.measure(tmp_path / "glowing.png")
    hot, exif = wide(pixels, 4095), Image.Exif()
    hot[0, 0], exif[274] = 65535, 3
    tifffile.imwrite(tmp_path / "a.tif", hot)
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    Image.fromarray(labels == 0).save(masks / "a.png")
    assert read_picture(tmp_path / "a.tif")[1:] == pytest.approx(pixels[1:] / 255, abs=1e-3)
    assert eis.measure(tmp_path / "a.tif", masks=masks)["area"].sum() == ((labels > 0) & (labels < labels.max())).sum()
    with pytest.raises(eis.InputError, match="EXIF"):
        eis.measure(tmp_path / "a.jpg", masks=masks)
