"""The one configuration that serves the YAML file, `--set`, the Python call and a study's grid."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clickwise.data.config import DataConfig
from clickwise.data.counts_config import CountConfig
from clickwise.errors import UserError, did_you_mean
from clickwise.models import DeepConfig, ModelConfig
from clickwise.models.recipes import DataShape
from clickwise.models.registry import architecture_of, model_names, parse_model_config
from clickwise.settings import SECTIONS, Settings, merge
from clickwise.training.config import TrainConfig
from clickwise.yaml_text import parse_yaml

AUTO = "auto"

_OWNERS: dict[str, type[Settings]] = {
    "data": DataConfig,
    "model": DeepConfig,
    "train": TrainConfig,
    "counts": CountConfig,
}

ConfigSource = Mapping[str, Any] | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Config:
    """Validated settings. Those that the user left out are filled in by `for_data`."""

    data: DataConfig
    model: ModelConfig
    train: TrainConfig
    counts: CountConfig

    @staticmethod
    def parse(given: Mapping[str, Any]) -> "Config":
        sections = _sections(given)
        model = {"name": AUTO, **sections["model"]}
        return Config(
            DataConfig.parse(sections["data"], "data"),
            DeepConfig.parse(model, "model") if model["name"] == AUTO else parse_model_config(model),
            TrainConfig.parse(sections["train"], "train"),
            CountConfig.parse(sections["counts"], "counts"),
        )

    def given(self) -> dict[str, Any]:
        """The settings that were set, as plain data."""
        return {name: getattr(self, name).model_dump(mode="json", exclude_unset=True) for name in SECTIONS}

    def identity(self) -> dict[str, Any]:
        """Equal for two configurations that train the same model."""
        given = self.given()
        given["train"].pop("checkpoint_seconds", None)
        return merge(given, {"train.seed": self.train.seed}) | {"model": self.model.identity()}

    def for_data(self, shape: DataShape) -> "Config":
        """This configuration on top of its model's recipe for data of this shape."""
        architecture = architecture_of(self.model.name)
        recipe = architecture.recipe(shape)
        model = {k: v for k, v in recipe.get("model", {}).items() if k in architecture.Config.model_fields}
        train = recipe.get("train", {})
        if self.train.schedule == "plateau":
            train = train | PLATEAU_DEFAULTS
        return Config.parse(merge({"model": model, "train": train}, self.given()))


PLATEAU_DEFAULTS = {"epochs": 100, "patience": 2, "checks_per_epoch": 1, "average_epochs": 0}
"""The plateau schedule decides for itself when to stop, so a recipe's plan does not apply to it."""


def describe_models() -> list[dict[str, Any]]:
    """Each model's name, description and the names of its settings."""
    entries = {
        AUTO: (
            "Tries several models, with and without count features, and blends the useful ones.",
            DeepConfig,
        )
    }
    described = entries | {
        name: (architecture_of(name).describe(), architecture_of(name).Config) for name in model_names()
    }
    return [
        {
            "name": name,
            "description": description,
            "settings": [key for key in config.model_fields if key != "name"],
        }
        for name, (description, config) in described.items()
    ]


def build_config(source: ConfigSource, *overrides: Mapping[str, Any], **shortcuts: Any) -> Config:
    """A file's or a mapping's settings, then `overrides`, then any of `label`, `model` and `seed`."""
    keys = {"label": "data.label", "model": "model.name", "seed": "train.seed"}
    named = {keys[name]: value for name, value in shortcuts.items() if value is not None}
    return Config.parse(merge(_sections(read_settings(source)), *overrides, named))


def read_settings(source: ConfigSource) -> Mapping[str, Any]:
    if source is None or isinstance(source, Mapping):
        return source or {}
    settings = parse_yaml(Path(source).read_bytes(), str(source))
    if not isinstance(settings, Mapping | None):
        raise UserError(f"{source} must hold sections of settings, such as 'model:' and 'train:'.")
    return settings or {}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Settings from `KEY=VALUE` texts. A value is YAML, so `[400, 400]` is a list."""
    layers = []
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as train.epochs=3, not '{assignment}'.")
        layers.append(_sections({key.strip(): parse_yaml(value, f"The value of {key}")}))
    return merge(*layers)


def _sections(given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    for name, section in merge(given).items():
        if name not in SECTIONS:
            dotted = [f"{owner}.{key}" for owner, config in _OWNERS.items() for key in config.model_fields]
            exact = [key for key in dotted if key.endswith(f".{name}")]
            hint = f" Did you mean '{exact[0]}'?" if exact else did_you_mean(str(name), [*SECTIONS, *dotted])
            raise UserError(f"Unknown setting '{name}'.{hint} The sections are {', '.join(SECTIONS)}.")
        if name == "model" and isinstance(section, str):
            section = {"name": section}
        if not isinstance(section, Mapping | None):
            raise UserError(f"'{name}' must hold settings as KEY: VALUE, not {section!r}.")
        sections[name] = dict(section or {})
    return sections
