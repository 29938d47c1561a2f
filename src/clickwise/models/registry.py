"""Architectures by name: the built-in ones, and those that users add."""

import importlib
import importlib.util
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from clickwise.errors import UserError, did_you_mean
from clickwise.models.base import Architecture, ModelConfig

A = TypeVar("A", bound=type[Architecture])

PLUGINS_VARIABLE = "CLICKWISE_PLUGINS"
"""Holds the modules or .py files that define users' models, separated by commas."""
ENTRY_POINT_GROUP = "clickwise.models"

_ARCHITECTURES: dict[str, type[Architecture]] = {}


def register(name: str) -> Callable[[A], A]:
    """Class decorator that makes an architecture available to every command under `name`."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise UserError('A model needs a name of letters, digits, _ and -, as in @register("my_model").')

    def add(architecture: A) -> A:
        if not issubclass(architecture, Architecture):
            raise UserError(f"To be registered, {architecture.__name__} must subclass Architecture.")
        if not _is_built_in(architecture):
            _import_built_in(name)
        # The same class may come again: from a notebook's cell, or a script that is also a plug-in.
        taken = _ARCHITECTURES.get(name, architecture)
        replaces_own = taken.__qualname__ == architecture.__qualname__ and (
            taken.__module__ == architecture.__module__ or not _is_built_in(taken)
        )
        if name == "auto" or not replaces_own:
            raise UserError(f"There is already a model named '{name}'. Register yours under another name.")
        _ARCHITECTURES[name] = architecture
        return architecture

    return add


def model_names() -> list[str]:
    """Every model's name. This imports them all."""
    for module in _built_in_modules():
        _import_built_in(module)
    _import_plugins()
    return sorted(_ARCHITECTURES)


def architecture_of(name: str) -> type[Architecture]:
    """The class registered as `name`. The name is only looked up: it never says what code to import."""
    _import_built_in(name)
    if name not in _ARCHITECTURES and name not in model_names():
        hint = did_you_mean(name, ["auto", *model_names()])
        own = f" If it is your own, import its module first or name that module in {PLUGINS_VARIABLE}."
        raise UserError(f"There is no model named '{name}'.{hint} 'clickwise models' lists them.{own}")
    return _ARCHITECTURES[name]


def parse_model_config(given: Mapping[str, Any]) -> ModelConfig:
    """Validate a `model` section against the settings of the architecture that it names."""
    return architecture_of(str(given["name"])).Config.parse(given, "model")


def plugin_sources(names: Iterable[str]) -> str:
    """A value for `PLUGINS_VARIABLE` with which another process finds these models, as this one does."""
    sources = _named_plugins()
    for architecture in (_ARCHITECTURES[name] for name in names if name in _ARCHITECTURES):
        module = sys.modules.get(architecture.__module__)
        file = getattr(module, "__file__", None)
        if file and not _is_built_in(architecture):
            sources.append(architecture.__module__ if getattr(module, "__package__", None) else file)
    return ",".join(dict.fromkeys(sources))


def _is_built_in(architecture: type[Architecture]) -> bool:
    return architecture.__module__.startswith(f"{__package__}.")


@cache
def _built_in_modules() -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))


def _import_built_in(name: str) -> None:
    """A built-in model lives in the module of its own name, so a run imports only the one that it needs."""
    if name in _built_in_modules():
        importlib.import_module(f"{__package__}.{name}")


def _named_plugins() -> list[str]:
    return [source.strip() for source in os.environ.get(PLUGINS_VARIABLE, "").split(",") if source.strip()]


def _import_plugins() -> None:
    for source in [*_installed_plugins(), *_named_plugins()]:
        try:
            _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
        except Exception as error:
            raise UserError(
                f"The plug-in '{source}' failed to load: {type(error).__name__}: {error}"
            ) from error


@cache
def _installed_plugins() -> list[str]:
    from importlib.metadata import entry_points

    return [point.module for point in entry_points(group=ENTRY_POINT_GROUP)]


def _import_file(path: Path) -> None:
    path = path.expanduser().resolve()
    name = "clickwise_plugin_" + re.sub(r"\W", "_", str(path))
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise
