"""How well the tissues separate in Matella, Hunter, Balasubramanian and Walker, Sensors 24(7):2198, 2024."""

from emulator.cohorts.comparisons import Comparison
from emulator.sensitivity.published import paper_name

AUC = {  # Table 5, as P(parathyroid > thyroid)
    "no-fascia": {"Z1": 0.732, "Z14": 0.998, "fmid": 0.971},
    "fascia": {"Z1": 0.721, "Z14": 0.473, "fmid": 0.644},
}
AUC_IN_VIVO = {"Z1": 0.396, "Z14": 0.719, "fmid": 0.862}
CLASSIFIERS = {  # Table 6: AUC and accuracy
    "no-fascia": {"svm": (0.978, 0.908), "knn": (0.956, 0.879), "rf": (1.000, 0.994)},
    "fascia": {"svm": (0.649, 0.588), "knn": (0.608, 0.517), "rf": (0.918, 0.840)},
}


def paper_comparison(comparison: Comparison) -> str | None:
    """Return which of the paper's comparisons this is, if it is one."""
    names = {(paper_name(study), study.label == comparison.positive) for study in comparison.studies}
    ends = {"no-fascia": "", "fascia": "-fascia"}
    return next(
        (n for n, end in ends.items() if names == {(f"thyroid{end}", False), (f"parathyroid{end}", True)}), None
    )
