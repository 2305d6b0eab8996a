"""The probe's frequencies, and the three indices that sum up a dispersion."""

import numpy as np

from emulator.core.arrays import FloatArray

FREQUENCIES_HZ = tuple(625_000 / 2**k for k in range(13, -1, -1))
NO_DISPERSION = "no dispersion"
SMALLEST_FALL = 0.01  # of the first value: probes do not repeat any better


def mid_frequency(frequency_hz: FloatArray, real: FloatArray) -> FloatArray:
    """Return fmid in Hz: where each spectrum first crosses the mean of its two ends.

    The crossing is found on a monotone cubic (PCHIP) in log frequency. `frequency_hz` ascends, and `real` holds a
    finite spectrum a row. One that falls by 1% or less has no dispersion, and gets NaN.
    """
    from scipy.interpolate import PchipInterpolator  # a third of a second to import, and every command loads this file

    log_f = np.log(frequency_hz)
    drop = real[:, :1] - real[:, -1:]
    flat = drop <= SMALLEST_FALL * np.abs(real[:, :1])
    height = (real - real[:, -1:]) / np.where(flat, 1, drop) - 0.5  # falls from ½ to −½
    interval = np.argmax(height[:, 1:] <= 0, axis=1)
    a, b, c, d = PchipInterpolator(log_f, height.T).c[:, interval, np.arange(len(real))]
    step = np.diff(log_f)[interval] / 2
    t = step.copy()
    for _ in range(40):  # bisection cannot fail, as the cubic is monotone on its interval
        step /= 2
        t += np.copysign(step, ((a * t + b) * t + c) * t + d)
    return np.where(flat[:, 0], np.nan, np.exp(log_f[interval] + t))
