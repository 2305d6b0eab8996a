"""Labelled table → ROC curves and cross-validated classifier scores."""

import lazy_loader  # scikit-learn takes longer to import than most ROC analyses take to run

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
