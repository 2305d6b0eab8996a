"""Finite elements and Gaussian-process emulators for thyroid and parathyroid impedance spectra."""
