"""The one exception that means "mend your input", and the wording that its messages share."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, the value and the way out."""


class Caution(UserWarning):
    """Something that a user should know about a result, such as runs that were left out of it."""


def caution(message: str) -> None:
    warnings.warn(message, Caution, stacklevel=3)


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists the known names."""
    by_folded = {option.casefold(): option for option in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {listed(by_folded.values(), most=30)}."


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, counting those past `most` instead of showing them."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
