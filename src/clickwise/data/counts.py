"""Count features: how often rows with the same values were clicked, and how often not.

For each combination of fields, the two counts are log-binned and the pair of bins is one more id.
A training row never sees its own label: it gets the counts of the other folds or, where the log has a
time column, of the earlier ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from clickwise.data import arrow, scratch
from clickwise.data.counts_config import MAX_ORDER, CountConfig
from clickwise.errors import UserError, did_you_mean
from clickwise.fields import FIRST_ID, Field, id_columns
from clickwise.rows import Rows

Combination = tuple[str, ...]

CHUNK_ROWS = 1 << 19
LEVEL_STARTS = np.array([1, 2, 3, 5, 8, 13, 21, 36, 64, 128, 256, 512, 1024, 4096, 16384])
LEVELS = len(LEVEL_STARTS) + 1
COUNT_IDS = FIRST_ID + LEVELS**2
_LEVEL_OF = np.searchsorted(LEVEL_STARTS, np.arange(LEVEL_STARTS[-1] + 1), side="right").astype(np.int16)

_MULTIPLIERS = (268435399, 193877777, 236887699, 141650963, 217645199, 160481219)
_OFFSET = 1 << 56


class KeyMap(NamedTuple):
    """Gives a row one int64 key for each combination: the sum of id x multiplier, plus an offset.

    The multipliers are unrelated primes, so two values share a key only by rare chance. No sum overflows,
    and a key stays the same when vocabularies grow.
    """

    columns: np.ndarray
    multipliers: np.ndarray
    offsets: np.ndarray

    @staticmethod
    def of(combinations: Sequence[Combination], fields: Sequence[Field]) -> "KeyMap":
        column_of = id_columns(fields)
        shape = len(combinations), min(max(map(len, combinations)), MAX_ORDER)
        columns, multipliers = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        for i, combination in enumerate(combinations):
            for name in combination:
                if name not in column_of:
                    hint = did_you_mean(name, column_of)
                    raise UserError(f"counts.combinations names '{name}', which is not an id field.{hint}")
            columns[i, : len(combination)] = [column_of[name] for name in combination]
            multipliers[i, : len(combination)] = _MULTIPLIERS[: len(combination)]
        return KeyMap(columns, multipliers, np.arange(len(combinations)) * _OFFSET)

    def keys(self, ids: np.ndarray) -> np.ndarray:
        """rows x combinations."""
        return np.einsum("nck,ck->nc", ids[:, self.columns], self.multipliers) + self.offsets

    def only(self, index: int) -> "KeyMap":
        return KeyMap(*(array[index : index + 1] for array in self))


@dataclass(frozen=True)
class Counts:
    """The counts of the training rows, by key."""

    combinations: tuple[Combination, ...]
    key_map: KeyMap
    keys: np.ndarray
    """int64, ascending."""
    tallies: np.ndarray
    """For each key, its non-clicks and its clicks."""

    @property
    def fields(self) -> tuple[Field, ...]:
        """The fields that follow the encoder's."""
        return tuple(Field(f"counts({', '.join(names)})", size=COUNT_IDS) for names in self.combinations)

    @cached_property
    def ids(self) -> np.ndarray:
        """The id of each key. A key that was never counted has the id `FIRST_ID`."""
        return _count_ids(self.tallies)

    def append_to(self, rows: Rows) -> Rows:
        """Rows that were not counted, with their count ids as further columns."""
        places, found = _find(self.keys, self.key_map.keys(rows.ids))
        extra = np.where(found, self.ids[places], FIRST_ID)
        return replace(rows, ids=np.concatenate([rows.ids, extra], axis=1))

    def append_on_disk(self, rows: Rows) -> Rows:
        """`append_to` for more rows than may fit in memory."""
        ids = _widened(rows, len(self.combinations))
        for start in range(0, len(rows), CHUNK_ROWS // 8):
            part = slice(start, start + CHUNK_ROWS // 8)
            ids[part] = self.append_to(rows[part]).ids
        return replace(rows, ids=ids)

    def write(self, path: Path) -> None:
        columns = [arrow.from_numpy(np.ascontiguousarray(column)) for column in (self.keys, *self.tallies.T)]
        parquet.write_table(pa.Table.from_arrays(columns, ["key", "others", "clicks"]), path)

    @staticmethod
    def read(path: Path, combinations: Sequence[Sequence[str]], fields: Sequence[Field]) -> "Counts":
        keys, others, clicks = (
            arrow.view(arrow.plain(column), np.int64) for column in parquet.ParquetFile(path).read().columns
        )
        named = tuple(map(tuple, combinations))
        return Counts(named, KeyMap.of(named, fields), keys, np.stack([others, clicks], axis=1))


class Folds:
    """Decides which training rows' labels each training row may see."""

    def __init__(self, rows: Rows, count: int, seed: int) -> None:
        self.ordered = rows.times is not None
        if rows.times is None:
            fold = np.random.default_rng(seed).integers(count, size=len(rows), dtype=np.int8)
        else:
            sample = np.sort(rows.times[:: 1 + len(rows) // CHUNK_ROWS])
            starts = sample[len(sample) * np.arange(1, count) // count]
            fold = np.searchsorted(starts, rows.times, side="right").astype(np.int8)
        self.members = [np.flatnonzero(fold == i).astype(np.uint32) for i in range(count)]
        self.labels = [rows.clicks[members].astype(np.int8) for members in self.members]

    def count(self, places: np.ndarray, tallies: np.ndarray) -> np.ndarray:
        """Add the rows, whose keys are at `places`, to `tallies`. Returns each row's out-of-fold count id."""
        ids, cells = np.empty(len(places), np.int16), tallies.reshape(-1)

        def add(fold: int, amount: int) -> None:
            np.add.at(cells, 2 * places[self.members[fold]] + self.labels[fold], cells.dtype.type(amount))

        for fold in range(0 if self.ordered else len(self.members)):
            add(fold, 1)
        for fold, members in enumerate(self.members):
            if not self.ordered:
                add(fold, -1)
            ids[members] = _count_ids(tallies.take(places[members], axis=0))
            add(fold, 1)
        return ids


def fit_counts(
    rows: Rows,
    fields: Sequence[Field],
    combinations: Sequence[Combination],
    config: CountConfig,
    *,
    seed: int,
    earlier: Counts | None = None,
) -> tuple[Counts, Rows]:
    """Count the training rows, on top of `earlier` counts. Returns the rows too, with out-of-fold ids.

    One combination is in memory at a time; the widened rows live in a temporary file.
    """
    key_map, folds = KeyMap.of(combinations, fields), Folds(rows, config.folds, seed)
    ids, width = _widened(rows, len(combinations)), rows.ids.shape[1]
    ids[:, :width] = rows.ids
    all_keys, all_tallies = [], []
    for i in range(len(combinations)):
        own, old_keys, old_tallies = key_map.only(i), np.empty(0, np.int64), np.empty((0, 2), np.int64)
        if earlier is not None:
            span = slice(*np.searchsorted(earlier.keys, [i * _OFFSET, (i + 1) * _OFFSET]))
            old_keys, old_tallies = earlier.keys[span], earlier.tallies[span]
        keys = _commonest_keys(rows, own, old_keys, old_tallies.sum(axis=1), config.max_keys)
        tallies = np.zeros((len(keys) + 1, 2), np.int64)  # The last entry takes the keys that were dropped.
        tallies[_places(keys, old_keys)] = old_tallies
        places = np.concatenate([_places(keys, own.keys(c.ids)[:, 0]) for c in rows.chunks(CHUNK_ROWS)])
        ids[:, width + i] = np.where(places < len(keys), folds.count(places, tallies), FIRST_ID)
        all_keys.append(keys)
        all_tallies.append(tallies[:-1])
    keys, tallies = np.concatenate(all_keys), np.concatenate(all_tallies)
    order = np.argsort(keys, kind="stable")
    return Counts(tuple(combinations), key_map, keys[order], tallies[order]), replace(rows, ids=ids)


def _count_ids(tallies: np.ndarray) -> np.ndarray:
    levels = _LEVEL_OF.take(tallies, mode="clip")
    return FIRST_ID + levels[:, 0] * LEVELS + levels[:, 1]


def _commonest_keys(
    rows: Rows, key_map: KeyMap, keys: np.ndarray, seen: np.ndarray, limit: int
) -> np.ndarray:
    """At most `limit` keys, chosen by how often they occur and never by their labels."""
    for chunk in rows.chunks(CHUNK_ROWS):
        new_keys, new_seen = np.unique(key_map.keys(chunk.ids), return_counts=True)
        keys, places = np.unique(np.concatenate([keys, new_keys]), return_inverse=True)
        seen = np.bincount(places, np.concatenate([seen, new_seen]))
        if len(keys) > limit:
            kept = np.sort(np.argpartition(-seen, limit)[:limit])
            keys, seen = keys[kept], seen[kept]
    return keys


def _find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return places, keys[places] == wanted


def _places(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each wanted key among `keys`, or one past their end."""
    places, found = _find(keys, wanted)
    return np.where(found, places, len(keys)).astype(np.int32)


def _widened(rows: Rows, columns: int) -> np.ndarray:
    return scratch.zeros((len(rows), rows.ids.shape[1] + columns), np.int32)
