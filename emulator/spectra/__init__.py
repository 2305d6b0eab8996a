"""Measured spectra: reading them in the forms that instruments and people write, and summing them up."""

from emulator.spectra.reading import read_spectra
from emulator.spectra.spectra import Spectra
from emulator.spectra.summary import indices

__all__ = ["Spectra", "indices", "read_spectra"]
