"""The one reader: any supported file, folder, glob or frame, as batches of Arrow columns."""

import glob
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from clickwise.data.cells import BadCell
from clickwise.data.config import DataConfig, fold
from clickwise.data.formats import open_file
from clickwise.data.formats.base import Table, find_column, opened
from clickwise.data.formats.frames import Frame
from clickwise.errors import UserError, did_you_mean

T = TypeVar("T")

_PIECE_BYTES = 8 << 20
LABEL_NAMES = ("label", "click", "clicked", "is_click", "is_clicked", "isclick", "clk", "target", "y")
_SHARD = re.compile(r"[^.]+|.*\.(csv|tsv|txt|parquet|pq|jsonl?|ndjson|libfm|libsvm|svm|gz|zst|bz2)", re.I)


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one file or frame, by the column names that were asked for."""

    columns: dict[str, pa.Array]
    table: Table
    start: int

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @contextmanager
    def reading(self, column: str) -> Iterator[pa.Array]:
        """Yield a column. A `BadCell` raised meanwhile gets its place in the file."""
        try:
            yield self.columns[column]
        except BadCell as error:
            if error.place:
                raise
            row = self.start + error.row
            raise BadCell(error.problem, row, column, self.table.place(row)) from None


class Source:
    """A log. `expected` are column names that help to find the header below a title."""

    def __init__(self, data: Any, config: DataConfig, expected: Sequence[str] = ()) -> None:
        self.config = config
        self.labels = (config.label,) if config.label else LABEL_NAMES
        self.expected = expected
        self.paths = paths_of(data)
        self.frame = None if self.paths else data if isinstance(data, Frame) else Frame(data)
        self.name = "the data" if self.frame else str(self.paths[0] if len(self.paths) == 1 else data)
        self._first: Table | None = None

    def _tables(self) -> Iterator[Table]:
        if self.frame is not None:
            yield self.frame
        for index, path in enumerate(self.paths):
            if index or self._first is None:
                table = open_file(path, self.config, self.labels, self.expected)
                self._first = self._first or table
            yield table if index else self._first

    @property
    def first(self) -> Table:
        return next(self._tables())

    @property
    def names(self) -> list[str]:
        return self.first.names

    def has(self, name: str) -> bool:
        return find_column(self.names, name) is not None

    def column(self, name: str, setting: str) -> str:
        """The log's own spelling of a column that a setting names."""
        found = find_column(self.names, name)
        if found is None:
            raise UserError(
                f"{setting} names '{name}', which is not in {self.name}.{_hint(name, self.names)}"
            )
        return found

    def batches(self, names: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Batch]:
        """The columns `names`, in any letter case, and those of `optional` that the log has."""
        batches = self._batches(names, optional)
        return read_ahead(batches) if self.paths else batches

    def _batches(self, names: Sequence[str], optional: Sequence[str]) -> Iterator[Batch]:
        rows = 0
        for table in self._tables():
            if table is self._first or table is self.frame:
                names = [*names, *(name for name in optional if find_column(table.names, name))]
                self.expected = self.expected or table.names  # Later shards are like the first.
            spelled = require_columns(names, table.names, table.name)
            wanted, start = list(dict.fromkeys(spelled.values())), 0
            for arrays in table.batches(wanted):
                if len(arrays[0]):
                    by_name = dict(zip(wanted, arrays, strict=True))
                    yield Batch({name: by_name[own] for name, own in spelled.items()}, table, start)
                    start += len(arrays[0])
            rows += start
        if self.paths and not rows:
            raise UserError(f"{self.name} has a header on line 1 or below, but no rows.")

    def digest(self) -> str:
        """A hash of the content."""
        ignored = set(map(fold, self.config.ignore)) - {fold(self.config.time or "")}
        digest = hashlib.sha256(self.frame.digest(ignored) if self.frame else b"")
        pieces = [(path, at) for path in self.paths for at in range(0, path.stat().st_size + 1, _PIECE_BYTES)]
        with ThreadPoolExecutor(4) as pool:
            digest.update(b"".join(pool.map(_piece_digest, pieces)))
        return digest.hexdigest()

    def stamp(self) -> list[tuple[int, int]]:
        """Changes when a file is written to."""
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, self.paths)]


def require_columns(names: Sequence[str], present: Sequence[str], where: str) -> dict[str, str]:
    """The spelling in `present` of each of `names`."""
    folded = {fold(name): name for name in present}
    absent = [name for name in names if fold(name) not in folded]
    if absent:
        hint = did_you_mean(absent[0], set(present) - set(names)) or _hint("", present)
        listed = ", ".join(f"'{name}'" for name in absent[:10]) + ", ..." * (len(absent) > 10)
        raise UserError(f"There is no column {listed} in {where}.{hint}")
    exact = set(present)
    return {name: name if name in exact else folded[fold(name)] for name in names}


def _hint(name: str, present: Sequence[str]) -> str:
    return did_you_mean(name, present) or f" It has: {some_columns(present)}."


def some_columns(names: Sequence[str]) -> str:
    """As many as a message has room for."""
    return ", ".join(name[:40] for name in names[:20]) + ", ..." * (len(names) > 20)


def paths_of(data: Any) -> list[Path]:
    if isinstance(data, list | tuple) and data and all(isinstance(item, str | os.PathLike) for item in data):
        return [path for item in data for path in paths_of(item)]
    if not isinstance(data, str | os.PathLike):
        return []
    path = Path(data).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            shard
            for shard in path.rglob("*")
            if _SHARD.fullmatch(shard.name)
            and all(part[0] not in "._" for part in shard.relative_to(path).parts)
        ]
    elif path.exists():
        raise UserError(f"{path} is not a regular file. A log is read more than once, so save it first.")
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    found = [shard for shard in found if shard.is_file()]
    if not found:
        raise UserError(f"There are no data files in {path}." if path.is_dir() else f"No such file: {path}")
    return sorted(found, key=lambda shard: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(shard)))


def _piece_digest(piece: tuple[Path, int]) -> bytes:
    path, start = piece
    with opened(path), path.open("rb") as file:
        file.seek(start)
        return hashlib.sha256(file.read(_PIECE_BYTES)).digest()


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make the next item on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
