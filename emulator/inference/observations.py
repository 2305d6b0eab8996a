"""A table of what was observed: outputs of one system, or statistics of cohorts."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from emulator.core import limits
from emulator.core.arrays import BoolArray
from emulator.core.errors import InputError, suggest
from emulator.tables.columns import find_column, numeric, refuse_near_misses, respell
from emulator.tables.labels import key, spelling

Observed = pd.DataFrame | str | Path | Mapping[str, tuple[float, float]]
STATISTICS = ("median", "mean", "sd", "auc")
_WORDS = ("statistic", "output", "tissue", "against", "cohort")


def as_rows(observed: Observed) -> pd.DataFrame | str | Path:
    """Turn a mapping from outputs to a value and an sd into a table."""
    if not isinstance(observed, Mapping):
        return observed
    if any(np.shape(pair) != (2,) for pair in observed.values()):
        raise InputError("Give each output a value and an sd, as in {'Z1': (300, 10)}.")
    return pd.DataFrame([(name, *pair) for name, pair in observed.items()], columns=["output", "value", "sd"])


def observations(table: pd.DataFrame) -> pd.DataFrame:
    """Return `statistic, output, tissue, against, cohort, value, sd, discrepancy`. Text that is not given is empty."""
    limits.require_at_most(len(table), limits.OBSERVATIONS, "observations", "Average the repeats of each output.")
    if table.empty:
        raise InputError("there are no observations.")
    names = [*_WORDS, "value", "sd", "discrepancy"]
    table = respell(table.rename(columns=str), names)
    if lacking := [name for name in ("output", "value", "sd") if name not in table]:
        raise InputError(
            f"there is no column '{lacking[0]}'. Give an observation a row, in the columns output, value and sd."
        )
    refuse_near_misses(table, names, what="a column of observations")
    blank = pd.Series("", table.index)
    words = {name: table.get(name, blank).astype(object).fillna("").map(spelling) for name in _WORDS}
    rows = pd.DataFrame(words).assign(statistic=lambda rows: rows["statistic"].map(key))
    rows[["value", "sd"]] = numeric(table, ["value", "sd"])
    given = numeric(table, [find_column(table, "discrepancy")], allow_blank=True) if "discrepancy" in table else 0.0
    rows["discrepancy"] = np.nan_to_num(given, posinf=-1)

    def refuse(wrong: BoolArray | pd.Series[bool], column: str, fault: str) -> None:
        for row, cell in rows.loc[wrong, column].head(1).items():
            raise InputError(f"row {row}, column '{column}': {fault.format(cell)}")

    refuse(rows["output"] == "", "output", "the cell is empty.")
    for column in ("sd", "discrepancy"):
        refuse(rows[column] < 0, column, "an sd must be finite, and not negative.")
    if (rows["statistic"] != "").any():
        refuse(rows["statistic"] == "", "statistic", "the cell is empty. Keep cohorts and single systems apart.")
        for unknown in rows["statistic"][~rows["statistic"].isin(STATISTICS)].head(1):
            refuse(rows["statistic"] == unknown, "statistic", f"'{{}}' is unknown. {suggest(unknown, STATISTICS)}")
        refuse((rows["statistic"] == "auc") & ~rows["value"].between(0, 1), "value", "an AUC is from 0 to 1, not {:g}.")
    refuse((rows["against"] != "") & (rows["statistic"] != "auc"), "against", "only an auc is against a tissue.")
    refuse((rows["cohort"] != "") & (rows["statistic"] == ""), "cohort", "a cohort needs a column 'statistic'.")
    refuse(rows.duplicated(list(_WORDS)) & (rows["cohort"] != ""), "cohort", "'{}' has this statistic twice.")
    return rows
