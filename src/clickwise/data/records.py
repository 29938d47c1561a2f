"""The low-latency path: a few dicts to encoded rows, by the same cell rules as whole columns."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from clickwise.data import arrow, kernels
from clickwise.data.cells import BadCell
from clickwise.data.columns import Binned, Categorical, Cells, Column, Numeric, Timestamp
from clickwise.data.config import fold
from clickwise.data.encoder import Chunk, Encoder, count_unknown, with_companions
from clickwise.data.formats.frames import Frame, from_cells
from clickwise.data.lists import SEPARATORS, as_lists
from clickwise.data.numbers import cell_numbers, single
from clickwise.data.source import Batch, require_columns
from clickwise.data.times import cell_times
from clickwise.data.vocabulary import Vocabularies
from clickwise.errors import UserError
from clickwise.fields import UNKNOWN
from clickwise.rows import Rows


def _getter(columns: Sequence[Column]) -> Callable[[Mapping], tuple]:
    names = [column.name for column in columns]
    if len(names) > 1:
        return itemgetter(*names)
    return (lambda record: (record[names[0]],)) if names else lambda record: ()


class RecordEncoder:
    """Ids and binned numbers are handled for all columns at once. Other kinds go column by column."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.categorical = [column for column in encoder.inputs if isinstance(column, Categorical)]
        self.numeric = [column for column in encoder.inputs if isinstance(column, Numeric)]
        self.others = [column for column in encoder.inputs if not isinstance(column, Categorical | Numeric)]
        self.other_columns = with_companions(self.others)
        self.getters = [_getter(group) for group in (self.categorical, self.numeric, self.other_columns)]
        self.vocabularies = Vocabularies([encoder.vocabularies[column.name] for column in self.categorical])
        self.id_places, self.number_places = (
            np.array([encoder.places[column.name][0].start for column in group], int)
            for group in (self.categorical, self.numeric)
        )
        edges = [column.edges if isinstance(column, Binned) else () for column in self.numeric]
        self.edges = np.full((len(edges), max(map(len, edges), default=0)), np.inf, np.float32)
        for line, own in zip(self.edges, edges, strict=True):
            line[: len(own)] = own
        self.unbinned = [pair for pair in enumerate(self.numeric) if not isinstance(pair[1], Binned)]
        self.nowhere = Frame({})

    def __call__(self, records: Sequence[Mapping]) -> Chunk:
        try:
            id_cells, number_cells, other_cells = [list(map(getter, records)) for getter in self.getters]
        except (KeyError, TypeError, IndexError):
            return self(self._respelled(records))
        ids = np.empty((len(records), self.encoder.widths[0]), np.int32)
        values = np.empty((len(records), self.encoder.widths[1]), np.float32)
        chunk = Chunk(Rows(ids, values), None, {}, {})
        if not records:
            return chunk
        if self.categorical:
            ids[:, self.id_places] = self._ids(id_cells, chunk.unknown)
        if self.numeric:
            numbers = self._numbers(number_cells, chunk.stray)
            ids[:, self.number_places] = kernels.bins(numbers, self.edges)
            for place, column in self.unbinned:
                self.encoder.fill(ids, values, column, Cells(None, numbers[:, place]))
        if self.others:
            self._fill_others(other_cells, chunk)
        self.encoder.fill_crosses(ids)
        return chunk

    def _respelled(self, records: Sequence[Mapping]) -> list[dict[str, Any]]:
        """With the model's own keys. A key that only some records have is missing in the others."""
        for row, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise UserError(f"Row {row + 1} is a {type(record).__name__}, not a dict of columns.")
        names = [column.name for column in self.encoder.columns]
        keys = {key: fold(str(key)) for record in records for key in record}
        try:
            require_columns(names, [str(key) for key in keys], "the rows")
        except UserError as error:
            absent = next(name for name in names if fold(name) not in keys.values())
            raise BadCell(str(error), 0, absent) from None
        folded = [{keys[key]: cell for key, cell in record.items()} for record in records]
        return [{name: record.get(fold(name)) for name in names} for record in folded]

    def _ids(self, rows: list[tuple], unknown: dict[str, int]) -> np.ndarray:
        try:
            ids = self.vocabularies.ids(list(chain.from_iterable(zip(*rows, strict=True))))
        except BadCell as error:
            place, row = divmod(error.row, len(rows))
            raise BadCell(error.problem, row, self.categorical[place].name) from None
        for place in (ids == UNKNOWN).nonzero()[0].tolist():
            name = self.categorical[place].name
            unknown[name] = unknown.get(name, 0) + 1
        return ids.T

    def _numbers(self, rows: list[tuple], stray: dict[str, int]) -> np.ndarray:
        decimal = self.encoder.config.decimal
        for attempt in range(2 * (decimal != ",")):
            try:
                cells = [[None if cell == "" else cell for cell in row] for row in rows] if attempt else rows
                numbers = np.array(cells, np.float64)
                if numbers.ndim == 2:
                    return single(numbers)
            except (ValueError, TypeError, OverflowError):
                pass
        numbers = np.empty((len(rows), len(self.numeric)))
        for place, column in enumerate(self.numeric):
            try:
                numbers[:, place], strays = cell_numbers([row[place] for row in rows], decimal)
            except BadCell as error:
                raise BadCell(error.problem, error.row, column.name) from None
            if strays.any():
                stray[column.name] = int(strays.sum())
        return single(numbers)

    def _fill_others(self, rows: list[tuple], chunk: Chunk) -> None:
        read, lists = {}, {}
        for column, cells in zip(self.other_columns, zip(*rows, strict=True), strict=True):
            try:
                if isinstance(column, Timestamp):
                    read[column.name] = Cells(None, *cell_times(cells, column.format))
                else:
                    lists[column.name] = from_cells(
                        cells, _splitter(getattr(column, "separators", SEPARATORS))
                    )
            except BadCell as error:
                raise BadCell(error.problem, error.row, column.name) from None
        batch = Batch(lists, self.nowhere, 0)
        for column in self.others:
            part = read.get(column.name) or column.read(batch, self.encoder.look_up, None)
            self.encoder.fill(chunk.rows.ids, chunk.rows.values, column, part)
            if count := count_unknown(part):
                chunk.unknown[column.name] = count
            if part.stray is not None and part.stray.any():
                chunk.stray[column.name] = int(part.stray.sum())


def _splitter(separators: str) -> Callable[[str], list[str]]:
    return lambda text: as_lists(arrow.from_texts([text]), separators)[0].as_py()
