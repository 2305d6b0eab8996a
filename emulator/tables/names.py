"""What a column's name suggests. It is only a hint: `roles` has the last word, from the data."""

import re
from functools import lru_cache
from typing import Literal

Hint = Literal["subject", "thing", "counter", "number", "kind"]

_NUMBER = r"( ?(id|idx|index|no|nr|num|number|code|name|#))?"
_HINTS: dict[Hint, str] = {
    "subject": rf"(metadata )?(patient|subject|subj|participant|donor|animal){_NUMBER}|mrn",
    "thing": rf"(case|sample|specimen|site|well|slide|image|spectrum){_NUMBER}|(.* )?id|id .*|[ps]id|barcode|accession",
    "counter": rf"(row|record|obs|serial|run|group|batch|fold|placement|replicate|repeat|sweep|scan|cycle){_NUMBER}"
    r"|(.* )?(idx|object number)|index( \d+)?|no|nr|#|unnamed: \d+",
    "number": r".* (no|nr|num|number|code)",  # of a ward, or of cells?
    "kind": r"(.* )?(label|name|class|tissue|study|type|subtype|grade|stage|diagnosis)",
}


def words(name: object) -> str:
    """Split `PatientID`, `patient_id` and `Patient.Id` alike into `patient id`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=(I[Dd]|Number)$)|[_.%-]", " ", str(name)).casefold().split())


@lru_cache(maxsize=2**15)
def hint(name: object) -> Hint | None:
    """Tell a name for a person, a thing that was measured, a running number, some other number, or a category."""
    return next((each for each, pattern in _HINTS.items() if re.fullmatch(pattern, words(name))), None)
