"""Columns whose cells are lists: tag sets, histories and pretrained vectors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickwise.data import arrow
from clickwise.data.cells import BadCell, id_texts
from clickwise.data.columns import Cells, Column, LookUp
from clickwise.data.config import DataConfig
from clickwise.data.limits import MAX_LIST_LENGTH
from clickwise.data.numbers import numbers, single
from clickwise.data.source import Batch
from clickwise.data.times import COUNTER, NO_TIME, times
from clickwise.fields import MISSING, Field

SEPARATORS = "|,;^ "


def as_lists(array: pa.Array, separators: str) -> pa.Array:
    """A column of lists. Text is cut at any of `separators`, and may be written like ['a', 'b']."""
    if arrow.is_list(array):
        return array
    texts = pc.utf8_trim(id_texts(array), "[] \t\r\n")
    for other in separators[1:]:
        texts = pc.replace_substring(texts, other, separators[0])
    pieces = pc.split_pattern(texts, separators[0])
    return arrow.from_lengths(arrow.lengths(pieces), pc.utf8_trim(pieces.flatten(), "'\" "))


@contextmanager
def _items(batch: Batch, name: str, separators: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """Yield the items of all rows, and each item's row."""
    with batch.reading(name) as array:
        lists = as_lists(array, separators)
        counts = arrow.lengths(lists)
        if counts.max() > MAX_LIST_LENGTH:
            problem = f"the list has {counts.max():,} items, and the limit is {MAX_LIST_LENGTH:,}."
            raise BadCell(problem, int(counts.argmax()))
        rows = np.repeat(np.arange(len(lists)), counts)
        try:
            yield arrow.plain(lists.flatten()), rows
        except BadCell as error:
            error.row = int(rows[error.row])
            raise


def _latest(items: np.ndarray, rows: np.ndarray, count: int, limit: int) -> np.ndarray:
    """Each of `count` rows' last `limit` items, padded with zeros on the left."""
    sizes = np.bincount(rows, minlength=count)
    width = max(1, min(limit, int(sizes.max())))
    places = np.arange(len(rows)) - np.cumsum(sizes)[rows] + width
    kept = places >= 0
    matrix = np.zeros((count, width), items.dtype)
    matrix[rows[kept], places[kept]] = items[kept]
    return matrix


def _fit_width(matrix: np.ndarray, width: int) -> np.ndarray:
    if matrix.shape[1] >= width:
        return matrix[:, -width:]
    return np.concatenate([np.zeros((len(matrix), width - matrix.shape[1]), matrix.dtype), matrix], axis=1)


@dataclass(frozen=True)
class ItemList(Column):
    """Ids from oldest to latest. Empty items are dropped, and the latest `width` are kept."""

    width: int = 1
    separators: str = SEPARATORS
    shares: str | None = None
    times: str | None = None
    kind = "list"

    @property
    def vocabulary(self) -> str:
        return self.shares or self.name

    def read(self, batch: Batch, look_up: LookUp, decimal: str | None) -> Cells:
        with _items(batch, self.name, self.separators) as (items, rows):
            ids = look_up(self.vocabulary, items)
        present = ids != MISSING
        matrix = _latest(ids[present], rows[present], len(batch), self.width)
        if self.times is None:
            return Cells(matrix)
        return Cells(matrix, self._ages(batch, self.times, rows, present))

    def _ages(self, batch: Batch, name: str, rows: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Each item's seconds before the latest."""
        with _items(batch, name, SEPARATORS.strip() if " " not in self.separators else SEPARATORS) as (
            cells,
            own,
        ):
            micros, _ = times(cells, COUNTER)
        # Where a row has a time for every item, an empty item's time goes with it.
        paired = np.bincount(own, minlength=len(batch)) == np.bincount(rows, minlength=len(batch))
        kept = micros != NO_TIME
        kept[paired[own]] &= present[paired[rows]]
        micros, own, rows = micros[kept], own[kept], rows[present]
        with batch.reading(name):
            if not np.array_equal(own, rows):
                found, wanted = (np.bincount(part, minlength=len(batch)) for part in (own, rows))
                row = int((found != wanted).argmax())
                raise BadCell(f"there are {found[row]} times for {wanted[row]} items of '{self.name}'.", row)
            backwards = (np.diff(micros) < 0) & (np.diff(rows) == 0)
            if backwards.any():
                raise BadCell("the times must run from oldest to latest.", int(rows[backwards.argmax()]))
        latest = micros[np.searchsorted(rows, rows, "right") - 1]
        return _latest(((latest - micros) / 1e6).astype(np.float32), rows, len(batch), self.width)

    def encode(self, cells: Cells) -> Cells:
        return Cells(*(None if part is None else _fit_width(part, self.width) for part in cells[:2]))

    def fields(self, sizes: Mapping[str, int]) -> list[Field]:
        size = 0 if self.shares else sizes[self.name]
        return [Field(self.name, "list", size, self.width, self.shares, timed=self.times is not None)]


@dataclass(frozen=True)
class Vector(Column):
    """`width` numbers, divided by `scale` and clipped to +-100. What is missing becomes 0."""

    width: int = 1
    scale: float = 1.0
    kind = "vector"

    def read(self, batch: Batch, look_up: LookUp, decimal: str | None) -> Cells:
        with _items(batch, self.name, SEPARATORS + "\n") as (items, rows):
            if items.type == arrow.TEXT:  # Two separators in a row, as in "1, 2", leave an empty piece.
                filled = arrow.floats(pc.binary_length(items)) != 0
                items, rows = items.filter(arrow.from_numpy(filled)), rows[filled]
            values, stray = numbers(items)
        counts = np.bincount(rows, minlength=len(batch))
        empty = (counts <= 1) & (np.bincount(rows, ~np.isnan(values) | stray, len(batch)) == 0)
        wrong = (counts != self.width) & ~empty
        with batch.reading(self.name):
            if wrong.any():
                row = int(wrong.argmax())
                raise BadCell(f"the vector has {counts[row]} numbers, not {self.width}.", row)
        matrix = _fit_width(_latest(single(values), rows, len(batch), self.width), self.width)
        return Cells(None, np.nan_to_num(matrix), np.bincount(rows, stray, len(batch)) > 0)

    def fit(self, sample: np.ndarray, rows: int, config: DataConfig) -> "Vector | None":
        if (sample == sample[0]).all():
            return None
        return replace(self, scale=float(np.quantile(np.abs(sample[sample != 0]), 0.68, method="lower")))

    def encode(self, cells: Cells) -> Cells:
        assert cells.values is not None
        return Cells(None, np.clip(cells.values.astype(np.float64) / self.scale, -100, 100))

    def fields(self, sizes: Mapping[str, int]) -> list[Field]:
        return [Field(self.name, "vector", width=self.width)]
