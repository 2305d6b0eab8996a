"""An emulator as versioned JSON. Nothing in the file is ever run."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from emulator import limits
from emulator.errors import InputError
from emulator.files import atomic_write
from emulator.gp.emulator import Emulator
from emulator.schema import explain

FORMAT, VERSION = "eis-emulator", 1


def save_emulator(model: Emulator, path: str | Path) -> None:
    """Write an emulator, with its study and its validation figures."""
    content = TypeAdapter(Emulator).dump_python(model, mode="json")
    document = {
        "format": FORMAT,
        "version": VERSION,
        "validation": json.loads(model.validation.to_json(orient="records", double_precision=15)),
        "sha256": _checksum(content),
        "emulator": content,
    }
    with atomic_write(Path(path)) as temporary:
        temporary.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="utf-8")


def read_emulator(path: Path) -> Emulator:
    limits.require_at_most(path.stat().st_size, limits.EMULATOR_BYTES, f"bytes in the emulator file {path}")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not an emulator: it is not JSON ({error}).") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not an emulator. `eis-emulator train` makes one.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} has format {version}, from a newer eis-emulator. This one reads {VERSION}: upgrade it."
        )
    if version != VERSION or document.get("sha256") != _checksum(document.get("emulator")):
        raise InputError(f"{path} is damaged: it has changed since it was saved. Restore it, or train it again.")
    try:
        return TypeAdapter(Emulator).validate_python(document.get("emulator"))
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {explain(error)}") from None


def _checksum(content: Any) -> str:
    """Hash the values and not the text, so that indenting the file does no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
