"""One reader for each kind of file. A file's kind is told from its content."""

from collections.abc import Sequence
from pathlib import Path

from clickwise.data.config import DataConfig
from clickwise.data.formats.base import Table, TextFile, opened
from clickwise.data.formats.delimited import Delimited
from clickwise.data.formats.libfm import LibFM, looks_like_libfm
from clickwise.data.formats.typed import JsonLines, Parquet
from clickwise.errors import UserError


def open_file(path: Path, config: DataConfig, labels: Sequence[str], expected: Sequence[str]) -> Table:
    """`labels` are the names that the label may have, and `expected` those of other columns."""
    with opened(path), path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return Parquet(path)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path} is a zip archive or a workbook. Unpack it, or save it as CSV.")
    text = TextFile(path, config.encoding, magic)
    start = "".join(text.head[:3]).lstrip("[ \t\r\n")
    if start.startswith("{"):
        return JsonLines(text)
    if looks_like_libfm(text.head):
        return LibFM(text, labels[0], expected)
    return Delimited(text, config, labels, expected)
