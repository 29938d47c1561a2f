"""Writing scores as CSV, in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clickwise.data import arrow
from clickwise.data.cells import as_text
from clickwise.data.config import fold
from clickwise.errors import UserError
from clickwise.files import atomic_file

SCORE = "ctr"
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


def spreadsheet_text(text: str) -> str:
    """An apostrophe goes before text that a spreadsheet would run as a formula. Numbers stay numbers."""
    return f"'{text}" if re.match(_FORMULA, text) and not _NUMBER.fullmatch(text) else text


def _written(array: pa.Array) -> pa.Array:
    if arrow.is_number(array) or arrow.is_time(array):
        return array
    if array.type != arrow.TEXT:
        array = arrow.from_texts([_flat(cell) for cell in array.to_pylist()])
    if not pc.any(pc.match_substring_regex(array, _FORMULA)).as_py():
        return array
    cells, places = arrow.distinct(array)
    return arrow.from_texts([spreadsheet_text(cell or "") for cell in cells]).take(arrow.from_numpy(places))


def _flat(cell: object) -> str:
    if isinstance(cell, list):
        return "|".join(map(_flat, cell))
    return str(cell) if isinstance(cell, dict | tuple) else as_text(cell)


def write_scores(
    path: Path, chunks: Iterable[tuple[np.ndarray, pa.Table | None]], keep: Sequence[str] = ()
) -> int:
    """Write the columns `keep` and then `ctr`, all or nothing. Returns the number of rows."""
    if SCORE in map(fold, keep):
        raise UserError(f"Cannot keep a column named '{SCORE}': that is the name of the scores.")
    header, rows = io.StringIO(), 0
    csv.writer(header).writerow([*map(spreadsheet_text, keep), SCORE])
    with atomic_file(path) as draft, draft.open("wb") as file:
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        for scores, kept in chunks:
            columns = [_written(arrow.plain(column)) for column in (kept.columns if kept else ())]
            quoted = any(
                column.type == arrow.TEXT and pc.any(pc.match_substring_regex(column, '[,;\t"\r\n]')).as_py()
                for column in columns
            )
            options = pyarrow.csv.WriteOptions(
                include_header=False, quoting_style="needed" if quoted else "none"
            )
            table = pa.Table.from_arrays([*columns, arrow.from_numpy(scores)], [*keep, SCORE])
            pyarrow.csv.write_csv(table, file, options)
            rows += len(scores)
    return rows
