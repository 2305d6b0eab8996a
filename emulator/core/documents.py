"""Saved models: versioned JSON with a checksum, and a migration from each older version. Nothing in one is ever run."""

import base64
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, ValidationError

from emulator.core import limits
from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError
from emulator.core.files import atomic_write
from emulator.core.schema import explain


def _unpack(stored: Any) -> FloatArray:
    if isinstance(stored, dict):
        return np.frombuffer(base64.b64decode(stored["base64"]), "<f8").reshape(stored["shape"]).astype(float)
    return np.array(stored, float, order="C")


def _pack(values: FloatArray) -> Any:
    """Keep a short array readable. A long one is exact in half the room as bytes."""
    if 0 < values.size <= 64 and np.isfinite(values).all():
        return values.tolist()
    return {"shape": values.shape, "base64": base64.b64encode(values.astype("<f8").tobytes()).decode()}


Array = Annotated[FloatArray, PlainValidator(_unpack), PlainSerializer(_pack)]


@dataclass(frozen=True)
class Format:
    """To change a schema, add to `migrations` a function that turns the last version's content into the next."""

    name: str
    key: str  # of the content
    what: str  # in messages
    command: str  # which makes one
    migrations: Sequence[Callable[[dict[str, Any]], dict[str, Any]]] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def write(self, content: dict[str, Any], path: Path, **for_readers: object) -> None:
        head = {"format": self.name, "version": self.version, **for_readers, "sha256": checksum(content)}
        with atomic_write(path) as temporary:
            temporary.write_text(json.dumps(head | {self.key: content}, separators=(",", ":")) + "\n", encoding="utf-8")

    def read[T](self, path: Path, restore: Callable[[dict[str, Any]], T]) -> T:
        limits.require_at_most(path.stat().st_size, limits.EMULATOR_BYTES, f"bytes in the {self.key} file {path}")
        try:
            document = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is damaged, or is not {self.what}: it is not JSON ({error}).") from None
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise InputError(f"{path} is not {self.what}. `eis-emulator {self.command}` makes one.")
        version, content = document.get("version"), document.get(self.key)
        if isinstance(version, int) and version > self.version:
            raise InputError(
                f"{path} has format {version}, from a newer eis-emulator. This one reads {self.version}: upgrade it."
            )
        if not isinstance(version, int) or version < 1 or document.get("sha256") != checksum(content):
            raise InputError(f"{path} is damaged: it has changed since it was saved. Restore it, or train it again.")
        try:
            return restore(
                reduce(lambda older, migrate: migrate(older), self.migrations[version - 1 :], document[self.key])
            )
        except ValidationError as error:
            raise InputError(f"{path} is damaged: {explain(error)}") from None
        except (LookupError, TypeError) as error:
            raise InputError(f"{path} is damaged: it is not in format {version} ({error!r}).") from None


def checksum(content: Any) -> str:
    """Hash the values and not the text, so that indenting the file does no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
