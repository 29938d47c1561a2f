"""Parquet and JSON Lines."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clickwise.data import arrow
from clickwise.data.formats.base import Table, TextFile, opened
from clickwise.errors import UserError


class Parquet(Table):
    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path), pq.ParquetFile(path) as file:
            names = file.schema_arrow.names
        super().__init__(str(path), [name for name in names if not name.startswith("__index_level_")])

    def batches(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        with opened(self.path), pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(self.batch_rows, columns=names):
                yield [arrow.plain(batch.column(name)) for name in names]


class JsonLines(Table):
    """One object a line. Values are read as text, so a column may mix numbers and strings."""

    def __init__(self, text: TextFile) -> None:
        self.text = text
        with self._read(
            sample_size=-1, map_inference_threshold=-1, field_appearance_threshold=0.0
        ) as relation:
            kinds = zip(relation.columns, map(str, relation.types), strict=True)
            self.types = {name: "VARCHAR[]" if kind.endswith("[]") else "VARCHAR" for name, kind in kinds}
        super().__init__(str(text.path), list(self.types))

    @contextmanager
    def _read(self, **options: Any) -> Iterator[Any]:
        import duckdb

        path = glob.escape(str(self.text.path.absolute()))
        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
                compression: Any = self.text.compression or "none"
                yield connection.read_json(path, compression=compression, hive_partitioning=False, **options)
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            reason = str(error).splitlines()[0]
            raise UserError(f"Cannot read {self.text.path} as JSON Lines in UTF-8. {reason}") from None

    def batches(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        with self._read(columns={name: self.types[name] for name in names}, records="true") as relation:
            for batch in relation.to_arrow_reader(self.batch_rows):
                yield [arrow.plain(column) for column in batch.columns]
