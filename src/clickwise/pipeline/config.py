"""The one configuration that serves the YAML file, `--set`, the Python call and a study's grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clickwise.data.config import DataConfig
from clickwise.data.counts_config import CountConfig
from clickwise.models import DeepConfig, ModelConfig
from clickwise.models.recipes import DataShape
from clickwise.models.registry import architecture_of, model_names, parse_model_config
from clickwise.pipeline.given import ConfigSource, gather_settings, in_sections
from clickwise.settings import SECTIONS, merge
from clickwise.training.config import TrainConfig

AUTO = "auto"


@dataclass(frozen=True)
class Config:
    """Validated settings. Those that the user left out are filled in by `for_data`."""

    data: DataConfig
    model: ModelConfig
    train: TrainConfig
    counts: CountConfig

    @staticmethod
    def parse(given: Mapping[str, Any]) -> "Config":
        sections = in_sections(given)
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


def build_config(source: ConfigSource, *overrides: Mapping[str, Any], **shortcuts: Any) -> Config:
    """`gather_settings`, validated."""
    return Config.parse(gather_settings(source, *overrides, **shortcuts))


def describe_models() -> list[dict[str, Any]]:
    """Each model's name, description and the names of its settings."""
    auto = "Tries several models, with and without count features, and blends the useful ones."
    described: list[tuple[str, str, type[ModelConfig]]] = [(AUTO, auto, DeepConfig)]
    described += [(n, architecture_of(n).describe(), architecture_of(n).Config) for n in model_names()]
    return [
        {"name": name, "description": text, "settings": [key for key in config.model_fields if key != "name"]}
        for name, text, config in described
    ]
