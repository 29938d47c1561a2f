"""What one cell means as an id, however it was stored. Training, scoring and serving all use this."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from clickwise.data import arrow
from clickwise.data.limits import MAX_ID_LENGTH
from clickwise.errors import UserError

T = TypeVar("T")

MISSING_WORDS = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "#NA",
    "<NA>",
    "NaN",
    "nan",
    "-nan",
    "-NaN",
    "NULL",
    "null",
    "None",
    "\\N",
)
SPELLINGS = dict.fromkeys(MISSING_WORDS[1:], "")
SPELLINGS |= {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
"""Texts that stand for another. The empty text is a missing value."""

SEQUENCES = (list, tuple, np.ndarray)
_WHOLE = re.compile(r"(?:-(?=0))?(0|-?[1-9][0-9]*)\.0+")


class BadCell(UserError):
    """A cell that cannot be encoded. `row` counts from 0; the message counts from 1."""

    def __init__(self, problem: str, row: int = 0, column: str = "", place: str = "") -> None:
        super().__init__(problem, row, column, place)
        self.problem, self.row, self.column, self.place = problem, row, column, place

    def __str__(self) -> str:
        return f"{self.place or f'Row {self.row + 1}'}, column '{self.column}': {self.problem}"


def shown(cell: Any) -> str:
    """A cell, short enough for a message."""
    text = repr("" if cell is None else cell)
    return text if len(text) <= 60 else f"{text[:57]}..."


def native(cell: Any) -> Any:
    """A single value in Python's own types, with None for pandas' missing values."""
    if cell is None or type(cell) in (int, float, str):
        return cell
    if isinstance(cell, np.datetime64):
        return cell.astype("datetime64[us]").item()
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, np.generic):
        return cell.item()
    if isinstance(cell, (*SEQUENCES, Mapping, set)):
        raise BadCell(f"expected a single value, not {shown(cell)}.")
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell


def as_text(cell: Any) -> str:
    """A single value as it would stand in a CSV file."""
    if type(cell) is str:
        return cell
    cell = native(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def id_text(cell: Any) -> str:
    """The one spelling of an id: 7, 7.0, "7" and " 7.0" agree, while "007" stays apart."""
    if type(cell) is int:
        return str(cell)
    if type(cell) is not str:
        cell = native(cell)
        if isinstance(cell, float):
            return _float_text(cell)
        cell = as_text(cell)
    text = cell.strip()
    if len(text) > MAX_ID_LENGTH:
        raise BadCell(
            f"the cell has {len(text):,} characters, and the limit is {MAX_ID_LENGTH:,}. "
            "Shorten it, or name the column in data.ignore."
        )
    if not text.isascii():
        return unicodedata.normalize("NFC", text)
    whole = _WHOLE.fullmatch(text) if "." in text else None
    return whole[1] if whole else SPELLINGS.get(text, text)


def _float_text(value: float) -> str:
    if math.isnan(value):
        return ""
    if value.is_integer():
        if abs(value) >= 2**53:
            raise BadCell(_lost_digits(value))
        return str(int(value))
    single = np.float32(value) if abs(value) < 2**53 else value
    return str(single) if float(single) == value else repr(value)


def _lost_digits(value: float) -> str:
    return f"the id {value:.0f} is stored as a float, which rounds it. Store the column as integers or text."


def id_texts(array: pa.Array) -> pa.Array:
    """A column as text. A cell that was text already may still need `id_text`."""
    if array.type == arrow.TEXT:
        return array
    if pa.types.is_integer(array.type):
        return array.cast(arrow.TEXT)
    if pa.types.is_floating(array.type):
        values = arrow.floats(array)
        missing = np.isnan(values)
        rounded = np.isfinite(values) & (np.abs(values) >= (2**53 if array.type == pa.float64() else 2**24))
        if rounded.any():
            raise BadCell(_lost_digits(values[rounded.argmax()]), int(rounded.argmax()))
        if (missing | (np.isfinite(values) & (values == np.floor(values)))).all():
            return arrow.from_numpy(np.nan_to_num(values).astype(np.int64), missing).cast(arrow.TEXT)
    texts, places = per_distinct(array, id_text)
    return arrow.from_texts(texts).take(arrow.from_numpy(places))


def each(function: Callable[[Any], T], cells: Iterable[Any]) -> list[T]:
    """Apply `function` to every cell. A `BadCell` gets its row."""
    results: list[T] = []
    try:
        for cell in cells:
            results.append(function(cell))
    except BadCell as error:
        error.row = len(results)
        raise
    return results


def per_distinct(array: pa.Array, function: Callable[[Any], T]) -> tuple[list[T], np.ndarray]:
    """Apply `function` once to each distinct cell. Also returns each row's place among the results."""
    if pa.types.is_nested(array.type):
        return each(function, array.to_pylist()), np.arange(len(array))
    if isinstance(array, pa.ExtensionArray):
        array = arrow.from_texts(each(as_text, array.to_pylist()))
    cells, places = arrow.distinct(array)
    try:
        return each(function, cells), places
    except BadCell as error:
        error.row = int((places == error.row).argmax())
        raise
