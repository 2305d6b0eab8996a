"""Labelled table → ROC curves and cross-validated classifier scores."""

from importlib import import_module
from typing import TYPE_CHECKING

from emulator.separability.curves import RocAnalysis, roc
from emulator.separability.diagnostics import diagnose, diagnostic_indices
from emulator.separability.ranks import auc
from emulator.separability.samples import Samples
from emulator.separability.votes import RULES, balanced_threshold, group_scores

if TYPE_CHECKING:
    from emulator.separability.blind import BlindCalls, call_blind
    from emulator.separability.classifiers import CLASSIFIERS, make_classifier
    from emulator.separability.ratio_summary import ratio_scores, top_ratios
    from emulator.separability.validation import Classification, classify, paper_protocol

# scikit-learn takes longer to import than most ROC analyses take to run, so what needs it loads on first use.
_LAZY = {
    "blind": ("BlindCalls", "call_blind"),
    "classifiers": ("CLASSIFIERS", "make_classifier"),
    "ratio_summary": ("ratio_scores", "top_ratios"),
    "validation": ("Classification", "classify", "paper_protocol"),
}

__all__ = [
    "CLASSIFIERS",
    "RULES",
    "BlindCalls",
    "Classification",
    "RocAnalysis",
    "Samples",
    "auc",
    "balanced_threshold",
    "call_blind",
    "classify",
    "diagnose",
    "diagnostic_indices",
    "group_scores",
    "make_classifier",
    "paper_protocol",
    "ratio_scores",
    "roc",
    "top_ratios",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
