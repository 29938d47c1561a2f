"""Default settings that follow the size of the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clickwise.fields import Field, spans
from clickwise.rows import Rows

_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class DataShape:
    """What a recipe may know of the training rows."""

    rows: int
    fields: Sequence[Field]
    signal: float = 0.0
    """How much of the label's variance the most telling field explains: below 0.1 in most click logs."""
    counted: bool = False
    """Whether the fields include count features."""

    @staticmethod
    def of(rows: Rows, fields: Sequence[Field], *, counted: bool = False) -> "DataShape":
        sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
        labels = (sample.clicks - sample.clicks.mean()) / max(float(sample.clicks.std()), 1e-6)
        columns = [
            ids.start for field, (ids, _) in zip(fields, spans(fields), strict=True) if field.kind == "id"
        ]
        signal = max((_agreement(sample.ids[:, column], labels) for column in columns), default=0.0)
        return DataShape(len(rows), fields, min(max(signal, 0.0), 1.0), counted)


def _agreement(ids: np.ndarray, labels: np.ndarray) -> float:
    """The intraclass correlation of standardised labels within ids, less three standard errors."""
    _, groups, sizes = np.unique(ids, return_inverse=True, return_counts=True)
    products = (np.bincount(groups, labels) ** 2 - np.bincount(groups, labels**2)) / sizes
    return float(products.sum() - 3 * np.sqrt(2 * (1 - 1 / sizes).sum())) / max(len(ids) - len(sizes), 1)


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
