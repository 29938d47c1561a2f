"""The cells from which a column's kind is inferred: its first filled ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickwise.data import arrow
from clickwise.data.cells import MISSING_WORDS, BadCell, as_text, per_distinct
from clickwise.data.config import DataConfig
from clickwise.data.outcomes import Outcomes
from clickwise.data.source import Source
from clickwise.data.times import ISO
from clickwise.data.vocabulary import TextTable
from clickwise.errors import UserError
from clickwise.fields import FIRST_ID

SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Sample:
    array: pa.Array
    row_labels: np.ndarray
    whole_log: bool

    @cached_property
    def _filled(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        try:
            table = TextTable()
            places = table.add(self.array) - FIRST_ID
            texts = table.texts.to_pylist()
        except BadCell:  # Not ids, then: long cells may be lists, and huge floats quantities.
            cells, places = per_distinct(self.array, as_text)
            order = {text: place for place, text in enumerate(dict.fromkeys(["", "nan", *cells]), -2)}
            texts, places = list(order)[2:], np.array([order[text] for text in cells], int)[places]
        return texts, places[places >= 0], self.row_labels[places >= 0]

    @property
    def texts(self) -> list[str]:
        """The distinct filled cells."""
        return self._filled[0]

    @property
    def places(self) -> np.ndarray:
        """For each filled cell, its place in `texts`."""
        return self._filled[1]

    @property
    def labels(self) -> np.ndarray:
        """For each filled cell, its row's label."""
        return self._filled[2]


def sample_columns(source: Source, config: DataConfig, names: Sequence[str]) -> dict[str, Sample]:
    """The first `SAMPLE_ROWS` rows. A column that is empty there is followed until it is not."""
    outcomes = Outcomes(config, ISO)
    parts: dict[str, list[tuple[pa.Array, np.ndarray]]] = {name: [] for name in names}
    room = dict.fromkeys(names, min(SAMPLE_ROWS, 4_000_000 // (len(names) + 1)))
    rows, size = 0, max(room.values(), default=0)
    for batch in source.batches([outcomes.label, *names]):
        labels = outcomes.labels(batch)
        rows += len(batch)
        for name in names:
            array = batch.columns[name]
            start = 0 if parts[name] else _first_filled(array)
            if room[name] and start < len(array):
                part = array.slice(start, room[name])
                parts[name].append((part, labels[start : start + len(part)]))
                room[name] -= len(part)
        if not any(room.values()) and rows > size:
            break
    if not rows:
        raise UserError(f"There are no rows in {source.name}.")
    return {
        name: _joined(own or [(batch.columns[name][:0], labels[:0])], rows <= size)
        for name, own in parts.items()
    }


def _first_filled(array: pa.Array) -> int:
    if pa.types.is_floating(array.type):
        filled = ~np.isnan(arrow.floats(array))
    elif arrow.is_list(array):
        filled = arrow.lengths(array) > 0
    elif array.type == arrow.TEXT:
        filled = arrow.floats(pc.is_in(array, value_set=arrow.from_texts(MISSING_WORDS))) == 0
        filled &= ~arrow.nulls(array)
    else:
        filled = ~arrow.nulls(array)
    return int(filled.argmax()) if filled.any() else len(array)


def _joined(parts: list[tuple[pa.Array, np.ndarray]], whole_log: bool) -> Sample:
    arrays, labels = zip(*(part for part in parts if part[0].type == parts[0][0].type), strict=True)
    return Sample(pa.concat_arrays(arrays), np.concatenate(labels), whole_log)
