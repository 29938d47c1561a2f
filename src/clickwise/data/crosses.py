"""The fields that `data.crosses` asks for."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from clickwise.fields import FIRST_ID, Field


@dataclass(frozen=True)
class Cross:
    """The combination of `id` fields: key = (key * multiplier + id) % buckets, over the fields in turn.

    Each combination has its own bucket, unless there are more of them than `over` allows.
    """

    parts: tuple[str, ...]
    multipliers: tuple[int, ...]
    buckets: int

    @classmethod
    def over(cls, parts: list[Field], rows: int) -> Self:
        sizes = tuple(part.size for part in parts)
        buckets = min(max(2 * rows, 1000), 1_000_000)
        while any(math.gcd(buckets, size) > 1 for size in sizes):
            buckets += 1
        return cls(tuple(part.name for part in parts), sizes, min(buckets, math.prod(sizes)))

    @property
    def field(self) -> Field:
        return Field(" x ".join(self.parts), size=FIRST_ID + self.buckets, crossed=True)

    def encode(self, ids: list[np.ndarray]) -> np.ndarray:
        key = np.zeros(len(ids[0]), np.int64)
        for part, multiplier in zip(ids, self.multipliers, strict=True):
            key = (key * multiplier + part) % self.buckets
        return FIRST_ID + key
