"""libFM and libSVM text: `label index:value index:value ...`.

| the first lines                      | columns                                            |
|--------------------------------------|----------------------------------------------------|
| the same number of entries, all `:1` | `field_1`, `field_2`, ...: the index at that place |
| differing numbers, all `:1`          | `features`: a list of the indexes                  |
| other values                         | `feature_7`, ...: the value at that index, else 0  |
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickwise.data import arrow
from clickwise.data.formats.base import Table, TextFile
from clickwise.data.limits import MAX_COLUMNS
from clickwise.errors import UserError

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = rf"^{_NUMBER}(?:\s+\d{{1,18}}:{_NUMBER})*$"


def _content(line: str) -> str:
    return line.partition("#")[0].strip()


def looks_like_libfm(head: Sequence[str]) -> bool:
    lines = list(filter(None, map(_content, head[:20])))
    return bool(lines and re.match(_LINE, lines[0][:1000].rsplit(" ", len(lines[0]) > 1000)[0])) and any(
        ":" in line for line in lines
    )


class _Entries:
    """The parsed lines of one batch. `indexes` and `values` run through all its rows."""

    def __init__(self, lines: pa.Array) -> None:
        words = pc.ascii_split_whitespace(lines)
        self.labels = pc.list_slice(words, 0, 1).flatten()
        entries = pc.list_slice(words, 1)
        self.counts = arrow.lengths(entries)
        halves = pc.split_pattern(entries.flatten(), ":")
        self.indexes = pc.list_slice(halves, 0, 1).flatten()
        self.values = arrow.floats(pc.list_slice(halves, 1, 2).flatten())
        self.rows = np.repeat(np.arange(len(lines)), self.counts)


class LibFM(Table):
    def __init__(self, text: TextFile, label: str, expected: Sequence[str]) -> None:
        self.text, self.label = text, label
        names = [name for name in expected if re.fullmatch(r"field_\d+|features|feature_\d+", name)]
        first, _ = next(self._entries())
        self.width = int(first.counts[0])
        if not names and (first.values != 1).any():
            used: set[int] = set()
            for entries, _ in self._entries():
                used.update(map(int, pc.unique(entries.indexes).to_pylist()))
                if len(used) > MAX_COLUMNS:
                    break
            names = [f"feature_{index}" for index in sorted(used)]
        elif names[0].startswith("field_") if names else (first.counts == self.width).all():
            names = [f"field_{place + 1}" for place in range(self.width)]
            self.holds_ids = True
        super().__init__(str(text.path), [label, *(names or ["features"])])

    def _entries(self) -> Iterator[tuple[_Entries, Sequence[int]]]:
        numbered = ((number, _content(line)) for number, line in enumerate(self.text.lines(), 1))
        filled = (pair for pair in numbered if pair[1])
        while block := list(islice(filled, 8192)):
            numbers, texts = zip(*block, strict=True)
            lines = arrow.from_texts(texts)
            malformed = arrow.floats(pc.match_substring_regex(lines, _LINE)) == 0
            self._refuse(malformed, numbers, "is not of the form 'label index:value index:value ...'")
            yield _Entries(lines), numbers

    def _refuse(self, rows: np.ndarray, numbers: Sequence[int], problem: str) -> None:
        if rows.any():
            raise UserError(f"{self.text.path}, line {numbers[int(rows.argmax())]} {problem}.")

    def batches(self, names: Sequence[str]) -> Iterator[list[pa.Array]]:
        for entries, numbers in self._entries():
            columns = {self.label: entries.labels, **self._columns(entries, numbers)}
            yield [columns[name] for name in names]

    def _columns(self, entries: _Entries, numbers: Sequence[int]) -> dict[str, pa.Array]:
        names = self.names[1:]
        if names[0].startswith("feature_"):
            places = {int(name.removeprefix("feature_")): place for place, name in enumerate(names)}
            indexes, which = arrow.distinct(entries.indexes)
            columns = np.array([places.get(int(index), -1) for index in indexes], int)[which]
            values = np.zeros((len(names) + 1, len(numbers)))
            values[columns, entries.rows] = entries.values
            return {name: arrow.from_numpy(values[place]) for place, name in enumerate(names)}
        weighted = np.bincount(entries.rows, entries.values != 1, len(numbers)) > 0
        self._refuse(
            weighted, numbers, "has a value other than 1, unlike the first lines of the training log"
        )
        if names == ["features"]:
            return {"features": arrow.from_lengths(entries.counts, entries.indexes)}
        self._refuse(
            entries.counts != self.width, numbers, f"does not have {self.width} entries like the rest"
        )
        starts = np.arange(len(numbers)) * self.width
        return {
            name: entries.indexes.take(arrow.from_numpy(starts + place)) for place, name in enumerate(names)
        }
