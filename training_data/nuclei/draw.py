"""Made-up micrographs with known nuclei: sections in H&E, and smears in Papanicolaou's stain.

A scene is optical densities, which add by Beer and Lambert's law. Every trait is drawn from a range wider than real
slides show, so that a network learns what all nuclei share.
"""

import numpy as np
from scipy import fft, ndimage
from scipy.special import expit

SIZE = 256
_Y, _X = np.mgrid[:SIZE, :SIZE].astype(np.float32)
_FY, _FX = fft.fftfreq(SIZE).astype(np.float32)[:, None], fft.rfftfreq(SIZE).astype(np.float32)
_PAP = [(0.05, 0.45, 1.2), (0.12, 0.65, 0.55), (1.2, 0.45, 0.35), (0.7, 0.5, 0.25), (0.3, 0.6, 0.7), (0.6, 0.55, 0.55)]


class Scene:
    def __init__(self, rng):
        self.rng, self.uniform = rng, rng.uniform
        self.labels = np.zeros((SIZE, SIZE), np.int16)
        self.nearness = np.full((SIZE, SIZE), 9, np.float32)  # the least distance to a nucleus's centre, in its radii
        self.chromatin = np.zeros((SIZE, SIZE), np.float32)
        self.grain = [self.noise(width) for width in (0.8, 1.4, 2.4, 5)]
        self.haematoxylin = self.tint((0.72, 0.95, 0.48), 0.14)

    def tint(self, colour, spread):
        colour = np.multiply(colour, self.rng.lognormal(0, spread, 3))
        return (colour / colour.max()).astype(np.float32)

    def between(self, low, high):
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def noise(self, width, length=None, angle=0.0):
        """Return a smooth random field of unit variance."""
        along, across = _FX * np.cos(angle) + _FY * np.sin(angle), _FY * np.cos(angle) - _FX * np.sin(angle)
        gain = np.exp(-20 * ((along * (length or width)) ** 2 + (across * width) ** 2)).astype(np.float32)
        field = fft.irfft2(fft.rfft2(self.rng.standard_normal((SIZE, SIZE), np.float32)) * gain)
        return (field - field.mean()) / (field.std() + 1e-9)

    def warped(self, field, amount):
        moved = [axis + amount * self.noise(self.uniform(14, 30)) for axis in (_Y, _X)]
        return ndimage.map_coordinates(field, moved, order=1, mode="grid-wrap")

    def texture(self, most):
        weights = self.uniform(0, most, 4) * self.uniform(0.3, 1) * [0.6, 0.9, 1.1, 1.1]
        shift = self.rng.integers(SIZE, size=2)
        return np.exp(np.roll(np.tensordot(weights, self.grain, 1), shift, (0, 1))).astype(np.float32)

    def blob(self, y, x, radius, stretch=1.0, angle=0.0, rough=0.05):
        """Return a window, and in it the distance from the centre as a share of the outline's."""
        reach = 1.7 * radius * stretch**0.5 + 2
        window = tuple(slice(max(0, int(at - reach)), max(0, int(at + reach) + 1)) for at in (y, x))
        z = (_X[window] - x + 1j * (_Y[window] - y)) * np.complex64(np.exp(-1j * angle) / radius)
        z = z.real / stretch**0.5 + 1j * (z.imag * stretch**0.5 + self.rng.normal(0, rough) * z.real**2 / stretch)
        turn = np.angle(z)
        waves = sum(self.rng.normal(0, 2 * rough / k) * np.cos(k * turn + self.uniform(0, 7)) for k in range(2, 8))
        return window, np.abs(z) / np.exp(waves)

    def kind(self, diameter, spindle=False):
        """Return the traits that one population of nuclei shares."""
        return {
            "radius": diameter / 2 * self.rng.lognormal(0, 0.2) * (0.8 if spindle else 1),
            "stretch": self.uniform(2, 4) if spindle else self.between(1.1, 2),
            "level": self.between(0.75, 1.6),
            "hollow": self.uniform(0.2, 0.8) * (self.rng.random() < 0.45),
            "clumps": self.uniform(0.04, 0.26),
            "rough": self.between(0.02, 0.09),
            "spread": self.uniform(0.1, 0.3),
        }

    def nucleus(self, y, x, kind, angle, overlap):
        """Add one, unless more than `overlap` of it would lie on others. It then abuts them, or lies on top."""
        rng = self.rng
        radius = np.clip(kind["radius"] * rng.lognormal(0, kind["spread"]), 4.2, 42)
        window, rho = self.blob(y, x, radius, kind["stretch"] ** self.uniform(0.3, 1.4), angle, kind["rough"])
        inside = rho < 1
        if inside.sum() < 8 or (self.labels[window][inside] > 0).mean() > overlap:
            return None
        grain = np.roll(self.grain[rng.integers(3)], rng.integers(SIZE), 1)[window]
        depth = (1 - rho) * radius
        hollow = np.clip(kind["hollow"] * rng.lognormal(0, 0.3), 0, 0.92)
        rim = np.exp(-np.square((depth - 1.6) / self.uniform(0.9, 2.2))) * expit(1.5 + 1.3 * self.grain[2][window])
        body = (1 - hollow + (hollow + 0.1) * rim) * np.exp(kind["clumps"] * (1 + hollow) * grain)
        if rng.random() < 0.5:  # a sphere, cut off centre or whole
            body *= 1.1 - self.uniform(0, 0.5) * rho.clip(0, 1) ** 2
        for _ in range(rng.poisson(0.3 + 2 * hollow)):
            dy, dx = rng.normal(0, radius / 3.5, 2)
            squares = (_Y[window] - y - dy) ** 2 + (_X[window] - x - dx) ** 2
            body += self.uniform(0.3, 1) * np.exp(-np.square(squares / self.uniform(1.3, 2 + radius / 5) ** 2))
        soft = self.between(0.35, 1.3) * np.exp(0.45 * self.grain[3][window])
        body *= kind["level"] * rng.lognormal(0, 0.18) * expit(depth / soft - 0.2)
        if rng.random() < 0.55:
            lead = (self.nearness[window] - rho) * radius
            seam = 1 - self.uniform(0, 0.6) * np.exp(-np.square(lead / 2.5))
            own = expit(lead)
            self.chromatin[window] = (own * body + (1 - own) * self.chromatin[window]) * seam
        else:
            both = body, self.chromatin[window]
            self.chromatin[window] = np.maximum(*both) + self.uniform(0.2, 0.9) * np.minimum(*both)
        self.labels[window][inside & (rho < self.nearness[window])] = self.labels.max() + 1
        self.nearness[window] = np.minimum(self.nearness[window], rho)
        return radius

    def spots(self, count, radius, soft=0.6, near=None):
        """Return a field of discs that are no nuclei: red cells, pigment, or nuclei outside the section."""
        field = np.zeros((SIZE, SIZE), np.float32)
        for _ in range(count):
            at = self.uniform(0, SIZE, 2) if near is None else self.rng.normal(near, 3 * radius)
            size = radius * self.rng.lognormal(0, 0.25)
            window, rho = self.blob(*at, size, self.between(1, 2.5), self.uniform(0, 7), 0.1)
            field[window] = np.maximum(field[window], self.uniform(0.5, 1) * expit((1 - rho) * size / soft))
        return field

    def stroma(self, angle):
        """Return the eosin, the haematoxylin, and the share of each pixel that is tissue."""
        fibres = self.noise(self.between(0.8, 2.5), self.uniform(5, 25), angle)
        fibres = self.warped(
            fibres + 0.7 * self.noise(self.uniform(2, 6), self.uniform(12, 40), angle), self.uniform(2, 9)
        )
        fibrous = expit(3 * (self.noise(30) + self.rng.normal(-0.2, 1.2)))
        holes = self.noise(self.between(2, 8)) + self.uniform(0.1, 0.5) * self.grain[self.rng.integers(1, 3)]
        holes = (1 - fibrous) * holes + fibrous * fibres
        gaps = expit(self.between(1.5, 6) * (holes - self.uniform(-0.5, 2.2)))
        lumen = expit(12 * (self.noise(self.uniform(10, 30)) + 0.08 * self.grain[2] - self.uniform(0.4, 3)))
        solid = (1 - self.uniform(0.6, 1) * gaps) * (1 - lumen)
        shared = self.texture(0.28) * np.exp(self.uniform(0.05, 0.35) * fibres * fibrous + 0.15 * self.noise(12))
        eosin = shared * (1 + self.uniform(-0.3, 0.8) * fibrous) * self.texture(0.1)
        blue = shared * (1 - self.uniform(0, 0.7) * fibrous) * self.texture(0.22)
        return eosin, blue, solid, fibrous, lumen


