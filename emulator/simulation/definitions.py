"""What a user's function computes, as plain values, so that a journal can tell when it has changed."""

import inspect
from collections.abc import Mapping, Sequence, Set
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd


def definition(thing: Any, module: str | None, seen: dict[int, object]) -> object:
    """Describe a function by its code, with the data that it refers to, and the functions and classes of its module."""
    if isinstance(thing, Number | str | bytes | np.ndarray | np.generic | PurePath | None):
        return thing
    if isinstance(thing, pd.DataFrame | pd.Series):
        return thing.to_csv()
    if id(thing) in seen or inspect.ismodule(thing):
        return None
    seen[id(thing)] = thing  # held, or its number could pass to another
    parts: Sequence[object]
    if isinstance(thing, Set):
        parts = sorted(map(repr, thing))
    elif isinstance(thing, Mapping | tuple | list):
        parts = [*thing, *thing.values()] if isinstance(thing, Mapping) else thing
    elif isinstance(thing, partial):
        parts = thing.func, thing.args, thing.keywords
    elif inspect.ismethod(thing):
        parts = thing.__func__, thing.__self__
    elif inspect.iscode(thing):
        parts = thing.co_code, thing.co_names, thing.co_consts
    elif inspect.isfunction(thing) and module in (None, thing.__module__):
        module, used = thing.__module__, [thing.__globals__.get(name) for name in _names(thing.__code__)]
        parts = thing.__code__, thing.__defaults__, thing.__kwdefaults__, inspect.getclosurevars(thing).nonlocals, used
    elif inspect.isclass(thing):
        own = module in (None, thing.__module__)
        parts = [value for name, value in vars(thing).items() if own and (name[:1] != "_" or inspect.isfunction(value))]
    else:
        known = isinstance(thing, SimpleNamespace) or module in (None, type(thing).__module__) or is_dataclass(thing)
        parts = (type(thing), getattr(thing, "__dict__", None)) if known else ()
    return [definition(part, module, seen) for part in parts]


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for inner in code.co_consts if inspect.iscode(inner) for name in _names(inner))]
