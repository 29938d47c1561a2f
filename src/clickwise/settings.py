"""The base of every typed configuration."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from clickwise.errors import UserError, did_you_mean


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and suggest the nearest known one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    hint = did_you_mean(str(key), cls.model_fields)
                    known = f" The settings here are: {', '.join(cls.model_fields)}."
                    raise ValueError(f"unknown setting '{key}'.{hint or known}")
        return given

    @classmethod
    def parse(cls, given: Any, section: str = "") -> Self:
        """Validate `given`. A mistake becomes a `UserError` that names the key, below `section`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in (section, *first["loc"]) if part != "")
            message = first["msg"].removeprefix("Value error, ")
            if first["type"] not in ("value_error", "missing"):
                message = f"{message}, not {first['input']!r}."
            raise UserError(f"In '{key}': {message}" if key else f"In the settings: {message}") from None


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings, later layers winning. A dotted key such as `model.dropout` stands for nesting."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            head, dot, rest = str(key).partition(".")
            if dot and head in SECTIONS:
                *parents, leaf = rest.split(".")
                value = {leaf: value}
                for parent in reversed(parents):
                    value = {parent: value}
                key = head
            merged[key] = _overlay(merged.get(key), value)
    return merged


SECTIONS = ("data", "model", "train", "counts")


def _overlay(below: Any, above: Any) -> Any:
    if not (isinstance(below, Mapping) and isinstance(above, Mapping)):
        return above
    return {**below, **{key: _overlay(below.get(key), value) for key, value in above.items()}}
