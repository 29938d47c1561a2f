"""Teaching a network that neighbouring bins of a number are alike."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clickwise.fields import FIRST_ID, Field, id_columns

FEWEST_BINS = 8
"""With fewer, a neighbour is too different a value."""


class BinJitter:
    """Moves a share of the binned numbers to a neighbouring bin. Each bin has its own row, and no order."""

    def __init__(self, fields: Sequence[Field], share: float, device: torch.device) -> None:
        binned = [field for field in fields if field.ordered and field.size >= FIRST_ID + FEWEST_BINS]
        column_of = id_columns(fields)
        self.share = share if binned else 0.0
        self.columns = torch.tensor([column_of[field.name] for field in binned], device=device)
        self.highest = torch.tensor([field.size - 1 for field in binned], dtype=torch.int32, device=device)

    def apply_to(self, ids: Tensor) -> None:
        """Change a batch in place. Missing values stay missing."""
        if self.share:
            bins = ids[:, self.columns]
            draws = torch.rand(bins.shape, device=ids.device)
            moved = bins + (draws < self.share / 2).int() - (draws > 1 - self.share / 2).int()
            moved = moved.clamp(min=FIRST_ID).minimum(self.highest)
            ids[:, self.columns] = moved.where(bins >= FIRST_ID, bins)
