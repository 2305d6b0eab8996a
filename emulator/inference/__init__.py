"""Measured spectra and emulators → the tissue behind each spectrum. docs/inference.md has the method."""
