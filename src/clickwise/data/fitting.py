"""Fitting an encoder on the training rows of a staged log."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from clickwise.data import arrow, kernels, scratch
from clickwise.data.columns import Binned, Categorical, Column, Numeric, Scaled, Timestamp
from clickwise.data.config import DataConfig, fold
from clickwise.data.crosses import Cross
from clickwise.data.encoder import Encoder
from clickwise.data.holdout import spread
from clickwise.data.inference import Schema
from clickwise.data.lists import ItemList
from clickwise.data.staging import StagedLog
from clickwise.data.vocabulary import Buckets, TextTable, Vocabulary
from clickwise.errors import UserError, did_you_mean
from clickwise.fields import FIRST_ID, MISSING, UNKNOWN

DEFAULT_MAX_IDS = 4_000_000
_SAMPLE_ROWS = 200_000
_SAMPLE_CELLS = 8_000_000
_UNIQUE_FROM_ROWS = 20
_STEP = 1 << 20


@dataclass
class _Tally:
    """What the training rows hold."""

    rows: int
    counts: dict[str, np.ndarray]
    """By vocabulary, the occurrences of each provisional id."""
    samples: dict[str, np.ndarray]
    longest: dict[str, int]


def _tally(log: StagedLog, columns: list[Column], held: np.ndarray) -> _Tally:
    counts = {name: scratch.zeros((FIRST_ID + table.count,), np.int64) for name, table in log.tables.items()}
    width = sum(getattr(column, "width", 1) for column in columns if column.vocabulary is None)
    sampled = spread(log.rows, min(log.rows, _SAMPLE_ROWS, _SAMPLE_CELLS // max(width, 1)))
    sampled = sampled[~held[sampled]]
    samples, longest = defaultdict(list), dict[str, int]()
    for span, cells in log.chunks():
        training = np.flatnonzero(~held[span])
        chosen = sampled[slice(*np.searchsorted(sampled, [span.start, span.stop]))] - span.start
        for column in columns:
            ids, values, _ = cells[column.name]
            if column.vocabulary is not None and ids is not None:
                ids = ids if len(training) == len(ids) else ids.take(training, axis=0)
                np.add.at(counts[column.vocabulary], ids.reshape(-1), 1)
                if ids.ndim == 2:
                    longest[column.name] = max(longest.get(column.name, 0), int(ids.any(axis=0).sum()))
            elif values is not None:
                samples[column.name].append(values[chosen])
    joined = {name: np.concatenate(parts) for name, parts in samples.items()}
    return _Tally(log.rows - int(np.count_nonzero(held)), counts, joined, longest)


def fit_encoder(
    log: StagedLog, schema: Schema, held: np.ndarray, base: Encoder | None
) -> tuple[Encoder, dict[str, np.ndarray]]:
    """The encoder, and for each vocabulary the final id of each provisional one. `held` rows are not seen."""
    config, tally = schema.config, _tally(log, schema.columns, held)
    if base is None:
        _fit_columns(schema, tally)
    names = list(dict.fromkeys(column.vocabulary for column in schema.columns if column.vocabulary))
    known: dict[str, Vocabulary | Buckets] = dict(base.vocabularies) if base else {}
    for name in names:
        known.setdefault(
            name, Buckets(config.hash[name]) if name in config.hash else Vocabulary(arrow.from_texts([]))
        )
    final = {name: _known_ids(log.tables[name], known[name]) for name in names}
    fresh = {
        name: np.multiply(tally.counts[name], final[name] == UNKNOWN, out=tally.counts[name])
        for name in names
    }
    least = _least_count(fresh, known, config, schema.notices)
    for name in names:
        if isinstance(vocabulary := known[name], Vocabulary):
            known[name] = _grown(vocabulary, log.tables[name].texts, fresh[name], least, final[name])
    clicks = np.count_nonzero(log.labels) - np.count_nonzero(log.labels[held])
    encoder = Encoder(
        config, tuple(schema.columns), known, (), schema.time_format, float(clicks / tally.rows)
    )
    crosses = base.crosses if base else tuple(_cross(parts, encoder, tally.rows) for parts in config.crosses)
    encoder = replace(encoder, crosses=tuple(dict.fromkeys(crosses)))
    fields = [field.name for field in encoder.fields]
    if clash := next((name for name in fields if fields.count(name) > 1), None):
        raise UserError(f"Column '{clash}' has the name of a derived field. Rename it.")
    return encoder, final


def _fit_columns(schema: Schema, tally: _Tally) -> None:
    """Fit each column, and leave out those that cannot help, unless the settings ask for them."""
    config, useless = schema.config, {}
    wanted = {fold(name) for name in (*config.categorical, *config.numeric, *config.hash)}
    wanted |= {fold(name) for parts in config.crosses for name in parts}
    wanted |= {
        fold(column.shares) for column in schema.columns if isinstance(column, ItemList) and column.shares
    }
    for place, column in enumerate(schema.columns):
        fitted: Column | None = column
        reason = None
        if isinstance(column, ItemList):
            fitted = replace(column, width=max(1, tally.longest[column.name]))
            reason = None if tally.longest[column.name] else "it is empty"
        elif isinstance(column, Categorical):
            reason = _why_useless(tally.counts[column.name], tally.rows)
        elif (fitted := column.fit(tally.samples[column.name], tally.rows, config)) is None:
            reason = "its hour and weekday never vary" if isinstance(column, Timestamp) else "it is constant"
            if isinstance(column, Numeric):
                fitted = (Scaled if config.numbers == "value" else Binned)(column.name)
        schema.columns[place] = fitted or column
        if reason and fold(column.name) not in wanted:
            useless[column.name] = reason
    if len(useless) == len(schema.columns):
        schema.notices.append(
            "No column both varies and repeats, so the model can learn only the click rate."
        )
        del useless[schema.columns[0].name]
    for name, reason in useless.items():
        schema.leave_out(name, reason)


def _why_useless(counts: np.ndarray, rows: int) -> str | None:
    if counts.max() == rows:
        return "it is empty" if counts[MISSING] else "it is constant"
    if rows >= _UNIQUE_FROM_ROWS and counts[FIRST_ID:].max() == 1 and counts[MISSING] <= 0.01 * rows:
        return "it is unique on every row"
    return None


def _known_ids(table: TextTable, vocabulary: Vocabulary | Buckets) -> np.ndarray:
    ids = scratch.zeros((FIRST_ID + table.count,), np.int32)
    ids[UNKNOWN:] = UNKNOWN
    for start in range(0, table.count if vocabulary.size > FIRST_ID else 0, _STEP):
        ids[FIRST_ID + start :][:_STEP] = vocabulary.ids(table.texts.slice(start, _STEP))
    return ids


def _least_count(
    fresh: dict[str, np.ndarray],
    known: dict[str, Vocabulary | Buckets],
    config: DataConfig,
    notices: list[str],
) -> int:
    """The lowest count that earns an id without going over `max_ids`."""
    least = config.min_count or 1
    most = config.max_ids or (None if config.min_count else DEFAULT_MAX_IDS)
    if most is None:
        return least
    room = max(0, most - sum(len(v.texts) for v in known.values() if isinstance(v, Vocabulary)))

    def kept(count: int) -> int:
        return sum(int(np.count_nonzero(counts >= count)) for counts in fresh.values())

    if kept(least) <= room:
        return least
    low, high = least, 2 * least
    while kept(high) > room:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if kept(middle) > room else (low, middle)
    notices.append(
        f"New ids seen fewer than {high} times count as unknown, which keeps {kept(high):,} of "
        f"{kept(1):,}. Raise data.max_ids ({most:,}) to keep more."
    )
    return high


def _grown(
    known: Vocabulary, texts: pa.Array, counts: np.ndarray, least: int, final: np.ndarray
) -> Vocabulary:
    """Append the ids that reach `least`, the most frequent first, and note their numbers in `final`."""
    chosen = np.flatnonzero(counts >= least)
    if not len(chosen):
        return known
    texts = texts.take(arrow.from_numpy(chosen - FIRST_ID))
    # Ties go by hash, since the order of arrival depends on how the file was cut into batches.
    order = np.argsort(kernels.murmur(*arrow.text_buffers(texts)) - (counts[chosen] << 32))
    final[chosen[order]] = known.size + np.arange(len(chosen))
    return Vocabulary(pa.concat_arrays([known.texts, texts.take(arrow.from_numpy(order))]))


def _cross(names: tuple[str, ...], encoder: Encoder, rows: int) -> Cross:
    choices = {fold(field.name): field for field in encoder.fields if field.kind == "id"}
    for name in names:
        if fold(name) not in choices:
            hint = did_you_mean(name, [field.name for field in choices.values()])
            raise UserError(f"data.crosses names '{name}', which is not a categorical or binned field.{hint}")
    return Cross.over([choices[fold(name)] for name in names], rows)
