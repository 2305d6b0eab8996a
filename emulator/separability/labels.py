"""Which class is the positive one."""

import re

from emulator.core import limits
from emulator.core.arrays import IntArray
from emulator.core.errors import InputError, listed, suggest
from emulator.tables.labels import key, spelling

_POSITIVE = re.compile(
    r"parathyroid|malignant|cancer(ous)?|carcinoma|tumou?r|diseased?|sick|ill|abnormal|poor|case|present|detected"
    r"|pos(itive)?\.?|yes|true|\+(ve)?"
)
_NEGATIVE = re.compile(r"benign|normal|healthy|control|ctrl|good|absent|none|neg(ative)?\.?|no|false|0|-1|-(ve)?")
_LETTERS = ("yn", "pn", "tf", "tn", "mb", "jn")  # yes, positive, true, tumour, malignant and ja, with their opposites


def choose_positive(label: str, classes: list[str], counts: IntArray, wanted: object | None) -> int | None:
    """Return the position of the positive class, or None where each of several is set against the rest.

    Unless one is `wanted`, a telling name decides between two classes, or else the rarer is taken.
    """
    if len(classes) < 2:
        held = f"only the class '{classes[0]}'" if classes else "no labels"
        raise InputError(f"column '{label}' holds {held}, and two classes are needed. A blank or NA is no class.")
    keys = [key(name) for name in classes]
    if wanted is not None:
        for candidate in (wanted, _number(wanted)):
            if key(candidate) in keys:
                return keys.index(key(candidate))
        raise InputError(f"column '{label}' has no class '{wanted}'. {suggest(spelling(wanted), classes)}")
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"column '{label}' has {len(classes):,} classes: {listed(classes, most=30)}. "
            f"The limit is {limits.CLASSES}. Name one with --positive, to set it against the rest."
        )
    if len(classes) > 2:
        return None
    return max((0, 1), key=lambda k: (_telling(keys[k], keys[1 - k]), -counts[k], keys[k]))


def _telling(name: str, other: str) -> int:
    """Return 1 if a class sounds positive beside the other, −1 if it sounds negative, and 0 if it says nothing."""
    if denied := re.fullmatch(rf"(?:no[nt]?[ _-]|non|un(?={re.escape(other)}$))(.+)", name):
        return 1 if _NEGATIVE.fullmatch(denied[1]) else -1
    if name + other in _LETTERS or (name.endswith("+") and other.endswith("-")):
        return 1
    last = re.split(r"[ _]", name)[-1]  # as in `HER2 negative`
    return bool(_POSITIVE.fullmatch(name) or _POSITIVE.fullmatch(last)) - bool(
        _NEGATIVE.fullmatch(name) or (last.isalpha() and _NEGATIVE.fullmatch(last))
    )


def _number(value: object) -> object:
    try:
        return float(str(value))
    except ValueError:
        return value
