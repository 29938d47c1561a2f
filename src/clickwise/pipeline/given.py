"""Settings as users give them: a YAML file, `--set` or a mapping. Nothing here needs PyTorch."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from clickwise.errors import UserError, did_you_mean
from clickwise.settings import SECTIONS, Settings, merge
from clickwise.yaml_text import parse_yaml

ConfigSource = Mapping[str, Any] | str | os.PathLike[str] | None
Sections = dict[str, dict[str, Any]]


def gather_settings(source: ConfigSource, *overrides: Mapping[str, Any], **shortcuts: Any) -> Sections:
    """A file's or a mapping's settings, then `overrides`, then any of `label`, `model` and `seed`."""
    keys = {"label": "data.label", "model": "model.name", "seed": "train.seed"}
    named = {keys[name]: value for name, value in shortcuts.items() if value is not None}
    return in_sections(merge(in_sections(_read(source)), *overrides, named))


def _read(source: ConfigSource) -> Mapping[str, Any]:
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
        layers.append(in_sections({key.strip(): parse_yaml(value, f"The value of {key}")}))
    return merge(*layers)


def in_sections(given: Mapping[str, Any]) -> Sections:
    sections: Sections = {name: {} for name in SECTIONS}
    for name, section in merge(given).items():
        if name not in SECTIONS:
            raise UserError(
                f"Unknown setting '{name}'.{_hint(str(name))} The sections are {', '.join(SECTIONS)}."
            )
        if name == "model" and isinstance(section, str):
            section = {"name": section}
        if not isinstance(section, Mapping | None):
            raise UserError(f"'{name}' must hold settings as KEY: VALUE, not {section!r}.")
        sections[name] = dict(section or {})
    return sections


def _hint(name: str) -> str:
    from clickwise.data.config import DataConfig
    from clickwise.data.counts_config import CountConfig
    from clickwise.models import DeepConfig
    from clickwise.training.config import TrainConfig

    owners: tuple[type[Settings], ...] = DataConfig, DeepConfig, TrainConfig, CountConfig
    dotted = [
        f"{section}.{key}"
        for section, config in zip(SECTIONS, owners, strict=True)
        for key in config.model_fields
    ]
    exact = [key for key in dotted if key.endswith(f".{name}")]
    return f" Did you mean '{exact[0]}'?" if exact else did_you_mean(name, [*SECTIONS, *dotted])
