"""Default settings that follow the size of the data."""

import math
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
    """For networks with batch normalisation."""
    rows = shape.rows
    hidden = (128, 64) if rows < 50_000 else (256, 128)
    return {
        "model": {"embedding_dim": 16, "hidden": hidden, "dropout": 0.2, "init_std": 0.01},
        "train": {
            "batch_size": _batch_size(rows),
            "lr": 0.003,
            "embedding_l2": min(3000 / rows, 0.5),
            "epochs": 6,
            "patience": 3,
            "average_epochs": 1,
        },
    }


def shallow_recipe(shape: DataShape) -> dict[str, Any]:
    """For models whose logit is a polynomial of the table."""
    return {
        "model": {"init_std": 0.01},
        "train": {
            "batch_size": 2 * _batch_size(shape.rows),
            "lr": 0.03,
            "embedding_l2": 3 / shape.rows,
            "epochs": 8,
        },
    }


def _batch_size(rows: int) -> int:
    return min(max(2 ** round(math.log2(2 * math.sqrt(rows))), 32), 4096)
