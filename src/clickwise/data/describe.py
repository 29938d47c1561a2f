"""A prepared log's schema as YAML that `--config` accepts, with the reasons as comments."""

import math
import re
from typing import Any

import yaml

from clickwise.data.columns import Binned, Column
from clickwise.data.config import DataConfig
from clickwise.data.encoder import Encoder
from clickwise.data.lists import ItemList
from clickwise.data.prepare import Prepared
from clickwise.data.vocabulary import Vocabulary

_SETTINGS = {
    "categorical": "categorical",
    "numeric": "numeric",
    "time": "timestamps",
    "list": "lists",
    "vector": "vectors",
}
_COMMENT_COLUMN = 30


def describe(prepared: Prepared) -> str:
    encoder, reasons = prepared.encoder, prepared.reasons
    config = encoder.config
    groups: dict[str, list[str]] = {setting: [] for setting in (*_SETTINGS.values(), "ignore")}
    for column in encoder.columns:
        entry = (
            f"{_flow(column.name)}: {_flow(_list_options(column, config))}"
            if column.kind == "list"
            else f"- {_flow(column.name)}"
        )
        groups[_SETTINGS[column.kind]].append(
            _line(f"    {entry}", reasons[column.name] + _size(column, encoder))
        )
    used = {config.label, config.weight, *(column.name for column in encoder.columns)}
    groups["ignore"] = [
        _line(f"    - {_flow(name)}", why) for name, why in reasons.items() if name not in used
    ]

    rows = f"{len(prepared.train):,} training rows, {encoder.click_share:.2%} of them clicks"
    lines = [_line("", f"{rows}; {len(prepared.valid):,} validation rows.")]
    lines += [_line("", notice) for notice in prepared.notices if " is left out: " not in notice]
    lines += ["data:", _line(f"  label: {_flow(config.label)}", reasons[encoder.label])]
    others = config.model_dump(mode="json", exclude_defaults=True, exclude={"label", *groups})
    lines += [f"  {key}: {_flow(value)}" for key, value in others.items()]
    for setting, entries in groups.items():
        lines += [f"  {setting}:", *entries] if entries else []
    return "\n".join(lines)


def _list_options(column: Column, config: DataConfig) -> dict[str, Any]:
    if not isinstance(column, ItemList):
        return {}
    options = {"separator": column.separators[0], "shares": column.shares or False}
    given = config.lists[column.name].model_dump(exclude_defaults=True) if column.name in config.lists else {}
    return options | {"times": column.times or False} | given


def _size(column: Column, encoder: Encoder) -> str:
    if isinstance(column, Binned):
        return f"; {len(column.edges) + 1} bins"
    vocabulary = encoder.vocabularies.get(column.name)
    return f"; {len(vocabulary.texts):,} ids" if isinstance(vocabulary, Vocabulary) else ""


def _flow(value: Any) -> str:
    """A value on one line. Text is quoted unless it is plainly a word."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    style = '"' if isinstance(value, str) and not re.fullmatch(r"[A-Za-z_]\w*", value) else None
    return yaml.safe_dump(value, default_style=style, allow_unicode=True, width=math.inf).split("\n")[0]


def _line(text: str, comment: str) -> str:
    comment = "".join(character if character.isprintable() else " " for character in comment)
    return f"{text:{_COMMENT_COLUMN}}  # {comment}" if text else f"# {comment}"
