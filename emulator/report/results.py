"""What a study hands to its report."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from emulator.report.words import output_words
from emulator.spectra.measurement import MeasurementError
from emulator.study.study import Study
from emulator.tissue.parameters import Tissue

BAYES = "Bayes' rule"  # the classifier that no other can beat
GOAL = 0.9  # the AUC that counts as separating


@dataclass(frozen=True, kw_only=True, eq=False)
class StudyResults:
    """`tables` go by the names of their files. `patient` is the one whose potential is drawn."""

    tables: dict[str, pd.DataFrame]
    studies: tuple[Study, ...]
    patient: Tissue | None
    error: MeasurementError
    seed: int
    sections: dict[str, Tissue]  # a median patient of each tissue whose unknowns are explored
    warnings: Sequence[str] = ()
    findings: Sequence[str] = ()  # at most five, which open the report
    details: Sequence[str] = ()
    calibrated: Sequence[str] = ()  # the only ones that are fitted to measurements
    accuracy: str = ""
    disagreements: Sequence[str] = ()  # with the paper

    def words(self, feature: str, comparison: str) -> str:
        """Name an output, or a classifier's features, in plain words."""
        instrument = next((s.instrument for s in self.studies if (s.comparison or "main") == comparison), None)
        plain = output_words(feature, instrument)
        classifiers = {
            "classifier on indices": "a classifier on the three indices",
            "classifier on complex spectrum": "a classifier on the whole spectrum",
        }
        return classifiers.get(feature, feature if plain == feature else f"the {plain}")

    def rows(self, name: str, **keys: object) -> pd.DataFrame:
        """Return the rows of a table that have these values. A table that the study did not make has none."""
        table = self.tables.get(name, pd.DataFrame())
        for key, value in keys.items() if len(table) else ():
            table = table[table[key] == value]
        return table

    def distinct(self, name: str, column: str, **keys: object) -> list[str]:
        return list(dict.fromkeys(self.rows(name, **keys).get(column, [])))

    def indices(self, study: str) -> list[str]:
        """Name the outputs of a study that figures show."""
        return self.distinct("validation_runs", "output", study=study)[:4]
