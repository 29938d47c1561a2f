"""What one cell means as a time: microseconds since 1970, in UTC where the cell names a zone."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from clickwise.data import arrow
from clickwise.data.cells import BadCell, as_text, each, id_text, native, per_distinct, shown

NO_TIME = np.iinfo(np.int64).min
HOUR = 3_600_000_000
ISO = "iso"
"""The format of ISO 8601 text, of typed times, and of seconds, ms, us or ns since 1970."""
COUNTER = "number"
"""The format of plain numbers, such as a day's index, which order rows but give no hour."""
SERIAL = "spreadsheet"
"""The format of days since 30 December 1899."""

_NUMERIC_FORMS = (ISO, COUNTER, SERIAL)
_ARROW_PARSES = (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_SERIAL_OF_1970 = 25_569
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST_SECONDS = 1e8
_COMPACT = {8: ("%Y%m%d", "%y%m%d%H"), 10: ("%Y%m%d%H",), 12: ("%Y%m%d%H%M",), 14: ("%Y%m%d%H%M%S",)}
_DAYS: tuple[str, ...] = (
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
)
_DAYS += ("%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%Y-%m-%d")
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S %Z")


def _from_numbers(values: np.ndarray, form: str) -> tuple[np.ndarray, np.ndarray]:
    if form == SERIAL:
        values = np.round((np.clip(values, 0, 1e6) - _SERIAL_OF_1970) * 86_400)
    size = np.abs(values)
    good = (size < 1e19) & ((values >= _EARLIEST_SECONDS) | (form == COUNTER))
    scale = np.array([1e6, 1e3, 1, 1e-3])[np.searchsorted([1e11, 1e14, 1e17], size, "right")]
    micros = (np.where(good, values, 0) * scale).astype(np.int64)
    return np.where(good, micros, NO_TIME), ~good & ~np.isnan(values)


def _from_datetime(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1)


def _read(cell: Any, form: str) -> int | float | None:
    """Microseconds as an int, a number that is still to be scaled as a float, or None for a stray."""
    cell = native(cell)
    text = id_text(cell.isoformat() if isinstance(cell, date) else as_text(cell))
    if not text:
        return NO_TIME
    try:
        return float(text) if form in _NUMERIC_FORMS else _from_datetime(datetime.strptime(text, form))
    except ValueError:
        pass
    try:
        return _from_datetime(datetime.fromisoformat(text)) if "-" in text else None
    except ValueError:
        return None


def _gather(read: Sequence[int | float | None], form: str) -> tuple[np.ndarray, np.ndarray]:
    micros = np.array([value if type(value) is int else NO_TIME for value in read], np.int64)
    stray = np.array([value is None for value in read], bool)
    counted = [row for row, value in enumerate(read) if type(value) is float]
    if counted:
        micros[counted], stray[counted] = _from_numbers(np.array([read[row] for row in counted]), form)
    return micros, stray


def cell_times(cells: Sequence[Any], form: str) -> tuple[np.ndarray, np.ndarray]:
    """Python values as int64 microseconds, and which of them are strays."""
    return _gather(each(lambda cell: _read(cell, form), cells), form)


def times(array: pa.Array, form: str) -> tuple[np.ndarray, np.ndarray]:
    """A column as int64 microseconds, and which of its cells are strays."""
    if array.type == arrow.TEXT and form in _NUMERIC_FORMS:
        casts = (arrow.try_cast(array, kind) for kind in _ARROW_PARSES)
        array = next((cast for cast in casts if cast is not None), array)
    if arrow.is_time(array):
        micros = arrow.view(array.cast(pa.timestamp("us"), safe=False), np.int64)
        return np.where(arrow.nulls(array), NO_TIME, micros), np.zeros(len(array), bool)
    if arrow.is_number(array) and form in _NUMERIC_FORMS:
        return _from_numbers(arrow.floats(array), form)
    read, places = per_distinct(array, lambda cell: _read(cell, form))
    micros, stray = _gather(read, form)
    return micros[places], stray[places]


def hours(micros: np.ndarray) -> np.ndarray:
    return micros // HOUR % 24


def weekdays(micros: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return (micros // (24 * HOUR) + 3) % 7


def find_format(texts: Sequence[str], given: str | None, dated: bool) -> str | None:
    """The format of distinct, filled cells, or None if they are not times. A few may be strays.

    `dated` is for a column that is known to hold times, where plain numbers may be a spreadsheet's days.
    """
    texts = texts[:: max(1, len(texts) // 200)]

    def fits(form: str) -> bool:
        if cell_times(texts[:3], form)[1].all():
            return False
        micros, stray = cell_times(texts, form)
        years = micros[~stray] / (HOUR * 24 * 365.25) + 1970
        earliest = 1990 if (texts[0].isdigit() or form == SERIAL) and form != given else 1900
        plausible = ((years >= earliest) & (years < 2060)).sum()
        return bool(plausible >= max(0.9 * len(texts), 1) or plausible == len(texts) - 1 > 2)

    compact = _COMPACT.get(len(texts[0]), ()) if texts[0].isdigit() else ()
    for form in (*([given] if given else []), *compact, ISO, *[SERIAL] * dated):
        if fits(form):
            return form
    if not any(sum(map(str.isdigit, text)) >= 4 and not text.isalnum() for text in texts[:3]):
        return None
    found = [day + clock for day in _DAYS for clock in _CLOCKS if fits(day + clock)]
    strays = [cell_times(texts, form)[1].sum() for form in found]
    found = [form for form, count in zip(found, strays, strict=True) if count == min(strays)]
    if len(found) > 1:
        raise BadCell(
            f"{shown(texts[0])} could have the day or the month first. "
            f"Set data.time_format to '{found[0]}' or '{found[1]}'."
        )
    return found[0] if found else None
