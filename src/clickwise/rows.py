"""Encoded rows, in memory or memory-mapped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Rows:
    """N encoded rows, laid out as `clickwise.fields.Field` describes."""

    ids: np.ndarray
    """int32, N x ids."""
    values: np.ndarray
    """float32, N x values. It may have no columns."""
    labels: np.ndarray | None = None
    """float32, 0 or 1."""
    weights: np.ndarray | None = None
    """float32. None means that every row counts once."""
    times: np.ndarray | None = None
    """int64 that orders the rows, where a time column is named."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: slice | np.ndarray) -> "Rows":
        arrays: list = [None if array is None else _select(array, index) for array in self._arrays()]
        return Rows(*arrays)

    @property
    def clicks(self) -> np.ndarray:
        """The labels, of rows that are known to have them."""
        assert self.labels is not None
        return self.labels

    def chunks(self, size: int) -> Iterator["Rows"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    @staticmethod
    def concatenate(parts: Sequence["Rows"]) -> "Rows":
        columns = zip(*(part._arrays() for part in parts), strict=True)
        joined: list = [None if arrays[0] is None else np.concatenate(arrays) for arrays in columns]
        return Rows(*joined)

    def _arrays(self) -> list:
        return [getattr(self, field.name) for field in fields(self)]


def _select(array: np.ndarray, index: slice | np.ndarray) -> np.ndarray:
    """`take` gathers short rows several times as fast as indexing, but it first copies a strided array."""
    if isinstance(index, np.ndarray) and index.dtype.kind == "i" and array.flags.c_contiguous:
        return np.asarray(array).take(index, axis=0)
    return array[index]
