"""From raw rows to the ids and values that networks take."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clickwise.data import arrow
from clickwise.data.cells import BadCell, shown
from clickwise.data.columns import Binned, Categorical, Cells, Column, Scaled, Timestamp
from clickwise.data.config import DataConfig
from clickwise.data.crosses import Cross
from clickwise.data.formats.frames import is_records
from clickwise.data.lists import ItemList, Vector
from clickwise.data.outcomes import Outcomes, corrected, negative_rate_of
from clickwise.data.source import Batch, Source
from clickwise.data.times import ISO
from clickwise.data.vocabulary import Buckets, Vocabulary
from clickwise.errors import UserError
from clickwise.fields import UNKNOWN, Field, id_columns, spans
from clickwise.rows import Rows

if TYPE_CHECKING:
    from clickwise.data.records import RecordEncoder


_KINDS = {kind.__name__: kind for kind in (Categorical, Binned, Scaled, Timestamp, ItemList, Vector)}


class Chunk(NamedTuple):
    """Encoded rows. The counts are by column, and only of columns that have any."""

    rows: Rows
    kept: pa.Table | None
    unknown: dict[str, int]
    """Cells with an id that training never saw."""
    stray: dict[str, int]
    """Cells of a number or time column that were read as missing, because they are neither."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """Everything that was learned from the training rows about how to read a log."""

    config: DataConfig
    """With the label, weight and time named as the training log spells them."""
    inputs: tuple[Column, ...]
    vocabularies: Mapping[str, Vocabulary | Buckets]
    crosses: tuple[Cross, ...] = ()
    time_format: str = ISO
    click_share: float = 0.5
    """Among the training rows, unweighted."""

    @property
    def label(self) -> str:
        assert self.config.label is not None
        return self.config.label

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns that scoring needs: `inputs`, then the times of timed histories."""
        return with_companions(self.inputs)

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        own = (field for column in self.inputs for field in column.fields(self._sizes))
        return (*own, *(cross.field for cross in self.crosses))

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {name: vocabulary.size for name, vocabulary in self.vocabularies.items()}

    @cached_property
    def places(self) -> dict[str, tuple[slice, slice]]:
        """Each input column's place among a row's ids and among its values."""
        result, remaining = {}, iter(spans(self.fields))
        for column in self.inputs:
            own = [next(remaining) for _ in column.fields(self._sizes)]
            (ids, values), (last_ids, last_values) = own[0], own[-1]
            result[column.name] = slice(ids.start, last_ids.stop), slice(values.start, last_values.stop)
        return result

    @cached_property
    def widths(self) -> tuple[int, int]:
        """The number of ids and of values in a row."""
        ids, values = spans(self.fields)[-1]
        return ids.stop, values.stop

    def encode(self, data: Any, *, labels: bool = False, keep: Sequence[str] = ()) -> Iterator[Chunk]:
        """Encode a path, glob, frame or list of dicts, in order. `keep` names columns to pass through."""
        if not labels and not keep and is_records(data):
            yield from [self.encode_records(data)] if data else []
            return
        names = [column.name for column in self.columns]
        source = Source(data, self.config, names)
        negative_rate = self.negative_rate_for(source) if labels else 1.0
        outcomes = Outcomes(self.config, self.time_format)
        optional = list(filter(None, (self.config.weight, self.config.time))) if labels else []
        for batch in source.batches([*names, *keep, *[self.label] * labels], optional):
            chunk = self.encode_batch(batch)
            if labels:
                clicks = outcomes.labels(batch)
                weights = corrected(outcomes.weights(batch), clicks, negative_rate)
                rows = replace(chunk.rows, labels=clicks.astype(np.float32), weights=weights)
                chunk = chunk._replace(rows=replace(rows, times=outcomes.times(batch)))
            if keep:
                kept = pa.Table.from_arrays([batch.columns[name] for name in keep], list(keep))
                chunk = chunk._replace(kept=kept)
            yield chunk

    def negative_rate_for(self, source: Source) -> float:
        """The share of non-clicks that a labelled log kept: the training log's, unless it is unsampled."""
        if self.config.negative_rate == 1:
            return 1.0
        outcomes, clicks, rows = Outcomes(self.config, self.time_format), 0, 0
        for batch in source.batches([self.label]):
            clicks, rows = clicks + int(outcomes.labels(batch).sum()), rows + len(batch)
        return negative_rate_of(clicks / max(rows, 1), self.click_share, self.config.negative_rate)

    def encode_records(self, records: Sequence[Mapping]) -> Chunk:
        """Encode a few rows with little overhead. The result is that of `encode`."""
        return self._record_encoder(records)

    @cached_property
    def _record_encoder(self) -> "RecordEncoder":
        from clickwise.data.records import RecordEncoder

        return RecordEncoder(self)

    def look_up(self, vocabulary: str, array: pa.Array) -> np.ndarray:
        return self.vocabularies[vocabulary].ids(array)

    def encode_batch(self, batch: Batch) -> Chunk:
        cells = {column.name: column.read(batch, self.look_up, self.config.decimal) for column in self.inputs}
        unknown = {name: count for name, part in cells.items() if (count := count_unknown(part))}
        return Chunk(self.assemble(cells, len(batch)), None, unknown, count_strays(batch, cells))

    def assemble(self, cells: Mapping[str, Cells], count: int) -> Rows:
        """Lay out `count` rows from what the columns read."""
        # Filled a column at a time, so each column is contiguous until the one transposing copy.
        ids = np.empty((self.widths[0], count), np.int32).T
        values = np.empty((self.widths[1], count), np.float32).T
        for column in self.inputs:
            self.fill(ids, values, column, cells[column.name])
        self.fill_crosses(ids)
        return Rows(np.ascontiguousarray(ids), np.ascontiguousarray(values))

    def fill(self, ids: np.ndarray, values: np.ndarray, column: Column, cells: Cells) -> None:
        for matrix, place, part in zip(
            (ids, values), self.places[column.name], column.encode(cells), strict=False
        ):
            if part is not None:
                matrix[:, place] = part.reshape(len(matrix), -1)

    def fill_crosses(self, ids: np.ndarray) -> None:
        for cross in self.crosses:
            parts = [ids[:, self.id_columns[part]] for part in cross.parts]
            ids[:, self.id_columns[cross.field.name]] = cross.encode(parts)

    @cached_property
    def id_columns(self) -> dict[str, int]:
        return id_columns(self.fields)

    @property
    def _listed(self) -> dict[str, pa.Array]:
        return {name: v.texts for name, v in self.vocabularies.items() if isinstance(v, Vocabulary)}

    def to_json(self) -> dict[str, Any]:
        """Everything but the vocabularies' entries."""
        return {
            "config": self.config.model_dump(mode="json", exclude_defaults=True),
            "inputs": [{"type": type(column).__name__, **asdict(column)} for column in self.inputs],
            "vocabularies": [[name, len(texts)] for name, texts in self._listed.items()],
            "buckets": {name: v.buckets for name, v in self.vocabularies.items() if isinstance(v, Buckets)},
            "crosses": [asdict(cross) for cross in self.crosses],
            "time_format": self.time_format,
            "click_share": self.click_share,
        }

    def write_vocabularies(self, path: Path) -> None:
        """One Parquet column, `value`, with the vocabularies end to end in the order of `to_json`."""
        table = pa.Table.from_arrays([pa.chunked_array(self._listed.values(), arrow.TEXT)], ["value"])
        pq.write_table(table, path, use_dictionary=False, write_statistics=False, write_page_checksum=True)

    @classmethod
    def restore(cls, saved: Mapping[str, Any], vocabulary_path: Path) -> Self:
        try:
            with pq.ParquetFile(vocabulary_path, page_checksum_verification=True) as file:
                texts = arrow.plain(file.read()["value"])
            if len(texts) != sum(count for _, count in saved["vocabularies"]):
                raise ValueError("the vocabularies are not of the recorded size")
            vocabularies: dict[str, Vocabulary | Buckets] = {}
            for name, count in saved["vocabularies"]:
                vocabularies[name], texts = Vocabulary(texts[:count]), texts[count:]
            vocabularies |= {name: Buckets(count) for name, count in saved["buckets"].items()}
            inputs = tuple(_KINDS[column["type"]](**_arguments(column)) for column in saved["inputs"])
            crosses = tuple(Cross(**_arguments(cross)) for cross in saved["crosses"])
            config = DataConfig.parse(saved["config"], "data")
            return cls(config, inputs, vocabularies, crosses, saved["time_format"], saved["click_share"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError, pa.ArrowException) as error:
            raise UserError(f"The encoder in {vocabulary_path.parent} is damaged: {error}") from None

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.to_json(), sort_keys=True).encode())
        for texts in filter(len, self._listed.values()):
            offsets, data = arrow.text_buffers(texts)
            digest.update(np.diff(offsets).data)
            digest.update(data[offsets[0] : offsets[-1]].data)
        return digest.hexdigest()

    def __reduce__(self) -> tuple:
        """A copy leaves out the cached indexes."""
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)