def section(rng, real=None):
    """Return optical densities and labels. `real` gives the chromatin and labels of real nuclei, to use instead."""
    scene, uniform = Scene(rng), rng.uniform
    angle, diameter = uniform(0, np.pi), np.clip(rng.lognormal(np.log(23), 0.25), 11, 50)
    eosin, blue, solid, fibrous, lumen = scene.stroma(angle)
    if real:
        scene.chromatin, scene.labels = real
        scene.nearness = ndimage.gaussian_filter(np.where(scene.labels > 0, 0.5, 1.6), 1.5)
    else:
        kinds = [scene.kind(diameter), scene.kind(diameter * uniform(0.6, 1.2)), scene.kind(diameter, spindle=True)]
        crowd = expit(uniform(0, 3) * scene.noise(18) + 1) * (1 - lumen) * (1 - uniform(0.3, 0.9) * fibrous)
        turns, overlap = angle + uniform(0.2, 1) * scene.noise(35), scene.between(0.03, 0.35)
        for y, x in rng.integers(SIZE, size=(int(scene.between(0.3, 3.5) * (SIZE / diameter) ** 2), 2)):
            if rng.random() < crowd[y, x] and not scene.labels[y, x]:
                kind = kinds[2 if rng.random() < 0.05 + 0.55 * fibrous[y, x] else int(rng.random() < 0.25)]
                scene.nucleus(y, x, kind, turns[y, x] + rng.normal(0, 0.4), overlap)
    inside = expit(12 * (1 - scene.nearness))
    if rng.random() < 0.3:  # clear cytoplasm
        solid = solid * (1 - uniform(0.4, 1) * expit(5 * (uniform(1.1, 1.6) - scene.nearness + 0.25 * scene.noise(5))))
    if rng.random() < 0.3:  # or denser, around each nucleus
        blue = blue * (1 + uniform(0.2, 0.9) * expit(6 * (uniform(1.3, 1.6) - scene.nearness + 0.2 * scene.noise(5))))
    if rng.random() < 0.35:  # membranes
        walls = np.exp(-np.square(scene.noise(uniform(5, 10)) / uniform(0.1, 0.25)))
        solid = np.maximum(solid, walls * (1 - lumen)) * (1 + uniform(0, 0.5) * walls)
    stain = scene.between(0.8, 2.4)
    blue = uniform(0.04, 0.5) * blue * solid
    clots = expit(scene.between(1.5, 6) * (scene.warped(scene.noise(uniform(2, 5)), 4) - uniform(0.8, 2)))
    blue += uniform(0, 0.35) * clots * solid * scene.texture(0.2)
    eosin = eosin * (1 + uniform(0, 0.6) * clots)
    blue += (
        uniform(0.1, 0.4)
        * scene.spots(rng.poisson(14), diameter / 3.5, uniform(1, 2.5))
        * scene.texture(0.3)
        * (1 - inside)
    )
    blue += uniform(0.3, 0.9) * scene.spots(rng.poisson(uniform(0, 25)), uniform(1.5, 3))
    eosin = scene.between(0.15, 1.1) * eosin * (solid + (0.7 - solid) * inside) * (1 - uniform(0, 0.7) * inside)
    density = stain * (blue * (1 - uniform(0.1, 0.7) * inside) + scene.chromatin)[..., None] * scene.haematoxylin
    density += stain**0.7 * eosin[..., None] * scene.tint((scene.between(0.1, 0.4), 1, uniform(0.3, 0.6)), 0.05)
    if rng.random() < 0.35:
        cells = scene.spots(rng.integers(2, 20), diameter / 2.8, near=uniform(0, SIZE, 2)) * (1 - inside)
        density += cells[..., None] * (uniform(1, 2.3) * scene.tint((0.22, 1, 0.65), 0.2) - 0.7 * density)
    return density, scene.labels


