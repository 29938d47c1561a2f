"""What the readers have in common."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from clickwise.data.config import fold
from clickwise.data.limits import MAX_COLUMNS, MAX_LINE_BYTES
from clickwise.errors import UserError

_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    **{b"BZh%d" % n: "bz2" for n in range(1, 10)},
}
_HEAD_LINES = 1000


class Table(ABC):
    """One file or frame."""

    holds_ids = False
    """Whether the format itself says that every input column is categorical."""

    def __init__(self, name: str, names: Sequence[str]) -> None:
        if len(names) > MAX_COLUMNS:
            raise UserError(f"There are {len(names):,} columns in {name}, and the limit is {MAX_COLUMNS:,}.")
        seen: set[str] = set()
        for column in names:
            if fold(column) in seen:
                raise UserError(f"Two columns in {name} are named '{column}', letter case aside. Rename one.")
            seen.add(fold(column))
        self.name, self.names = name, list(names)
        self.batch_rows = min(32_768, 2_000_000 // (len(names) + 1))

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        """The named columns, in the types of `arrow.plain`."""

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, row {row + 1}"


def find_column(names: Sequence[str], name: str) -> str | None:
    return next((own for own in names if fold(own) == fold(name)), None)


@contextmanager
def opened(path: Path, encoding: str = "utf-8") -> Iterator[None]:
    """Turn a failure to read the file into a message."""
    try:
        yield
    except (UnicodeError, OSError, pa.ArrowException) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise UserError(
                f"{path} is not {encoding.upper()} text. Name its encoding in the data.encoding setting, "
                "such as --set data.encoding=cp1252 (or utf-16), or save it as UTF-8."
            ) from None
        if "straddl" in str(error):
            raise UserError(_too_long(path)) from None
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _too_long(path: Path) -> str:
    return f"{path} has a line over the limit of {MAX_LINE_BYTES >> 20} MB, or a quote that is never closed."


class TextFile:
    """A text file, perhaps compressed. `head` is its first lines."""

    def __init__(self, path: Path, encoding: str, magic: bytes) -> None:
        self.path, self.encoding = path, encoding
        self.compression = next(
            (name for mark, name in _COMPRESSIONS.items() if magic.startswith(mark)), None
        )
        self.head: list[str] = []
        size = 0
        for line in self.lines():
            self.head.append(line)
            size += len(line)
            if len(self.head) >= _HEAD_LINES or (size > MAX_LINE_BYTES and len(self.head) > 2):
                break
        if not any(line.strip() for line in self.head):
            raise UserError(f"{path} is empty: line 1 should name the columns.")
        if self.head[0].count("\0") > len(self.head[0]) / 4:
            with opened(path, encoding):
                raise UnicodeError

    def stream(self) -> pa.NativeFile:
        return pa.input_stream(pa.OSFile(str(self.path)), self.compression)

    def lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with opened(self.path, self.encoding), io.TextIOWrapper(self.stream(), encoding) as file:
            while line := file.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    raise UserError(_too_long(self.path))
                yield line