def _arguments(saved: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(item) if isinstance(item, list) else item for key, item in saved.items() if key != "type"
    }


def with_companions(inputs: Sequence[Column]) -> tuple[Column, ...]:
    timed = dict.fromkeys(column.times for column in inputs if isinstance(column, ItemList))
    return (*inputs, *(Column(name) for name in timed if name))


def count_unknown(cells: Cells) -> int:
    if cells.ids is None:
        return 0
    unknown = cells.ids == UNKNOWN
    return int(np.count_nonzero(unknown if unknown.ndim == 1 else unknown.any(axis=1)))


def count_strays(batch: Batch, cells: Mapping[str, Cells]) -> dict[str, int]:
    """Many different strays are not slips: the column is in another form, and that is an error."""
    counts = {}
    for name, part in cells.items():
        if part.stray is not None and (count := int(np.count_nonzero(part.stray))):
            counts[name] = count
            with batch.reading(name) as array:
                strays = (
                    array.filter(arrow.from_numpy(part.stray)).to_pylist() if 2 * count > len(batch) else []
                )
                if len(set(map(str, strays))) >= 10:
                    raise BadCell(
                        f"{shown(strays[0])} and most cells near it are not in the form of the first "
                        "training rows. Write plain numbers or ISO times, or use data.categorical.",
                        int(part.stray.argmax()),
                    )
    return counts
