"""Finite elements and Gaussian-process emulators for thyroid and parathyroid impedance spectra.

docs/api.md is the guide. Names load on first use, so that a small job does not wait for libraries it never calls.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
