"""Small tables of text, to and from files that people open in a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clickwise.data.cells import as_text
from clickwise.data.config import DataConfig
from clickwise.data.numbers import cell_numbers
from clickwise.data.scores import spreadsheet_text
from clickwise.data.source import Source
from clickwise.errors import UserError

MAX_ROWS = 200_000


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: dict[str, list[str]]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def numbers(self, column: str) -> list[float | None]:
        """A column's finite numbers, and None for its other cells. A lone comma is a decimal mark."""
        cells = [
            re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell.removesuffix("%").strip())
            for cell in self.columns[column]
        ]
        values = cell_numbers(cells, ".")[0].tolist()
        scales = (100 if cell.endswith("%") else 1 for cell in self.columns[column])
        return [
            value / scale if math.isfinite(value) else None
            for value, scale in zip(values, scales, strict=True)
        ]


def read_sheet(data: Any, expected: Sequence[str]) -> Sheet:
    """Any file or frame that the data layer reads, as trimmed text. `expected` names mark its header."""
    source = Source(data, DataConfig(), expected)
    rows: list[tuple[str, ...]] = []
    for batch in source.batches(source.names):
        cells = (map(as_text, array.to_pylist()) for array in batch.columns.values())
        rows += filter(any, zip(*(map(_plain_text, column) for column in cells), strict=True))
        if len(rows) > MAX_ROWS:
            raise UserError(f"{source.name} has over {MAX_ROWS:,} rows. A report takes one row for each run.")
    if not rows:
        raise UserError(f"{source.name} has no rows.")
    columns = zip(source.names, zip(*rows, strict=True), strict=True)
    name = Path(source.name).name if source.paths else source.name
    return Sheet(name, {_plain_text(title): list(cells) for title, cells in columns})


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    guarded = (
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)
    )
    csv.writer(text).writerows(guarded)
    return text.getvalue()


def _plain_text(cell: str) -> str:
    """Trimmed, and without the apostrophe that kept it from being a formula."""
    text = unicodedata.normalize("NFC", cell.strip())
    return text[1:] if spreadsheet_text(text[1:]) == text else text
