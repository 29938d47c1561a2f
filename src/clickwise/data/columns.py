"""How each kind of column becomes fields.

A column is encoded in two steps. `read` turns cells into arrays and needs nothing that is fitted, so a
training log is parsed only once. `encode` turns those arrays into ids and values.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from clickwise.data import kernels
from clickwise.data.config import DataConfig
from clickwise.data.numbers import numbers, single
from clickwise.data.source import Batch
from clickwise.data.times import ISO, NO_TIME, hours, times, weekdays
from clickwise.fields import FIRST_ID, MISSING, Field

LookUp = Callable[[str, pa.Array], np.ndarray]
"""From a vocabulary's name and cells to ids."""


class Cells(NamedTuple):
    """A column of one batch, once read. Each array has one entry or one line per row."""

    ids: np.ndarray | None = None
    values: np.ndarray | None = None
    stray: np.ndarray | None = None


@dataclass(frozen=True)
class Column:
    """An input column. This base class is one that only accompanies another, and has no field."""

    name: str
    kind: ClassVar[str] = "list"

    @property
    def vocabulary(self) -> str | None:
        """The name of the vocabulary that gives this column its ids."""
        return None

    def read(self, batch: Batch, look_up: LookUp, decimal: str | None) -> Cells:
        return Cells()

    def fit(self, sample: np.ndarray, rows: int, config: DataConfig) -> "Column | None":
        """Learn from a sample of the values of `rows` training rows. None if they never vary."""
        return self

    def encode(self, cells: Cells) -> Cells:
        return cells

    def fields(self, sizes: Mapping[str, int]) -> list[Field]:
        return []


@dataclass(frozen=True)
class Categorical(Column):
    kind = "categorical"

    @property
    def vocabulary(self) -> str:
        return self.name

    def read(self, batch: Batch, look_up: LookUp, decimal: str | None) -> Cells:
        with batch.reading(self.name) as array:
            return Cells(look_up(self.name, array))

    def fields(self, sizes: Mapping[str, int]) -> list[Field]:
        return [Field(self.name, size=sizes[self.name])]


@dataclass(frozen=True)
class Numeric(Column):
    """A quantity that is not fitted yet. It becomes `Binned` or `Scaled`."""

    kind = "numeric"

    def read(self, batch: Batch, look_up: LookUp, decimal: str | None) -> Cells:
        with batch.reading(self.name) as array:
            values, stray = numbers(array, decimal)
        return Cells(None, single(values), stray)

    def fit(self, sample: np.ndarray, rows: int, config: DataConfig) -> "Numeric | None":
        known = np.sort(sample[~np.isnan(sample)])
        if not len(known) or (known[0] == known[-1] and len(known) == len(sample)):
            return None
        if config.numbers == "value":
            return Scaled.over(self.name, known)
        return Binned.over(self.name, known, config.bins or min(100, max(8, round(rows ** (1 / 3) / 2))))


@dataclass(frozen=True)
class Binned(Numeric):
    """The id is `FIRST_ID` plus the number of edges below the value, compared in float32. NaN is missing."""

    edges: tuple[float, ...] = ()

    @classmethod
    def over(cls, name: str, ordered: np.ndarray, count: int) -> Self:
        values, repeats = np.unique(ordered, return_counts=True)
        if len(values) > count:
            cuts = np.searchsorted(np.cumsum(repeats), np.arange(1, count) * len(ordered) / count)
            before_common = np.flatnonzero(repeats[1:] * count >= len(ordered))
            values = values[np.unique([*cuts, *before_common, len(values) - 1])]
        return cls(name, tuple(values[:-1].tolist()))

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.array([self.edges], np.float32)

    def encode(self, cells: Cells) -> Cells:
        assert cells.values is not None
        return Cells(kernels.bins(np.ascontiguousarray(cells.values[:, None]), self._edges))

    def fields(self, sizes: Mapping[str, int]) -> list[Field]:
        return [Field(self.name, size=FIRST_ID + len(self.edges) + 1, ordered=True)]


@dataclass(frozen=True)
class Scaled(Numeric):
    """Value x vector. The value is (clip(x, low, high) - low) / (high - low), in float32.

    With `log`, x is first replaced by sign(x) log(1 + |x|). NaN has the id `MISSING` and the value 1.
    """

    low: float = 0.0
    high: float = 1.0
    log: bool = False

    @classmethod
    def over(cls, name: str, ordered: np.ndarray) -> Self:
        ordered = np.clip(ordered, -1e30, 1e30)
        trim = math.ceil(len(ordered) / 1000) if len(ordered) >= 20 else 0
        ends = ordered[[trim, -1 - trim]] if ordered[trim] < ordered[-1 - trim] else ordered[[0, -1]]
        bulk = float(ordered[len(ordered) * 3 // 4] - ordered[len(ordered) // 4])
        log = float(ends[1] - ends[0]) > max(10 * bulk, 1)
        low, high = (_signed_log(ends) if log else ends).tolist()
        return cls(name, low, high, log) if low < high else cls(name, min(low, 0) - 1, max(high, 0) + 1, log)

    def encode(self, cells: Cells) -> Cells:
        assert cells.values is not None
        values, low, high = cells.values, np.float32(self.low), np.float32(self.high)
        scaled = (np.minimum(np.maximum(_signed_log(values) if self.log else values, low), high) - low) / (
            high - low
        )
        missing = np.isnan(values)
        return Cells(np.where(missing, MISSING, FIRST_ID), np.where(missing, np.float32(1), scaled))

    def fields(self, sizes: Mapping[str, int]) -> list[Field]:
        return [Field(self.name, "value", FIRST_ID + 1)]


def _signed_log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))


_PARTS = {"hour": (hours, 24), "weekday": (weekdays, 7)}


@dataclass(frozen=True)
class Timestamp(Column):
    """The fields `name.hour` and `name.weekday`, where they vary in training."""

    format: str = ISO
    parts: tuple[str, ...] = tuple(_PARTS)
    kind = "time"

    def read(self, batch: Batch, look_up: LookUp, decimal: str | None) -> Cells:
        with batch.reading(self.name) as array:
            return Cells(None, *times(array, self.format))

    def fit(self, sample: np.ndarray, rows: int, config: DataConfig) -> "Timestamp | None":
        known = sample[sample != NO_TIME]
        parts = tuple(part for part, (of, _) in _PARTS.items() if len(np.unique(of(known))) > 1)
        return replace(self, parts=parts) if parts else None

    def encode(self, cells: Cells) -> Cells:
        assert cells.values is not None
        ids = np.stack([FIRST_ID + _PARTS[part][0](cells.values) for part in self.parts], axis=1)
        return Cells(ids * (cells.values != NO_TIME)[:, None])

    def fields(self, sizes: Mapping[str, int]) -> list[Field]:
        return [Field(f"{self.name}.{part}", size=FIRST_ID + _PARTS[part][1]) for part in self.parts]
