"""Training each field's unknown row."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from clickwise.fields import FIRST_ID, UNKNOWN, Field, id_columns
from clickwise.rows import Rows

_CHUNK_ROWS = 1 << 15


class Unknowns:
    """Shows some known ids as unknown.

    An id that training never saw is like one that it saw once, and unlike the average id. So in a share of
    the rows, ids seen once stand in for unknown ones. A field that has none lends a random id now and then.
    """

    def __init__(self, rows: Rows, fields: Sequence[Field], share: float, device: torch.device) -> None:
        self.share = share
        sizes = np.array([field.size for field in fields if field.kind == "id"], np.int64)
        columns, starts = np.array(list(id_columns(fields).values()), np.int64), sizes.cumsum() - sizes
        seen = np.zeros(sizes.sum(), np.int32)
        for chunk in rows.chunks(_CHUNK_ROWS):
            np.add.at(seen, (chunk.ids[:, columns] + starts).ravel(), np.int32(1))
        once = seen == 1
        once[starts[:, None] + np.arange(FIRST_ID)] = False
        lacking = [not once[start : start + size].any() for start, size in zip(starts, sizes, strict=True)]
        self.lenders = columns[np.array(lacking, bool) & (seen[starts + UNKNOWN] == 0)].tolist()
        self.columns, self.starts, self.once = (
            torch.from_numpy(x).to(device) for x in (columns, starts, once)
        )

    def show_in(self, ids: Tensor, step: int) -> None:
        """Change a batch in place. Its rows are in random order, so the first ones are a random choice."""
        if not self.share:
            return
        first = ids[: math.ceil(self.share * len(ids))]
        known = first[:, self.columns]
        first[:, self.columns] = known.masked_fill(self.once[known + self.starts], UNKNOWN)
        if self.lenders:
            ids[-1, self.lenders[step % len(self.lenders)]] = UNKNOWN
