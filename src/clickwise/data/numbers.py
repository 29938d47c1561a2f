"""What one cell means as a number. A cell that is no number is a stray: counted, and read as missing."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickwise.data import arrow
from clickwise.data.cells import MISSING_WORDS, BadCell, as_text, each, per_distinct, shown

_WORDS = {word.lower(): math.nan for word in MISSING_WORDS} | {"true": 1.0, "false": 0.0}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _notation(point: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+"
    return re.compile(rf"([-+]?(?:{grouped}|\d+))(?:[{point}](\d+))?([eE][-+]?\d+)?")


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}


def _written(text: str, point: str) -> float | None:
    match = _NOTATIONS[point].fullmatch(text.replace("\u2212", "-"))
    if match is None:
        return None
    whole = re.sub(r"[^-\d]", "", match[1])
    return float(f"{whole}.{match[2] or 0}{match[3] or ''}")


def _readings(text: str) -> tuple[float | None, float | None]:
    """The text's value if the decimal mark is a point, and if it is a comma."""
    try:
        value = float(text)
    except ValueError:
        word = _WORDS.get(text.lower())
        return (word, word) if word is not None else (_written(text, "."), _written(text, ","))
    if "." not in text:
        return value, value
    return value, _written(text, ",") if text[-4:-3] == "." else None


def _from_texts(texts: Sequence[str], decimal: str | None) -> list[float | None]:
    """1,234 and 1.234 can each be read two ways. The column's other cells decide, or else `decimal`."""
    pairs = {text: _readings(unicodedata.normalize("NFKC", text).strip()) for text in dict.fromkeys(texts)}
    votes = Counter("," if a is None else "." for a, b in pairs.values() if (a is None) != (b is None))
    unsure = [text for text, (a, b) in pairs.items() if a is not None and b is not None and abs(a - b) > 0]
    if votes[","] > votes["."] + sum("." in text for text in unsure) // 2:
        decimal = ","
    elif votes["."]:
        decimal = "."
    for text in unsure:
        if decimal is None and "," in text:
            problem = f"{shown(text)} could have a decimal comma or a thousands comma. Set data.decimal."
            raise BadCell(problem, texts.index(text))
    first = int(decimal == ",")
    values = {text: pair[1 - first] if pair[first] is None else pair[first] for text, pair in pairs.items()}
    return [values[text] for text in texts]


def cell_numbers(cells: Sequence[Any], decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Python values as float64, and which of them are strays."""
    floats = [isinstance(cell, float | np.floating) for cell in cells]
    # A float has no notation to interpret: as text, 1.234 could be taken for a thousand.
    texts = each(as_text, [None if is_float else cell for cell, is_float in zip(cells, floats, strict=True)])
    read = zip(cells, floats, _from_texts(texts, decimal), strict=True)
    values = [cell if is_float else value for cell, is_float, value in read]
    return np.array(values, np.float64), np.array([value is None for value in values], bool)


def numbers(array: pa.Array, decimal: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A column as float64, and which of its cells are strays."""
    stray = np.zeros(len(array), bool)
    if arrow.is_number(array):
        return arrow.floats(array), stray
    if array.type == arrow.TEXT and decimal != ",":
        if (cast := arrow.try_cast(array, pa.float64())) is not None:
            return arrow.floats(cast), stray
        # Words such as NA need the slow rules, but the numbers among them do not.
        words = arrow.floats(pc.match_substring_regex(array, r"\d")) != 1
        rest = pc.utf8_trim_whitespace(array.filter(arrow.from_numpy(~words)))
        if (cast := arrow.try_cast(rest, pa.float64())) is not None:
            values = np.empty(len(array))
            values[~words] = arrow.floats(cast)
            texts, places = per_distinct(array.filter(arrow.from_numpy(words)), as_text)
            values[words], stray[words] = (part[places] for part in cell_numbers(texts, decimal or "."))
            return values, stray
    texts, places = per_distinct(array, as_text)
    try:
        values, stray = cell_numbers(texts, decimal)
    except BadCell as error:
        error.row = int((places == error.row).argmax())
        raise
    return values[places], stray[places]


def single(values: np.ndarray) -> np.ndarray:
    """As float32, in which numbers are binned and scaled. What overflows becomes the largest float32."""
    return np.minimum(np.maximum(values, -_FLOAT32_MAX), _FLOAT32_MAX).astype(np.float32)
