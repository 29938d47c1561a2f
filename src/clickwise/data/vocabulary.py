"""From the cells of a categorical column to ids."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from clickwise.data import arrow, kernels, scratch
from clickwise.data.cells import SPELLINGS, BadCell, each, id_text, id_texts, per_distinct
from clickwise.data.limits import MAX_ID_LENGTH
from clickwise.fields import FIRST_ID, MISSING, UNKNOWN

_WORDS = np.array([int.from_bytes(word.encode(), "little") for word in SPELLINGS], np.int64)


class TextTable:
    """Numbers distinct ids in order of arrival, from `FIRST_ID`."""

    def __init__(self) -> None:
        self.count = 0
        self._slots = np.zeros((2, 2), np.int64)
        self._offsets = np.zeros(1, np.int64)
        self._data = np.zeros(0, np.uint8)

    @property
    def texts(self) -> pa.Array:
        return arrow.from_text_buffers(self._offsets[: self.count + 1], self._data)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._slots, self._offsets, self._data

    def add(self, array: pa.Array) -> np.ndarray:
        return self._ids(array, grow=True)

    def find(self, array: pa.Array) -> np.ndarray:
        return self._ids(array, grow=False)

    def _ids(self, array: pa.Array, grow: bool) -> np.ndarray:
        texts = id_texts(array)
        ids = self.look_up(texts, grow, check=True)
        if len(ids) and ids.min() == kernels.IRREGULAR:
            rows = np.flatnonzero(ids == kernels.IRREGULAR)
            try:
                spelled, places = per_distinct(texts.take(arrow.from_numpy(rows)), id_text)
            except BadCell as error:
                error.row = int(rows[error.row])
                raise
            ids[rows] = self.look_up(arrow.from_texts(spelled), grow, check=False)[places]
        return ids

    def look_up(self, texts: pa.Array, grow: bool, check: bool) -> np.ndarray:
        """Without `check`, the texts must be spelled as `id_text` spells them."""
        if not len(texts):
            return np.empty(0, np.int32)
        offsets, data = arrow.text_buffers(texts)
        if grow:
            self._reserve(self.count + len(texts), self._offsets[self.count] + offsets[-1] - offsets[0])
        table = (*self.arrays, self.count)
        ids, self.count = kernels.look_up(offsets, data, *table, grow, check, _WORDS, MAX_ID_LENGTH)
        if texts.null_count:
            ids *= ~arrow.nulls(texts)
        return ids

    def _reserve(self, count: int, size: int) -> None:
        self._offsets = scratch.extended(self._offsets, count + 1)
        self._data = scratch.extended(self._data, size)
        if 3 * count > 2 * len(self._slots):
            slots = scratch.zeros((1 << (count * 3 // 2).bit_length(), 2), np.int64)
            kernels.move_slots(self._slots, slots)
            self._slots = slots


class Vocabulary:
    """`texts[k]` has the id `FIRST_ID + k`. The index is built once, on first use."""

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts
        self.size = FIRST_ID + len(texts)

    def __reduce__(self) -> tuple:
        return Vocabulary, (self.texts,)

    def indexed(self) -> TextTable:
        table = TextTable()
        table.look_up(self.texts, grow=True, check=False)
        return table

    @cached_property
    def _table(self) -> TextTable:
        return self.indexed()

    def ids(self, array: pa.Array) -> np.ndarray:
        return self._table.find(array)


class Buckets:
    """In place of a vocabulary: the id is `FIRST_ID + MurmurHash3(text) % buckets`."""

    def __init__(self, buckets: int) -> None:
        self.buckets = buckets
        self.size = FIRST_ID + buckets

    def indexed(self) -> TextTable:
        return TextTable()

    def ids(self, array: pa.Array) -> np.ndarray:
        table = TextTable()
        places = table.add(array)
        return np.r_[MISSING, UNKNOWN, self.hashed(*arrow.text_buffers(table.texts))].astype(np.int32)[places]

    def hashed(self, offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
        return (FIRST_ID + kernels.murmur(offsets, data) % self.buckets) * (offsets[1:] > offsets[:-1])


class Vocabularies:
    """Several vocabularies side by side, so that a few rows take one call for all their columns."""

    def __init__(self, vocabularies: Sequence[Vocabulary | Buckets]) -> None:
        tables = [vocabulary.indexed().arrays for vocabulary in vocabularies]
        self._arrays = [np.concatenate(arrays) for arrays in zip(*tables, strict=True)]
        self._bounds = np.cumsum([(0, 0, 0), *(tuple(map(len, table)) for table in tables)], axis=0)
        self._hashed = [(column, own) for column, own in enumerate(vocabularies) if isinstance(own, Buckets)]

    def ids(self, cells: Sequence[Any]) -> np.ndarray:
        """Columns x rows, from Python values given column after column. A `BadCell`'s row is its place."""
        try:
            texts = [cell if type(cell) is str else "" if cell is None else id_text(cell) for cell in cells]
            ids = self._look_up(texts, check=True)
            if ids.min() == kernels.IRREGULAR:
                for place in np.flatnonzero(ids == kernels.IRREGULAR).tolist():
                    texts[place] = id_text(texts[place])
                ids = self._look_up(texts, check=False)
        except BadCell:
            each(id_text, cells)
            raise
        for column, buckets in self._hashed:
            ids[column] = buckets.hashed(*arrow.pack(texts[column * ids.shape[1] :][: ids.shape[1]]))
        return ids

    def _look_up(self, texts: list[str], check: bool) -> np.ndarray:
        return kernels.look_up_columns(
            *arrow.pack(texts), *self._arrays, self._bounds, check, _WORDS, MAX_ID_LENGTH
        )
