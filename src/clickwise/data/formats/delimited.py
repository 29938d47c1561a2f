"""CSV and its relatives. Every cell is read as text, so that no id passes through a number."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clickwise.data import arrow
from clickwise.data.config import DataConfig, fold
from clickwise.data.formats.base import Table, TextFile, opened
from clickwise.data.limits import MAX_LINE_BYTES
from clickwise.data.presets import PRESETS
from clickwise.errors import UserError

SEPARATORS = ",\t;|"
_HEADER_WITHIN = 50
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class _Line:
    start: int
    end: int
    cells: list[str]


def _split(lines: Iterable[str], separator: str) -> Iterator[_Line]:
    """The rows that are not blank, each with its range of lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    reader, start = csv.reader(lines, delimiter=separator), 0
    with suppress(csv.Error):
        for cells in reader:
            if any(map(str.strip, cells)):
                yield _Line(start, reader.line_num, [cell.strip() for cell in cells])
            start = reader.line_num


def _find_header(
    head: list[str], separators: str, known: set[str], likely: set[str]
) -> tuple[str, _Line, list[_Line]]:
    """The separator and row that best make a header, by names and then by width, and the rows below it.

    A cell may also read `click` or `y`, so once the table has begun only `known` names in a row without
    numbers can move the header further down. Until then, `likely` names count too.
    """
    candidates = []
    for separator in separators:
        rows = list(islice(_split(head, separator), 2 * _HEADER_WITHIN))
        widths, begun = Counter(len(row.cells) for row in rows), False
        for index, row in enumerate(rows[:_HEADER_WITHIN]):
            width = len(row.cells)
            if begun and any(map(_NUMBER.fullmatch, row.cells)):
                continue
            named = len((known if begun else known | likely).intersection(map(fold, row.cells)))
            typical = 2 * (widths[width] + widths[width + 1] + widths[width - 1] * (not row.cells[-1])) > len(
                rows
            )
            full = 2 * sum(map(bool, row.cells)) > width
            rank = (named > 0, width > 1, typical, full, named, -row.start, widths[width])
            candidates.append((rank, separator, row, rows[index + 1 :]))
            begun = begun or (typical and full and width > 1)
    if not candidates:
        return separators[0], _Line(0, 1, [""]), []
    return max(candidates, key=lambda candidate: candidate[0])[1:]


