"""Default settings that follow the size of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clickwise.fields import Field


@dataclass(frozen=True)
class DataShape:
    """What a recipe may know of the training rows."""

    rows: int
    fields: Sequence[Field]


def deep_recipe(shape: DataShape) -> dict[str, Any]:
    return {"train": {"batch_size": 2048, "lr": 0.003, "embedding_l2": 0.02, "epochs": 6}}


def shallow_recipe(shape: DataShape) -> dict[str, Any]:
    return {"train": {"batch_size": 2048, "lr": 0.02, "embedding_l2": 1 / shape.rows, "epochs": 10}}
