"""Standard test functions for emulators, each with the bounds of its inputs."""

import numpy as np
from numpy import cos, log, pi, sin, sqrt


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    return 2 * pi * tu * (hu - hl) / (log(r / rw) * (1 + 2 * length * tu / (log(r / rw) * rw**2 * kw) + tu / tl))


def circuit(b1, b2, rf, c1, c2, beta):
    gain = beta * (c2 + 9)
    return ((12 * b2 / (b1 + b2) + 0.74) * gain + 11.35 * rf + 0.74 * rf * gain / c1) / (gain + rf)


def piston(mass, area, v0, k, p0, ambient, t0):
    a = p0 * area + 19.62 * mass - k * v0 / area
    v = area / (2 * k) * (sqrt(a**2 + 4 * k * p0 * v0 * ambient / t0) - a)
    return 2 * pi * sqrt(mass / (k + area**2 * p0 * v0 * ambient / (t0 * v**2)))


def wing(area, fuel, aspect, sweep, q, taper, thickness, load, gross, paint):
    c = cos(np.radians(sweep))
    shape = (aspect / c**2) ** 0.6 * taper**0.04 * (100 * thickness / c) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * shape * q**0.006 * (load * gross) ** 0.49 + area * paint


def friedman(a, b, c, d, e):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def ishigami(a, b, c):
    return sin(a) + 7 * sin(b) ** 2 + 0.1 * c**4 * sin(a)


def branin(a, b):
    return (b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10


def sobol_g(*x):
    return np.prod([(abs(4 * u - 2) + a) / (1 + a) for u, a in zip(x, (0, 1, 4.5, 9, 99), strict=True)], axis=0)


def robot_arm(*x):
    return abs(np.sum(x[4:] * np.exp(1j * np.cumsum(x[:4], axis=0)), axis=0))


BOUNDS = {
    borehole: [
        (0.05, 0.15),
        (100, 5e4),
        (63070, 115600),
        (990, 1110),
        (63.1, 116),
        (700, 820),
        (1120, 1680),
        (9855, 12045),
    ],
    circuit: [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)],
    piston: [(30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 1.1e5), (290, 296), (340, 360)],
    wing: [
        (150, 200),
        (220, 300),
        (6, 10),
        (-10, 10),
        (16, 45),
        (0.5, 1),
        (0.08, 0.18),
        (2.5, 6),
        (1700, 2500),
        (0.025, 0.08),
    ],
    friedman: [(0, 1)] * 5,
    ishigami: [(-pi, pi)] * 3,
    branin: [(-5, 10), (0, 15)],
    sobol_g: [(0, 1)] * 5,
    robot_arm: [(0, 2 * pi)] * 4 + [(0, 1)] * 4,
}


def _exact_indices():
    """First-order indices, then total ones."""
    main, joint = np.array([(1 + 0.1 * pi**4 / 5) ** 2 / 2, 49 / 8, 0]), 0.01 * pi**8 * 8 / 225
    g = 1 / 3 / (1 + np.array([0, 1, 4.5, 9, 99])) ** 2
    return {
        ishigami: np.r_[main, main + np.array([joint, 0, joint])] / (main.sum() + joint),
        sobol_g: np.r_[g, g * np.prod(1 + g) / (1 + g)] / (np.prod(1 + g) - 1),
    }


EXACT_INDICES = _exact_indices()
