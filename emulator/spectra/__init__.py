"""Spectra as a value: reading them, summing them up, and the instrument that measured them."""
