"""Names such as P07_2.csv, whose first part may be all that ties a patient's rows together."""

import pandas as pd

from emulator.tables.likeness import MANY

# A name, and then a repeat's number or letter: P07_2, P07-b, P07 (2), P07_field3.png or P07/3.png
_NUMBERED = r"(?i)^(.*?[^\W_])[ _./(-]+(?:[a-z]*[ _-]?\d{1,3}|[a-z])\)?(?:\.[a-z]\w{0,4})?$"
_MOST_COLUMNS = 20


def stem_columns(table: pd.DataFrame, but: str) -> dict[str, pd.Series]:
    """Return the names without their last part, as `NAME stem`, for each column in which that joins some rows."""
    texts = [str(name) for name, kind in table.dtypes.items() if kind.kind == "O" and name != but]
    found = {}
    for name in (name for name in texts[:_MOST_COLUMNS] if f"{name} stem" not in table):
        if table[name].head(200).dropna().astype("str").str.match(_NUMBERED).mean() > 0.5:
            stems = stems_of(table[name])
            if MANY <= stems.nunique() < table[name].nunique():
                found[f"{name} stem"] = stems
    return found


def stems_of(column: pd.Series) -> pd.Series:
    codes, names = pd.factorize(column)
    stems = pd.Series(names).astype("str").str.strip().str.replace(_NUMBERED, r"\1", regex=True)
    return pd.Series(stems.reindex(codes).to_numpy(), column.index, "str")
