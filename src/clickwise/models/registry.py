"""Architectures by name."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from clickwise.errors import UserError, did_you_mean
from clickwise.models.base import Architecture, ModelConfig

A = TypeVar("A", bound=type[Architecture])

_ARCHITECTURES: dict[str, type[Architecture]] = {}


def register(name: str) -> Callable[[A], A]:
    """Class decorator that makes an architecture available to every command under `name`."""

    def add(architecture: A) -> A:
        _ARCHITECTURES[name] = architecture
        return architecture

    return add


def model_names() -> list[str]:
    return sorted(_ARCHITECTURES)


def architecture_of(name: str) -> type[Architecture]:
    if name not in model_names():
        hint = did_you_mean(name, ["auto", *model_names()])
        raise UserError(f"There is no model named '{name}'.{hint} 'clickwise models' lists them.")
    return _ARCHITECTURES[name]


def parse_model_config(given: Mapping[str, Any]) -> ModelConfig:
    """Validate a `model` section against the settings of the architecture that it names."""
    return architecture_of(str(given["name"])).Config.parse(given, "model")
