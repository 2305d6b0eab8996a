"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], total: int | None, description: str, /) -> Iterator[T]:
        """Pass items through as they are finished."""


def quietly(items: Iterable[T], total: int | None, description: str, /) -> Iterator[T]:
    return iter(items)
