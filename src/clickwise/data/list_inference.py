"""Which columns are lists or vectors, and which lists are histories of another column."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from clickwise.data import arrow
from clickwise.data.cells import BadCell, as_text, per_distinct
from clickwise.data.columns import Categorical, Column, Numeric
from clickwise.data.config import DataConfig, ListConfig, fold
from clickwise.data.integers import words
from clickwise.data.limits import MAX_WIDTH
from clickwise.data.lists import SEPARATORS, ItemList, Vector, as_lists
from clickwise.data.numbers import cell_numbers
from clickwise.data.sample import Sample
from clickwise.errors import UserError, did_you_mean

_LIST_WORDS = {
    "history",
    "hist",
    "seq",
    "sequence",
    "list",
    "tags",
    "genres",
    "keywords",
    "ids",
    "categories",
}
_HISTORY = r"[_ .]?(?:history|hist|seq|sequence)[_ .]?"
_TIMES = r"[_ .]?(?:times?|timestamps?|ts)"
_CELLS = 2000


def infer_list(name: str, sample: Sample, config: DataConfig, role: str | None) -> tuple[Column | None, str]:
    """A list or a vector, or None. `role` is the setting that names the column, if any."""
    options = config.lists.get(name, ListConfig())
    if arrow.is_list(sample.array):
        lists, separator, reason = sample.array[:_CELLS], options.separator, "lists"
        if pa.types.is_nested(lists.type.value_type) and role is None:
            return None, "its cells are nested records"
    else:
        separator = options.separator or _find_separator(name, sample.texts[:_CELLS], role is not None)
        if separator is None:
            return None, ""
        lists = as_lists(arrow.from_texts(sample.texts[:_CELLS]), separator)
        reason = f"items separated by {separator!r}"
    texts, places = per_distinct(arrow.plain(lists.flatten()), lambda item: as_text(item).strip())
    rows = np.repeat(np.arange(len(lists)), arrow.lengths(lists))
    sizes = np.bincount(rows[np.array([bool(text) for text in texts], bool)[places]])
    sizes = sizes[sizes > 0]
    values, stray = cell_numbers(texts[:_CELLS], ".")
    fractional = stray.mean() < 0.1 and bool((np.nan_to_num(values) % 1 != 0).any()) if texts else False
    # Indicators and quantised embeddings are whole numbers, but no ids: all of one length, 0/1 or signed.
    regular = len(sizes) > 1 and sizes.min() == sizes.max() > 2 and not stray.any()
    measured = fractional or (regular and (np.isin(values, (0, 1)).all() or (values < -1).any()))
    if role == "vectors" or (role is None and measured and not re.search(f"{_TIMES}$", fold(name))):
        width = int(np.bincount(sizes).argmax()) if len(sizes) else 1
        if width > MAX_WIDTH:
            raise BadCell(f"the vectors have {width:,} numbers, and the limit is {MAX_WIDTH:,}.")
        if role is None and (sizes == width).mean() < 0.9:
            return None, "its lists of fractions differ in length"
        return Vector(name, width), f"lists of {width} numbers"
    # Any mark that no item contains also separates, so the column may come in another form at scoring.
    joined = "".join(texts)
    spare = SEPARATORS if not stray.any() else SEPARATORS.strip()
    separators = (separator or "") + "".join(mark for mark in spare if mark not in joined + (separator or ""))
    return ItemList(name, options.limit or config.list_limit, separators or "\x1f"), reason


def _find_separator(name: str, texts: list[str], certain: bool) -> str | None:
    """The mark between the items of text cells. Without other signs, items must recur across cells."""
    bracketed = bool(texts) and all(text[0] == "[" and text[-1] == "]" for text in texts)
    named = bool(_LIST_WORDS.intersection(words(name)))
    joined = "\n".join(texts)
    for mark in SEPARATORS:
        if mark not in joined:
            continue
        cells = [[item.strip() for item in text.strip("[]").split(mark) if item.strip()] for text in texts]
        sizes = np.array([len(cell) for cell in cells])
        if (sizes > 1).mean() < 0.1 and not (certain or bracketed or named):
            continue
        items = [item for cell in cells for item in cell]
        numeric = all(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", item) for item in items[:500])
        if certain or bracketed or (words(name)[-1] in _LIST_WORDS and (numeric or mark != " ")):
            return mark
        if cell_numbers([text for text in texts if mark in text][:200], ".")[1].mean() < 0.5:
            return None  # The mark is part of a number, as in 12,5.
        varied = sizes.min() < sizes.max()
        if numeric and (named or sizes.max() > 2):
            return mark
        if varied and (mark in "|^" or (mark != " " and (named or len(set(items)) < len(texts)))):
            return mark
        if mark == " " and named and 2 * len(set(items)) < len(items):
            return mark
    history = re.search(f"^{_HISTORY}|{_HISTORY}$", fold(name)) and not all(map(_is_number, texts[:50]))
    return SEPARATORS[0] if certain or bracketed or (history and fold(name).endswith("_history")) else None


def _is_number(text: str) -> bool:
    return not cell_numbers([text], ".")[1][0]


def pair_histories(columns: list[Column], config: DataConfig, reasons: dict[str, str]) -> list[Column]:
    """Give each history its target and its times. A list of times stops being a column of its own."""
    by_name = {column.name: column for column in columns}
    lists = [column.name for column in columns if isinstance(column, ItemList)]
    targets = [
        column.name
        for column in columns
        if isinstance(column, Categorical)
        or (isinstance(column, Numeric) and column.name not in config.numeric)
    ]
    companions = set()
    for name in lists:
        options = config.lists.get(name, ListConfig())
        stem = re.escape(
            re.sub(f"^{_HISTORY}|{_HISTORY}$", "", fold(name)).removesuffix("s").removesuffix("_id")
        )
        is_history = re.search(f"^{_HISTORY}|{_HISTORY}$", fold(name))
        target = _partner(name, "shares", options.shares, targets, f"{stem}s?(_?id)?" if is_history else "")
        others = [other for other in lists if other != name]
        times = _partner(name, "times", options.times, others, re.escape(fold(name)) + _TIMES)
        by_name[name] = replace(by_name[name], shares=target, times=times)  # type: ignore[call-arg]
        if target is not None:
            reasons[name] += f"; a history of {target}"
            if isinstance(by_name[target], Numeric):
                by_name[target], reasons[target] = Categorical(target), f"the ids of {name}"
        if times is not None:
            companions.add(times)
            reasons[times] = f"the times of {name}"
    return [column for name, column in by_name.items() if name not in companions]


def _partner(name: str, key: str, given: str | bool | None, choices: list[str], pattern: str) -> str | None:
    if given is False:
        return None
    pattern = re.escape(fold(given)) if isinstance(given, str) else pattern
    found = next((choice for choice in choices if re.fullmatch(pattern, fold(choice))), None)
    if found is None and isinstance(given, str):
        kind = "categorical" if key == "shares" else "list"
        hint = did_you_mean(given, choices)
        raise UserError(f"data.lists.{name}.{key} names '{given}', which is not a {kind} column.{hint}")
    return found