class Delimited(Table):
    def __init__(self, text: TextFile, config: DataConfig, labels: Sequence[str], expected: Sequence[str]):
        self.text = text
        label_names = set(map(fold, labels))
        known = set(map(fold, (*config.columns, *config.roles(), *expected)))
        separators = config.separator or SEPARATORS
        self.separator, header, below = _find_header(text.head, separators, known, label_names)
        if config.columns and 2 * len(known.intersection(map(fold, header.cells))) <= len(header.cells):
            self.separator, header, below = _find_header(text.head, separators, set(), set())
            self.skip, names = 0, self._given_names(header, config.columns, label_names)
        else:
            self._require_header(header, known | label_names)
            self.skip, names = header.end, self._header_names(header, below)
        self.width = len(names)
        self.places = {name: index for index, name in enumerate(names) if name}
        self.label = next((index for index, name in enumerate(names) if fold(name) in label_names), None)
        super().__init__(str(text.path), list(filter(None, names)))

    def _given_names(self, first: _Line, names: Sequence[str], label_names: set[str]) -> list[str]:
        for option in (list(names), [name for name in names if fold(name) not in label_names]):
            if len(option) == len(first.cells):
                return option
        raise UserError(
            f"{self.text.path}, line {first.start + 1} has {len(first.cells)} cells, "
            f"but data.columns or data.preset names {len(names)} columns."
        )

    def _require_header(self, header: _Line, known: set[str]) -> None:
        if known.intersection(map(fold, header.cells)) or not any(map(_NUMBER.fullmatch, header.cells)):
            return
        advice = "Add one, or name the columns with --set 'data.columns=[click, user, ...]'."
        for name, preset in PRESETS.items():
            if len(preset.get("columns", ())) == len(header.cells):
                advice = f"It has the shape of the {name} log: add --set data.preset={name}."
        raise UserError(
            f"{self.text.path} seems to have no header: line {header.start + 1} holds data. {advice}"
        )

    @staticmethod
    def _header_names(header: _Line, below: list[_Line]) -> list[str]:
        """A name for each cell of a row. A column with neither name nor values gets the empty name."""
        names = list(header.cells)
        if below and all(len(row.cells) == len(names) + 1 and not row.cells[-1] for row in below):
            names.append("")
        while below and not names[-1] and all(len(row.cells) < len(names) for row in below):
            names.pop()
        used = {index for row in below for index, cell in enumerate(row.cells) if cell}
        return [name or (f"column_{index + 1}" if index in used else "") for index, name in enumerate(names)]

    def batches(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        keys = [str(index) for index in range(self.width)]
        ragged: list[pyarrow.csv.InvalidRow] = []

        def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        if not any(line.strip() for line in islice(self.text.lines(), self.skip, None)):
            return
        read = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=MAX_LINE_BYTES,
            skip_rows=self.skip,
            column_names=keys,
            encoding=self.text.encoding,
        )
        parse = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        )
        convert = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, arrow.TEXT), null_values=[""], strings_can_be_null=True
        )
        with opened(self.text.path, self.text.encoding), self.text.stream() as stream:
            try:
                for batch in pyarrow.csv.open_csv(stream, read, parse, convert):
                    self._refuse_open_quotes(batch)
                    batch = self._without_blank_rows(batch)
                    yield [batch.column(self.places[name]) for name in names]
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                raise UserError(self._ragged(ragged[0])) from None

    def _refuse_open_quotes(self, batch: pa.RecordBatch) -> None:
        """A stray quote swallows the lines below it. The sign is a cell that holds whole rows."""
        for index, column in enumerate(batch.columns):
            if not (arrow.text_buffers(column)[1] == ord("\n")).any():
                continue
            for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
                counts = [line.count(self.separator) for line in cell.strip().split("\n")]
                whole_rows = [self.width - 1 - index, *[self.width - 1] * (len(counts) - 2), index]
                if counts == whole_rows and sum(counts) > cell.count(f"{self.separator} "):
                    line = self._line_with('"' + cell.splitlines()[0])
                    raise UserError(
                        f"{self.name}, line {line} opens a quote that takes in the rows below it."
                    )

    def _without_blank_rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Where there is no label column, bare separators are a row whose values are all missing."""
        if self.label is None:
            return batch
        blank = np.ones(len(batch), bool)
        for index in (self.label, *range(self.width)):
            column = batch.column(index)
            blank &= arrow.floats(pc.utf8_is_space(column)) != 0
            if not blank.any():
                return batch
        return batch.filter(arrow.from_numpy(~blank))

    def _line_with(self, text: str) -> int | str:
        numbered = islice(enumerate(self.text.lines(), 1), self.skip, None)
        return next((number for number, line in numbered if line.rstrip("\n").endswith(text)), "?")

    def _ragged(self, row: pyarrow.csv.InvalidRow) -> str:
        first = re.split(r"[\r\n]", row.text)[0]
        numbered = islice(enumerate(self.text.lines(), 1), self.skip, None)
        line = next((number for number, text in numbered if text.rstrip("\n") == first), row.number)
        cause = "Is a quote left open?" if first != row.text else "Fix or remove the line."
        if row.actual_columns > self.width:
            cause = f"A cell that holds {self.separator!r} must be in quotes."
        cells = f"{row.actual_columns} cell{'s' * (row.actual_columns > 1)}"
        return f"{self.name}, line {line} has {cells}, but there are {self.width} columns. {cause}"

    def place(self, row: int) -> str:
        if row < 1_000_000 and self.label is not None:
            rows = _split(islice(self.text.lines(), self.skip, None), self.separator)
            for line in islice(rows, row, row + 1):
                return f"{super().place(row)} (line {self.skip + line.start + 1})"
        return super().place(row)
