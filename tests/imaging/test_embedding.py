"""These download facebook/dinov2-small, of 88 MB."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

import emulator as eis

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")


def test_the_real_network_sees_size_and_joins_the_morphometry(slides, run):
    run("measure slides --labels labels.csv --embed --out nuclei.csv")
    table = pd.read_csv("nuclei.csv")
    embedded = table.filter(like="embed_dinov2_small_").columns
    assert len(embedded) == 384
    assert len(eis.classify(table, label="diagnosis", classifiers="logistic").samples.features) == 23 + 384
    assert eis.classify(table, label="diagnosis", features=embedded, classifiers="logistic").scores["auc"][0] > 0.85


def test_a_tile_is_the_mean_of_the_middle_layer(tmp_path):
    pixels = np.random.default_rng(0).integers(100, 200, (224, 224, 3)).astype(np.uint8)
    pixels[::8] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    x = torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)[None]
    with torch.no_grad():
        expected = model(x, output_hidden_states=True).hidden_states[6][0, 1:].mean(dim=0)
    np.testing.assert_allclose(
        eis.measure(tmp_path, embed=True, tiles=True).filter(like="embed_").iloc[0], expected, atol=1e-4
    )


@pytest.fixture
def tiny(tmp_path):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 16, 16], depths=[1] * 4, layer_type="basic"
    )
    (model := transformers.ResNetModel(config)).save_pretrained(tmp_path / "tiny")
    return model


def test_images_with_no_nuclei_give_tiles_which_vote(tiny, run):
    rng = np.random.default_rng(0)
    for ill, k in np.ndindex(2, 4):
        stripes = ndimage.gaussian_filter(rng.normal(size=(448, 700)), (1 + 2 * ill, 60))
        pixels = (np.array([220, 150, 190]) + (12 * stripes / stripes.std())[..., None]).clip(0, 255)
        pixels[:, 462:] = 250  # a third of the tiles are clear glass
        Path(f"in/{ill}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(f"in/{ill}/{'abcd'[k]}.jpg")
    assert "Tiles: 32." in run("measure in --network tiny --tiles --out tiles.csv")
    scores = eis.classify("tiles.csv", label="folder", classifiers="logistic").scores
    assert scores.query("rule == 'top'")["auc"].item() == 1
    pixels[:, :462] = 220, 150, 190  # colloid
    Image.fromarray(pixels.astype(np.uint8)).save("plain.png")
    assert "their rows are tiles" in run("measure plain.png --network tiny --out one.csv")
    assert pd.read_csv("one.csv")["tile"].tolist() == [1, 2, 3, 4]


def test_pickled_weights_and_a_models_own_code_are_refused(tiny, slides):
    Path("tiny/model.safetensors").unlink()
    torch.save(tiny.state_dict(), "tiny/pytorch_model.bin")
    with pytest.raises(eis.InputError, match="safetensors"):
        eis.measure("slides", embed="tiny")
    Path("tiny/config.json").write_text('{"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}')
    Path("tiny/mine.py").write_text("open('ran', 'w')")
    with pytest.raises(eis.InputError, match="no code of its own"):
        eis.measure("slides", embed="tiny")
    assert not Path("ran").exists()
