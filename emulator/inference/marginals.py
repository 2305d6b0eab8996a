"""What a posterior says of each input on its own."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from emulator.core.arrays import FloatArray

CENTRAL = {"median": 0.5, "low": 0.05, "high": 0.95}
VAGUE = 0.75  # the share of an input's prior spread, past which it is undetermined


def marginals(draws: pd.DataFrame, places: FloatArray) -> pd.DataFrame:
    """Return `input, median, low, high, remaining, undetermined, modes`. `places` are the draws' prior probabilities.

    `remaining` is the width of the narrowest region that holds 90% of the draws, over that of the prior's. Unlike an
    sd, it sees that two narrow modes at opposite ends say a good deal.
    """
    table = pd.DataFrame({name: draws.quantile(level) for name, level in CENTRAL.items()})
    remaining = np.array([_narrowest(column) for column in places.T]) / 0.9
    table = table.assign(
        remaining=remaining.clip(max=1), undetermined=remaining > VAGUE, modes=list(map(_modes, places.T))
    )
    return table.rename_axis("input").reset_index()


def _density(places: FloatArray) -> tuple[FloatArray, float]:
    """Return each of 100 bins' smoothed share of the draws, and the bins' width."""
    counts, edges = np.histogram(places, 100)
    return gaussian_filter1d(counts / len(places), 2), edges[1] - edges[0]


def _narrowest(places: FloatArray) -> float:
    shares, width = _density(places)
    return float(np.interp(0.9, np.sort(shares)[::-1].cumsum(), np.arange(1, len(shares) + 1)) * width)


def _modes(places: FloatArray) -> int:
    """Count the peaks that a valley under half their height sets apart, and that are more than stray draws."""
    shares = np.pad(_density(places)[0], 1)
    peaks, found = find_peaks(shares, height=0.003, prominence=0)
    return max(1, int((found["prominences"] > shares[peaks] / 2).sum()))
