"""Random input for a network, to trace, export or check it with."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from clickwise.fields import FIRST_ID, MISSING, Field


def random_batch(fields: Sequence[Field], rows: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Encoded rows, (ids, values). Their lists have every length, from empty to full."""
    rng, sizes = np.random.default_rng(seed), {field.name: field.size for field in fields}
    ids, values = [], []
    for field in fields:
        size = sizes[field.shares or field.name]
        own_ids = rng.integers(min(FIRST_ID, size - 1), size, (rows, field.id_count))
        own_values = rng.normal(size=(rows, field.value_count))
        if field.kind == "list":
            padding = np.arange(field.width)[::-1] >= np.arange(rows)[::-1, None] % (field.width + 1)
            own_ids[padding] = MISSING
        if field.timed:
            times = rng.exponential(1800, own_values.shape).cumsum(axis=1)
            own_values = np.where(padding, 0, times[:, -1:] - times)
        ids.append(own_ids)
        values.append(own_values)
    return torch.from_numpy(np.hstack(ids)).int(), torch.from_numpy(np.hstack(values)).float()
