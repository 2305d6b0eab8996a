"""What sums up a whole spectrum, beyond its indices: Cole's parameters and the phase, with the doubts about each."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.core.threads import by_blocks
from emulator.spectra import cole, kramers_kronig

PHASE = ("phase_low", "phase_high", "phase_peak", "f_peak")
FEATURES = (*cole.PARAMETERS, *PHASE)  # as against their errors and misfits
FLIPPED = "Kramers-Kronig: the imaginary part or the phase has the wrong sign"
Notes = NDArray[np.object_]
_FEWEST_NUMBERS = 6  # for Cole's four parameters
_POOR_FIT = 0.05


def cole_parameters(frequency_hz: FloatArray, z: ComplexArray) -> tuple[FloatArray, Notes]:
    """Return `cole.COLUMNS` and a note, for spectra × points. What a spectrum does not determine is NaN."""
    values, numbers = np.full((len(z), len(cole.COLUMNS)), np.nan), z.shape[1] + np.isfinite(z.imag).sum(axis=1)
    sizes = np.hypot(z.real, np.nan_to_num(z.imag))
    enough, physical = numbers >= _FEWEST_NUMBERS, (np.median(z.real, axis=1) > 0) & (sizes > 0).all(axis=1)
    if (usable := enough & physical).any():
        values[usable] = _in_blocks(cole.fit_cole, frequency_hz[usable], z[usable])
    r0, _, rinf, _, fc, _, alpha, _, misfit = values.T.copy()
    band = frequency_hz[:, [0, -1]].T
    ends = np.abs(cole.cole(band, *np.nan_to_num([r0, rinf, fc, alpha], nan=1)))
    flat = usable & ~(ends[0] - ends[1] > np.maximum(0.01, 2 * misfit) * ends[0])
    far_below, far_above = (
        side * np.log(fc / end) > cole.BEYOND - 1e-6 for side, end in zip((-1, 1), band, strict=True)
    )
    values[far_below, :2] = values[far_above, 2:4] = values[flat, :4] = np.nan
    values[flat | far_below | far_above, 4:6] = values[flat, 6:8] = np.nan
    outside = ~flat & ((fc < band[0]) | (fc > band[1]))
    return values, _noted({
        "too few points for a Cole fit": ~enough,
        "no Cole fit, as the real part is not positive": enough & ~physical,
        "no Cole fit, as there is no dispersion clear of the noise": flat,
        "Cole's centre is outside the band, so the fit extrapolates": outside,
        "Cole fit to the real part alone": usable & ~flat & (numbers == z.shape[1]),
        "Cole's equation fits poorly": ~flat & (misfit > _POOR_FIT),
    })  # fmt: skip


def phase_features(frequency_hz: FloatArray, z: ComplexArray) -> FloatArray:
    """Return `PHASE`: in degrees at the first and last points and where it is most negative, and that frequency.

    A parabola in log frequency places the peak between points. If the phase is still falling at an end, it is there.
    """
    phase, rows = np.degrees(np.angle(z)), np.arange(len(z))[:, None]
    if z.shape[1] < 3:
        return np.column_stack([phase[:, 0], phase[:, -1], np.full((len(z), 2), np.nan)])
    lowest = np.nan_to_num(phase, nan=np.inf).argmin(axis=1)[:, None]
    three = lowest.clip(1, z.shape[1] - 2) + np.arange(-1, 2)
    x, y = np.log(frequency_hz[rows, three]), phase[rows, three]
    slopes = np.diff(y) / np.diff(x)
    bend = np.diff(slopes)[:, 0] / (x[:, 2] - x[:, 0])
    inside = (lowest == three[:, [1]])[:, 0] & (bend > 0)
    vertex = (x[:, 0] + x[:, 1]) / 2 - slopes[:, 0] / (2 * np.where(inside, bend, 1))
    height = y[:, 0] + (vertex - x[:, 0]) * (slopes[:, 0] + bend * (vertex - x[:, 1]))
    peak = np.where(inside, height, phase[rows, lowest][:, 0])
    at_hz = np.where(inside, np.exp(np.where(inside, vertex, 0)), frequency_hz[rows, lowest][:, 0])
    return np.column_stack([phase[:, 0], phase[:, -1], peak, np.where(np.isnan(peak), np.nan, at_hz)])


def causality(frequency_hz: FloatArray, z: ComplexArray) -> tuple[FloatArray, Notes]:
    """Return the Kramers–Kronig misfit and a note, for spectra with both parts at enough points."""
    found = np.full((len(z), 5), [np.nan, 0, np.nan, 0, 0])
    if z.shape[1] >= kramers_kronig.FEWEST_POINTS and (whole := np.isfinite(z).all(axis=1)).any():
        found[whole] = _in_blocks(
            lambda *each: np.transpose(kramers_kronig.check(*each)), frequency_hz[whole], z[whole]
        )
    misfit, drifts, artefact_hz, noisy, flipped = found.T
    notes = _noted({"Kramers-Kronig: drift": drifts > 0, "Kramers-Kronig: noisy or not causal": noisy > drifts})
    for row in np.flatnonzero(np.isfinite(artefact_hz)):
        notes[row] = f"Kramers-Kronig: an artefact at {artefact_hz[row]:.6g} Hz"
    notes[flipped > 0] = FLIPPED
    return misfit, notes


def is_feature(name: str, columns: set[str]) -> bool:
    """Tell a descriptor that a probe can measure. `alpha` alone might be anything, so its fellows must be there."""
    return any(name in family and set(family) <= columns for family in (cole.PARAMETERS, PHASE))


def _in_blocks(
    function: Callable[[FloatArray, ComplexArray], FloatArray], frequency_hz: FloatArray, z: ComplexArray
) -> FloatArray:
    rows = np.arange(len(z), dtype=float)
    return by_blocks(lambda k: function(frequency_hz[k.astype(int)], z[k.astype(int)]), rows, 1 + 2**14 // z.shape[1])


def _noted(conditions: dict[str, NDArray[np.bool_]]) -> Notes:
    cases, places = np.unique(sum(2**k * each for k, each in enumerate(conditions.values())), return_inverse=True)
    texts = ["; ".join(note for k, note in enumerate(conditions) if case >> k & 1) for case in cases]
    return np.asarray(np.array(texts, object)[places])


def log_polar(parts: FloatArray) -> FloatArray:
    """Turn columns of real parts and then imaginary parts into log |Z| and then the phase."""
    real, imaginary = np.hsplit(parts, 2)
    return np.hstack([np.log(np.hypot(real, imaginary)), np.arctan2(imaginary, real)])
