"""Train the network that finds nuclei, and write `network.npz`. It needs the extras `images` and `embed`.

python training_data/nuclei/train.py DSB_FOLDER [STEPS]

DSB_FOLDER has `images/` and `masks/`: the stained fields of the 2018 Data Science Bowl. Every third is held out.
`emulator/imaging/network.py` runs the same layers in NumPy.
"""

import sys
from pathlib import Path

import draw
import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import nn
from torch.nn import functional

WIDTHS = (24, 48, 64, 96)  # at a half, a quarter, an eighth and a sixteenth of the resolution
SCENES, PATCH, BATCH = 3000, 128, 16
SHARES = {"section": 0.5, "smear": 0.26, "real": 0.1, "real in a section": 0.09, "diagram": 0.05}


def layer(before, after, size=3, stride=1):
    convolution = nn.Conv2d(before, after, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class Network(nn.Module):
    """A U-Net. Its two outputs are the log-odds of a nucleus, and of the depth within one."""

    def __init__(self):
        super().__init__()
        pairs = list(zip((3, *WIDTHS), WIDTHS, strict=False))
        self.down = nn.ModuleList(nn.Sequential(layer(a, b, 4 if a == 3 else 3, 2), layer(b, b)) for a, b in pairs)
        self.narrow = nn.ModuleList(layer(b, a, 1) for a, b in pairs[1:])
        self.up = nn.ModuleList(layer(a, a) for a, _ in pairs[1:])
        self.last = nn.Conv2d(WIDTHS[0], 2, 1)

    def forward(self, light):
        x, skips = -torch.log(light + 0.04) - 0.7, []
        for block in self.down:
            skips.append(x := block(x))
        for skip, narrow, up in reversed(list(zip(skips, self.narrow, self.up, strict=False))):
            x = up(skip + functional.interpolate(narrow(x), scale_factor=2))
        return functional.interpolate(self.last(x).float().contiguous(), scale_factor=2, mode="bilinear")

    def arrays(self):
        """Return each convolution as rows × columns × inputs × outputs, with its normalisation folded in."""
        found = {}
        for name, part in self.eval().named_modules():
            if isinstance(part, nn.Sequential) and isinstance(part[0], nn.Conv2d):
                found[name] = nn.utils.fuse_conv_bn_eval(part[0], part[1])
        found["last"] = self.last
        weights = {name: each.weight.permute(2, 3, 1, 0) for name, each in found.items()}
        weights |= {f"{name}.bias": each.bias for name, each in found.items()}
        return {name: each.detach().numpy().astype(np.float16) for name, each in weights.items()}


def depths(labels):
    """Return each pixel's distance from its nucleus's outline, as a share of the greatest."""
    depth = np.zeros(labels.shape, np.float32)
    for k, window in enumerate(ndimage.find_objects(labels), 1):
        if window:
            window = tuple(slice(max(0, each.start - 1), each.stop + 1) for each in window)
            inside = labels[window] == k
            distance = ndimage.distance_transform_edt(inside)
            depth[window][inside] = distance[inside] / distance.max()
    return depth


def real_field(rng, fields):
    image, labels = fields[rng.integers(len(fields))]
    size = [round(each * rng.uniform(0.65, 1.25)) for each in image.size]
    light, labels = np.asarray(image.resize(size)) / 255, np.asarray(labels.resize(size, Image.Resampling.NEAREST))
    y, x = (rng.integers(1 + max(0, each - draw.SIZE)) for each in labels.shape)
    light, labels = (
        np.pad(each, [(0, draw.SIZE)] * 2 + [(0, 0)] * (each.ndim - 2), "symmetric")[
            y : y + draw.SIZE, x : x + draw.SIZE
        ]
        for each in (light, labels)
    )
    return light, split(labels)


def split(labels):
    """Give a nucleus and its reflection a number each."""
    from skimage.measure import label

    return label(labels).astype(np.int16)


def scene(seed, fields):
    """Return red, green, blue and depth, as bytes."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(list(SHARES), p=list(SHARES.values()))
    if kind.startswith("real"):
        light, labels = real_field(rng, fields)
    if kind == "real in a section":
        density = -np.log(light[..., :2].mean(axis=2) + 0.02)
        density = (density - np.median(density[labels == 0])).clip(0)
        chromatin = (density / np.quantile(density[labels > 0], 0.7) if labels.any() else 0 * density).astype(
            np.float32
        )
        light = draw.photograph(rng, draw.section(rng, (chromatin, labels))[0])
    elif kind != "real":
        density, labels = getattr(draw, kind)(rng)
        light = draw.photograph(rng, density)
    return np.dstack([light * 255, np.ceil(depths(labels) * 255)]).round().astype(np.uint8)


def batch(rng, scenes):
    """Return patches as other cameras would see them, and their depths."""
    patches = []
    for k, y, x in rng.integers([len(scenes), *[draw.SIZE - PATCH + 1] * 2], size=(BATCH, 3)):
        patch = np.rot90(scenes[k][y : y + PATCH, x : x + PATCH], rng.integers(4))
        patches.append(patch[:: rng.choice([-1, 1])])
    patches = torch.from_numpy(np.array(patches)).permute(0, 3, 1, 2) / 255

    def each(low, high, channels=1):
        return torch.empty(BATCH, channels, 1, 1).uniform_(low, high)

    light = patches[:, :3]
    grey = light.mean(dim=1, keepdim=True)
    light = (grey + (light - grey) * each(0.55, 1.25) * (each(0, 1) > 0.06)).clip(1e-3, 1)
    coloured = light.std(dim=1).amax(dim=(1, 2))[:, None, None, None] > 1e-4
    light = light ** (each(-0.55, 0.3) + coloured * each(-0.12, 0.12, 3)).exp() * each(0.85, 1.03)
    light += torch.randn(BATCH, 1, PATCH, PATCH) * 0.025 * each(0, 1) ** 2
    return light.clip(0, 1).contiguous(memory_format=torch.channels_last), patches[:, 3]


def train(scenes, steps):
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        light, depth = batch(rng, scenes)
        with torch.autocast("cpu", torch.bfloat16):
            found = network(light)
        truths = (depth > 0).float(), depth
        loss = sum(
            weight * functional.binary_cross_entropy_with_logits(found[:, k], truth)
            for k, (weight, truth) in enumerate(zip((1, 4), truths, strict=True))
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 250 == 0:
            print(step, f"{loss.item():.3f}", flush=True)
    return network


def read_fields(folder):
    paths = [path for k, path in enumerate(sorted(Path(folder, "images").glob("*.png"))) if k % 3]
    return [
        (Image.open(path).convert("RGB"), Image.open(Path(folder, "masks", path.name)).convert("I")) for path in paths
    ]


if __name__ == "__main__":
    fields = read_fields(sys.argv[1])
    trained = train([scene(seed, fields) for seed in range(SCENES)], int(sys.argv[2]) if sys.argv[2:] else 12_000)
    np.savez_compressed(Path(__file__).with_name("network.npz"), **trained.arrays())
