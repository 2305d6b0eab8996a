"""Which of a table's measurements a classifier may see."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from emulator.core.errors import InputError
from emulator.spectra.descriptors import is_feature
from emulator.spectra.headers import parse
from emulator.spectra.instrument import Instrument, meaning
from emulator.tables.names import words

_OWN_NAME = re.compile(r"patient|study|tissue|note|.+ [um]m")


def measurable(table: pd.DataFrame, instrument: Instrument | None) -> set[str] | None:
    """Return what a probe can measure, if this is a table of cohorts, runs or indices: the rest is hidden truth."""
    spelt = {name: words(name) for name in table.columns}
    for listing in (name for name in table.columns if spelt[name] == "measured"):
        lists = [{words(name) for name in str(cell).split(";")} for cell in table[listing].dropna().unique()]
        if lists and all(names.intersection(spelt.values()) for names in lists):
            shared = set.intersection(*lists)
            return {name for name in table.columns if spelt[name] in shared}
    if instrument and (instrument.frequencies_hz or any(map(_OWN_NAME.fullmatch, spelt.values()))):
        return {
            name
            for name in table.columns
            if ((found := meaning(name)) and found[0].scale == "tissue") or is_feature(name, set(spelt))
        }
    return None


def refuse_sweeps(table: pd.DataFrame, wanted: Sequence[str]) -> None:
    """Refuse spectra with a frequency a row, where each would count as a patient, unless frequency is `wanted`."""
    headers = [header for name in table.columns if len(name) < 40 and (header := parse(name))]
    named = [h.column for h in headers if h.quantity == "frequency"]
    named += [name for name in table.columns if re.search(r"(?i)fr[eé]qu|freq|frecu", name) and name not in named]
    for frequency in (name for name in named if name not in wanted):
        hertz = pd.to_numeric(table[frequency].head(10_000), errors="coerce").dropna().to_numpy(float)
        if len(hertz) < 6 or hertz.min() <= 0 or len(np.unique(hertz)) < 3:
            continue
        direction = np.sign(np.diff(hertz))
        sweeping = np.mean(direction[1:] * direction[:-1] > 0) > 0.6 and hertz.max() > 10 * hertz.min()
        shared = 2 * len(np.unique(hertz)) <= len(hertz) and any(h.quantity != "frequency" for h in headers)
        if (sweeping and {-1, 1} <= set(direction)) or shared:
            raise InputError(
                f"these are spectra with a frequency a row (column '{frequency}'), and each row would count as a "
                "patient. Run `indices` on them first, or give a spectrum a row."
            )
