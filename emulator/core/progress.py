"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Iterable, Iterator
from typing import Protocol


class Progress(Protocol):
    def __call__[T](self, items: Iterable[T], total: int | None, description: str, /) -> Iterator[T]:
        """Pass items through as they are finished."""


def quietly[T](items: Iterable[T], total: int | None, description: str, /) -> Iterator[T]:
    return iter(items)