def smear(rng):
    scene, uniform = Scene(rng), rng.uniform
    scene.haematoxylin = scene.tint((0.88, 1, 0.62), 0.16)
    density, small = np.zeros((SIZE, SIZE, 3), np.float32), scene.between(13, 26)
    colours = [scene.tint(_PAP[rng.integers(len(_PAP))], 0.2) for _ in range(3)]
    mottle, folds = scene.texture(0.2), np.exp(-np.square(scene.noise(4, 20, uniform(0, 3)) / 0.3))
    folds *= expit(3 * scene.noise(12) - uniform(0, 3))
    curls = expit(3 * scene.noise(9) - 1) * scene.texture(0.4)
    kinds = [scene.kind(small), scene.kind(uniform(22, 60)), scene.kind(uniform(18, 40))]
    for _ in range(rng.integers(2, 16)):
        kind, colour = kinds[rng.integers(3)], colours[rng.integers(3)]
        kind = kind | {
            "hollow": kind["hollow"] * 0.6,
            "stretch": min(kind["stretch"], 1.6),
            "level": scene.between(0.35, 1.7),
        }
        centre = uniform(-20, SIZE + 20, 2)
        for at in rng.normal(centre, 1.8 * kind["radius"], (1 if rng.random() < 0.75 else rng.integers(2, 9), 2)):
            radius = scene.nucleus(*at, kind, uniform(0, 7), 0.25) or kind["radius"]
            ratio = scene.between(1.2, 3) if rng.random() < 0.45 else uniform(40, 110) / radius + 1
            off = at + rng.normal(0, 0.25 * (ratio - 1) * radius, 2)
            window, rho = scene.blob(*off, ratio * radius, scene.between(1, 2), uniform(0, 7), uniform(0.03, 0.16))
            body = expit((1 - rho) * ratio * radius / scene.between(0.4, 3)) * (
                1 + uniform(-0.5, 0.4) * rho.clip(0, 1) ** 2
            )
            if rng.random() < 0.25:  # a halo
                body *= 1 - uniform(0.3, 0.8) * expit(8 * (uniform(1.15, 1.65) - scene.nearness[window]))
            body *= mottle[window] * (1 + uniform(0, 2) * folds[window]) * scene.between(0.15, 1.3) / ratio**0.3
            density[window] += body[..., None] * colour
            if rng.random() < 0.5:  # an edge that curls over, and bends the light
                edge = np.exp(-np.square(((1 - rho) * ratio * radius - 1) / scene.between(1, 4))) * curls[window]
                density[window] += uniform(0.2, 1.3) * edge[..., None] * (colour + uniform(0, 0.8)) * (ratio > 2.5)
    for centre in uniform(0, SIZE, (rng.poisson(uniform(0, 7)), 2)):  # white cells
        scene.nucleus(*centre, scene.kind(13) | {"rough": 0.25, "level": uniform(1, 2.2), "hollow": 0}, 0, 0.1)
    inside = expit(12 * (1 - scene.nearness))[..., None]
    specks = uniform(0, 0.9) * scene.spots(rng.poisson(uniform(0, 40)), 1.5)
    density = 3 * np.tanh(density / 3) * (1 - uniform(0, 0.4) * inside)
    density += scene.between(0.6, 1.5) * (scene.chromatin + specks)[..., None] * scene.haematoxylin
    density += (uniform(0, 0.2) * scene.texture(0.5))[..., None] * colours[0]
    if rng.random() < 0.25:
        density += scene.spots(rng.integers(2, 25), 9)[..., None] * uniform(0.3, 1) * scene.tint((0.1, 0.6, 1), 0.2)
    return scene.between(0.4, 1.4) * density, scene.labels


