"""Cole's equation, Z = R∞ + (R₀ − R∞) / (1 + (jf/fc)^α), fitted to many spectra at once.

The fit minimises Σ |Z_model / Z − 1|². Given fc and α, the resistances follow by linear least squares, so only those
two are searched: on a coarse grid, and then by Levenberg–Marquardt (variable projection, in Kaufman's form).
"""

from typing import NamedTuple

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray, IntArray

PARAMETERS = ("R0", "Rinf", "fc", "alpha")
COLUMNS = (*(name + end for name in PARAMETERS for end in ("", "_sd")), "cole_misfit")
BEYOND = 3 * np.log(10)  # how far outside the band a centre is looked for
_LEAST_ALPHA, _MOST_STEPS = 0.05, 60


def cole(frequency_hz: FloatArray, r0: float, rinf: float, fc: float, alpha: float) -> ComplexArray:
    return np.asarray(rinf + (r0 - rinf) / (1 + (1j * frequency_hz / fc) ** alpha))


class _Points(NamedTuple):
    """Spectra × points. `weight` is 1 / Z, and `both` is 1 where the imaginary part was measured, and else 0."""

    log_f: FloatArray
    weight: ComplexArray
    both: FloatArray

    def take(self, rows: IntArray) -> _Points:
        return _Points(self.log_f[rows], self.weight[rows], self.both[rows])

    def stacked(self, values: ComplexArray) -> FloatArray:
        """Return values / Z as real numbers: first along Z, and then across it."""
        relative = values * self.weight
        return np.concatenate([relative.real, relative.imag * self.both], axis=-1)


class _State(NamedTuple):
    cost: FloatArray
    rinf: FloatArray
    fall: FloatArray  # R₀ − R∞
    residuals: FloatArray
    jacobian: FloatArray  # spectra × (R∞, fall, log fc, α) × residuals


def fit_cole(frequency_hz: FloatArray, z: ComplexArray) -> FloatArray:
    """Return `COLUMNS` for spectra × points. An imaginary part may be NaN, and no value may be 0."""
    both = np.isfinite(z.imag)
    points = _Points(np.log(frequency_hz), np.reciprocal(np.where(both, z, z.real)), 1.0 * both)
    low, high = points.log_f[:, 0], points.log_f[:, -1]
    starts = [(low + place * (high - low), 0.75 + 0 * low) for place in np.linspace(-0.1, 1.1, 9)]
    costs = [_state(points, *start, slopes=False).cost for start in starts]
    shape = np.array(starts)[np.argmin(costs, axis=0), :, np.arange(len(z))]  # log fc and α
    bounds = np.array([[low - BEYOND, _LEAST_ALPHA + 0 * low], [high + BEYOND, 1 + 0 * low]]).transpose(0, 2, 1)
    state, damping, moving = _state(points, *shape.T), np.full(len(z), 1e-3), np.arange(len(z))
    for _ in range(_MOST_STEPS):
        now = _State(*(each[moving] for each in state))
        trial_shape = _stepped(now, shape[moving], bounds[:, moving], damping[moving])
        trial = _state(points.take(moving), *trial_shape.T)
        better = trial.cost < now.cost
        settled = np.abs(now.cost - trial.cost) <= 1e-7 * now.cost + 1e-24
        shape[moving[better]] = trial_shape[better]
        for whole, part in zip(state, trial, strict=True):
            whole[moving[better]] = part[better]
        damping[moving] *= np.where(better, 0.2, 8)
        if not len(moving := moving[~settled]):
            break
    sds = _standard_errors(state, np.hstack([np.ones_like(both), both]))
    values = np.c_[state.rinf + state.fall, state.rinf, np.exp(shape[:, 0]), shape[:, 1]]
    sds[:, 2] *= values[:, 2]
    return np.column_stack([np.stack([values, sds], axis=2).reshape(len(z), -1), np.sqrt(state.cost / z.shape[1])])


