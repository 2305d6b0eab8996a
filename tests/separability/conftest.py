import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cohort(rng):
    """Two tissues, whose `size_mm` tells them apart outright, and whose spectra overlap."""
    parathyroid = np.arange(80) >= 40
    return pd.DataFrame(
        {
            "patient": np.arange(1, 81),
            "study": np.where(parathyroid, "parathyroid-fascia", "thyroid-fascia"),
            "tissue": np.where(parathyroid, "parathyroid", "thyroid"),
            "size_mm": rng.uniform(size=80) + 2 * parathyroid,
            "d_para_mm": np.where(parathyroid, rng.uniform(3, 8, 80), np.nan),
            "Z1": 300 * np.exp(0.2 * (rng.normal(size=80) + 2 * parathyroid)),
            "Z14": 150 * np.exp(0.2 * rng.normal(size=80)),
            "fmid": 2e5 * np.exp(0.2 * (rng.normal(size=80) - parathyroid)),
        }
    )


@pytest.fixture
def glands(rng):
    """Forty patients, each with four noisy placements on each of two glands."""
    rows = pd.MultiIndex.from_product([range(40), ["thyroid", "parathyroid"], range(4)])
    table = rows.to_frame(index=False, name=["patient", "tissue", "placement"])
    table["gland"] = np.where(table["tissue"] == "thyroid", "left", "right")
    return table.assign(signal=rng.normal(size=320) + 1.2 * (table["tissue"] == "parathyroid"))
