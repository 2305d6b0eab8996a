"""Whether a real and an imaginary part could belong to one causal, linear system."""

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray


def misfit(frequency_hz: FloatArray, impedance: ComplexArray) -> float:
    """Return the RMS relative distance from the nearest Z = R + jωL + 1/(jωC) + Σ Rₖ / (1 + jωτₖ).

    Every such sum obeys the Kramers–Kronig relations. With the τₖ fixed across the band, the fit is linear (Boukamp,
    J. Electrochem. Soc. 142:1885, 1995).
    """
    low, high = frequency_hz.min(), frequency_hz.max()
    count = max(1, min(len(frequency_hz) - 2, round(3 * np.log10(high / low)) + 1))
    jf = 1j * frequency_hz[:, None]
    basis = np.hstack([jf**0, jf / high, low / jf, 1 / (1 + jf / np.geomspace(low, high, count))])
    size = np.maximum(np.abs(impedance), 1e-300)
    design, target = (np.concatenate([each.real, each.imag]) for each in (basis / size[:, None], impedance / size))
    return float(np.sqrt(np.mean((design @ np.linalg.lstsq(design, target)[0] - target) ** 2)))
