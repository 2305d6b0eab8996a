"""Immutable records that are checked when they are read from a user's file."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from emulator.core.errors import InputError, suggest

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(f"{type(self).__name__}: {explain(error)}") from None

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # or nested faults would lose their place

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return data


def explain(error: ValidationError) -> str:
    """Put the first fault in one sentence, with the key where it lies."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"] if not str(part).startswith("<"))
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        message = "this key is missing"
    elif fault["type"] == "union_tag_not_found":
        message = f"the key {fault['ctx']['discriminator']} is missing"
    elif fault["type"] == "union_tag_invalid":
        tag, known = fault["ctx"]["tag"], fault["ctx"]["expected_tags"].replace("'", "").split(", ")
        message = f"'{tag}' is unknown. {suggest(tag, known)}"
    elif fault["type"] != "value_error" and isinstance(fault["input"], str | float | int) and place:
        message += f", not {fault['input']!r}"
    return (f"{place}: " if place else "") + message + ("" if message.endswith((".", "?")) else ".")
