"""How well the tissues separate in Matella, Hunter, Balasubramanian and Walker, Sensors 24(7):2198, 2024."""

from emulator.cohorts.comparisons import Comparison
from emulator.sensitivity.published import paper_name
from emulator.study.files import SURGERY_STUDIES, load_study

AUC = {  # Table 5, as P(parathyroid > thyroid)
    "no-fascia": {"Z1": 0.732, "Z14": 0.998, "fmid": 0.971},
    "fascia": {"Z1": 0.721, "Z14": 0.473, "fmid": 0.644},
}
AUC_IN_VIVO = {"Z1": 0.396, "Z14": 0.719, "fmid": 0.862}
SPECTRA_IN_VIVO = (42, 53)  # of parathyroid and of thyroid
# Wang et al., Front. Endocrinol. 13:963520, 2022: another instrument, and perhaps another definition
FREQUENCY_IN_VIVO_HZ = {"thyroid": 144.7e3, "parathyroid": 252.2e3, "lymph-node": 491.7e3, "fat": 602.3e3}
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


def is_surgery(comparison: Comparison) -> bool:
    """Tell whether it sets the built-in surgery studies' parathyroid against their thyroid, and perhaps the others."""
    built_in = {study.label: study for study in map(load_study, SURGERY_STUDIES)}
    own = [s.label for s in comparison.studies if s.label in built_in and s.solves_as(built_in[s.label])]
    return len(own) == len(comparison.members) and {"thyroid", "parathyroid"} <= set(own)


def standard_error(area: float, positives: int, negatives: int) -> float:
    """Return that of an AUC, by Hanley and McNeil's approximation."""
    area = max(area, 1 - area)
    spread = (positives - 1) * (area / (2 - area) - area**2) + (negatives - 1) * (2 * area**2 / (1 + area) - area**2)
    return float(((area * (1 - area) + spread) / (positives * negatives)) ** 0.5)
