"""Default settings that follow the size of the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clickwise.fields import Field, id_columns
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
        columns = id_columns(fields).values()
        signal = max((_agreement(sample.ids[:, column], labels) for column in columns), default=0.0)
        return DataShape(len(rows), fields, min(max(signal, 0.0), 1.0), counted)


def _agreement(ids: np.ndarray, labels: np.ndarray) -> float:
    """The intraclass correlation of standardised labels within ids, less three standard errors."""
    _, groups, sizes = np.unique(ids, return_inverse=True, return_counts=True)
    products = (np.bincount(groups, labels) ** 2 - np.bincount(groups, labels**2)) / sizes
    return float(products.sum() - 3 * np.sqrt(2 * (1 - 1 / sizes).sum())) / max(len(ids) - len(sizes), 1)


def deep_recipe(shape: DataShape) -> dict[str, Any]:
    """For networks with batch normalisation.

    The normalisation undoes any shrinking of the whole table, so L2 here sets how fast a rare id is
    forgotten between its rows. It must be far stronger on a small log than on a large one.
    """
    rows = shape.rows
    small, large = rows < 100_000, rows > 2_000_000
    epochs, l2 = _clip(round(10 * (30_000 / rows) ** 0.28), 1, 12), 5000 / rows
    if shape.counted:
        # Counts already hold what repeated passes would memorise.
        epochs, l2 = math.ceil(epochs / 4), 5 * l2
    return {
        "model": {
            "embedding_dim": 8 if shape.counted else 16,
            "hidden": (128, 64) if small else (400, 400) if large else (256, 128),
            "dropout": 0.1 if small else 0.05,
            "init_std": 0.01 if small else 0.0001,
        },
        "train": {
            "batch_size": _batch_size(rows),
            "lr": 0.002 if large else 0.003,
            "embedding_l2": min(l2, 1.0),
            "epochs": epochs,
            "patience": 4,
            "bin_jitter": _bin_jitter(shape),
            "average_epochs": min(1.0, 500_000 / rows),
        },
    }


def shallow_recipe(shape: DataShape) -> dict[str, Any]:
    """For models whose logit is a polynomial of the table.

    L2 is a Gaussian prior. Its variance is what the fields seem to explain, shared among them.
    """
    # Counts stand in for the rare ids that need a wide prior.
    signal = 0.0 if shape.counted else shape.signal
    variance = min((1.5 + 40 * signal**2) / len(shape.fields), 4.0)
    return {
        "model": {"init_std": 0.01},
        "train": {
            "batch_size": min(2 * _batch_size(shape.rows), 4096),
            "lr": 0.02 + 0.05 * signal,
            "embedding_l2": 1 / (variance * shape.rows),
            "epochs": _clip(round(8 * (200_000 / shape.rows) ** 0.4), 1, 3 if shape.counted else 8),
            "patience": 4,
            "bin_jitter": _bin_jitter(shape),
        },
    }


def _bin_jitter(shape: DataShape) -> float:
    """Bins share what they learn only where each has few, noisy rows."""
    return min(0.5, 5000 / shape.rows) * (1 - shape.signal) if shape.rows < 100_000 else 0.0


def _batch_size(rows: int) -> int:
    return _clip(2 ** round(math.log2(0.45 * rows ** (2 / 3))), 32, 4096)


def _clip(number: int, least: int, most: int) -> int:
    return min(max(number, least), most)