def diagram(rng):
    """Flat ellipses on a plain ground, some within cytoplasm: how isolated cells look at a low quality."""
    scene, diameter = Scene(rng), np.clip(rng.lognormal(np.log(28), 0.4), 10, 70)
    colour, body = scene.tint((0.8, 1, 0.5), 0.25), np.zeros((SIZE, SIZE), np.float32)
    kind = scene.kind(diameter) | {"hollow": 0}
    for at in rng.uniform(0, SIZE, (1 + int(rng.uniform(0.05, 0.6) * (SIZE / diameter) ** 2), 2)):
        scene.nucleus(*at, kind, rng.uniform(0, 7), 0.1)
        window, rho = scene.blob(*at, diameter * rng.uniform(0.8, 1.8), scene.between(1, 1.5), rng.uniform(0, 7), 0.04)
        body[window] = np.maximum(body[window], rho < 1)
    body *= rng.uniform(0.1, 0.5) * (rng.random() < 0.5)
    chromatin = (scene.labels > 0) if rng.random() < 0.6 else scene.chromatin
    density = (scene.between(0.6, 2) * chromatin)[..., None] * colour
    return density + (body + rng.uniform(0, 0.3))[..., None] * scene.tint(_PAP[rng.integers(4)], 0.2), scene.labels


def photograph(rng, density):
    """Return what a camera makes of optical densities, from 0 to 1."""
    light = np.exp(-density) + rng.uniform(0, 0.12) * rng.lognormal(0, 0.25, 3)
    light = ndimage.gaussian_filter(light, (*[rng.uniform(0.6, 1.6)] * 2, 0)) / light.max().clip(1)
    if rng.random() < 0.5:  # JPEG keeps less detail in colour
        grey = light.mean(axis=2, keepdims=True)
        light = grey + ndimage.gaussian_filter(light - grey, (*[rng.uniform(0.8, 2.2)] * 2, 0))
    if rng.random() < 0.3:  # sharpening
        light += rng.uniform(0, 1) * (light - ndimage.gaussian_filter(light, (2, 2, 0)))
    if rng.random() < 0.2:  # a contrast that clips both ends
        light = (light - rng.uniform(0, 0.1)) * rng.uniform(1, 1.3)
    return light.clip(0, 1)
