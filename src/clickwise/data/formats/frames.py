"""Data in memory: pandas, Polars and Arrow frames, dicts of columns and lists of dicts."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from clickwise.data import arrow
from clickwise.data.cells import SEQUENCES, BadCell, as_text, each
from clickwise.data.config import fold
from clickwise.data.formats.base import Table
from clickwise.errors import UserError


def from_cells(cells: Sequence[Any], split: Callable[[str], Sequence[str]] | None = None) -> pa.Array:
    """Python values of any mix of types, as text or as lists of text. `split` cuts text among lists."""
    if not any(isinstance(cell, SEQUENCES) for cell in cells):
        return arrow.from_texts(each(as_text, cells))

    def items(cell: Any) -> Sequence[str]:
        if isinstance(cell, SEQUENCES):
            return [as_text(item) for item in cell]
        return split(as_text(cell)) if split else [as_text(cell)]

    lists = each(items, cells)
    texts = arrow.from_texts([item for cell in lists for item in cell])
    return arrow.from_lengths([len(cell) for cell in lists], texts)


def _to_arrow(column: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biuf":
        return arrow.from_numpy(column.astype(column.dtype.newbyteorder("="), copy=False))
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return from_cells(list(column))
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    # pandas' intervals and periods are read as the text that it writes for them.
    return from_cells(list(column)) if isinstance(kind, pa.ExtensionType) else array


def is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and all(isinstance(record, Mapping) for record in data)


def _record_columns(records: Sequence[Mapping]) -> dict[str, list[Any]]:
    """A key that only some records have is missing in the others."""
    columns: dict[str, list[Any]] = {}
    spellings: dict[str, str] = {}
    for key in dict.fromkeys(key for record in records for key in record):
        name = spellings.setdefault(fold(str(key)), str(key))
        before = columns.get(name, [None] * len(records))
        columns[name] = [record.get(key, cell) for record, cell in zip(records, before, strict=True)]
    return columns


class Frame(Table):
    """Columns are converted when they are first asked for."""

    def __init__(self, data: Any) -> None:
        if is_records(data):
            data = _record_columns(data)
        elif hasattr(data, "collect") and hasattr(data, "collect_schema"):
            data = data.collect()
        if hasattr(data, "items") and getattr(data, "ndim", 2) == 2:
            pairs = [(str(name), column) for name, column in data.items()]
        elif isinstance(data, pa.Table) or (
            hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype")
        ):
            table = data if isinstance(data, pa.Table) else pa.RecordBatchReader.from_stream(data).read_all()
            pairs = list(zip(table.column_names, table.columns, strict=True))
        else:
            raise UserError(
                f"Cannot read a {type(data).__name__}. Pass a path, a data frame or a list of dicts."
            )
        super().__init__("the data", [name for name, _ in pairs])
        sizes = {
            len(cells) if hasattr(cells, "__len__") and not isinstance(cells, str) else -1
            for _, cells in pairs
        }
        if len(sizes) > 1 or -1 in sizes:
            raise UserError("A dict must hold columns of one length. For a single row, pass [row].")
        self.rows = max(sizes, default=0)
        self._columns = dict(pairs)

    def _column(self, name: str) -> pa.Array | pa.ChunkedArray:
        try:
            self._columns[name] = _to_arrow(self._columns[name])
        except BadCell as error:
            raise BadCell(error.problem, error.row, name) from None
        return self._columns[name]

    def batches(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        columns = [self._column(name) for name in names]
        for start in range(0, self.rows, self.batch_rows):
            yield [arrow.plain(column.slice(start, self.batch_rows)) for column in columns]

    def place(self, row: int) -> str:
        return f"Row {row + 1}"

    def digest(self, ignored: set[str]) -> bytes:
        digest = hashlib.sha256(repr(self.names).encode())
        names = [name for name in self.names if fold(name) not in ignored]
        for arrays in self.batches(names):
            digest.update(repr([array.type for array in arrays]).encode())
            digest.update(pa.RecordBatch.from_arrays(arrays, names).serialize())
        return digest.digest()