def _state(points: _Points, log_fc: FloatArray, alpha: FloatArray, slopes: bool = True) -> _State:
    """Solve for the resistances, neither of them negative."""
    octaves = points.log_f - log_fc[:, None]
    power = np.exp(alpha[:, None] * octaves) * np.exp(0.5j * np.pi * alpha)[:, None]
    arc = 1 / (1 + power)
    a, b, count = points.stacked(np.ones(1, complex)), points.stacked(arc), octaves.shape[1]
    aa, ab, bb = np.vecdot(a, a), np.vecdot(a, b), np.vecdot(b, b)
    a1, b1 = a[:, :count].sum(axis=1), b[:, :count].sum(axis=1)  # the target is 1 along Z, and 0 across it
    fall = ((aa * b1 - ab * a1) / np.maximum(aa * bb - ab**2, 1e-14 * aa * bb)).clip(0)
    rinf = (a1 - ab * fall) / aa
    fall, rinf = np.where(rinf < 0, b1 / bb, fall), rinf.clip(0)
    residuals = rinf[:, None] * a + fall[:, None] * b
    residuals[:, :count] -= 1
    jacobian = a
    if slopes:
        by_log_power = -fall[:, None] * power * arc**2
        by_shape = by_log_power * -alpha[:, None], by_log_power * (octaves + 0.5j * np.pi)
        jacobian = np.stack([a, b, *map(points.stacked, by_shape)], axis=1)
    return _State(np.vecdot(residuals, residuals), rinf, fall, residuals, jacobian)


def _stepped(state: _State, shape: FloatArray, bounds: FloatArray, damping: FloatArray) -> FloatArray:
    """Take a damped Gauss–Newton step in all four parameters, but for any that a bound holds, and keep the last two."""
    gradient = np.matvec(state.jacobian, state.residuals)
    held = np.where(gradient[:, 2:] > 0, shape <= bounds[0], shape >= bounds[1])
    free = ~np.c_[state.rinf == 0, np.zeros(len(shape), bool), held]
    curvature, sizes = _unit_curvature(state.jacobian * free[:, :, None])
    curvature[:, [2, 3], [2, 3]] += damping[:, None] * _reduced_diagonal(curvature)
    step = -np.linalg.solve(curvature, (free * gradient / sizes)[:, :, None])[:, 2:, 0] / sizes[:, 2:]
    step /= np.maximum(1, np.abs(step / [2, 0.3]).max(axis=1, keepdims=True))
    return np.asarray((shape + step).clip(*bounds))


def _unit_curvature(jacobian: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return J Jᵀ with each parameter scaled so that its diagonal is 1, and the scales."""
    curvature = jacobian @ jacobian.mT
    sizes = np.sqrt(np.diagonal(curvature, axis1=1, axis2=2)) + 1e-100
    return curvature / sizes[:, :, None] / sizes[:, None] + 1e-13 * np.eye(4), sizes


def _reduced_diagonal(curvature: FloatArray) -> FloatArray:
    """Return the curvature in log fc and in α that is left once the resistances have followed."""
    followed = curvature[:, 2:, :2] @ np.linalg.solve(curvature[:, :2, :2], curvature[:, :2, 2:])
    return np.diagonal(curvature[:, 2:, 2:] - followed, axis1=1, axis2=2).clip(1e-13)


def _standard_errors(state: _State, measured: FloatArray) -> FloatArray:
    """Return those of R₀, R∞, log fc and α, by the sandwich formula.

    Instruments differ in how their error divides between size and phase, and some have more at one end of the band. So
    this is the larger of two estimates: with one variance for sizes and one for phases, and with each point's own.
    """
    curvature, sizes = _unit_curvature(state.jacobian)
    influence = np.linalg.solve(curvature, state.jacobian / sizes[:, :, None]) / sizes[:, :, None]
    freedom = measured * (1 - (influence * state.jacobian).sum(axis=1)).clip(1e-3)
    influence[:, :2] = np.stack([influence[:, 0] + influence[:, 1], influence[:, 0]], axis=1)
    squares, halves = np.square(state.residuals), (len(sizes), 2, -1)
    pooled = squares.reshape(halves).sum(axis=2) / np.maximum(freedom.reshape(halves).sum(axis=2), 1e-3)
    variances = np.repeat(pooled, squares.shape[1] // 2, axis=1), squares / np.maximum(freedom, 1e-3)
    return np.asarray(np.sqrt(np.max([np.matvec(np.square(influence), each) for each in variances], axis=0)))
