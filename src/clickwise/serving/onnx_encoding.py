"""The encoder and the count features as ONNX operators. Export checks them against the Python ones."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clickwise.data import arrow
from clickwise.data.cells import SPELLINGS
from clickwise.data.columns import Binned, Categorical, Column, Scaled, Timestamp
from clickwise.data.counts import Counts
from clickwise.data.encoder import Encoder
from clickwise.data.lists import ItemList, Vector
from clickwise.data.vocabulary import Buckets
from clickwise.fields import FIRST_ID, MISSING, UNKNOWN
from clickwise.serving.onnx_graph import DOUBLE, FLOAT, INT64, Graph, ints

_WHOLE_NUMBER_AS_FLOAT = r"(0|-?[1-9][0-9]*)\.0+"
_CLOCKS = {"hour": (3600, 0, 24), "weekday": (86_400, 3, 7)}
"""Seconds in the unit, its value at the start of 1970, and how many there are."""

Parts = tuple[str | None, str | None]
"""A column's int64 ids and its float32 values, each N x something, where it has any."""


def encode(g: Graph, encoder: Encoder, counts: Counts | None) -> tuple[str, str]:
    """From the graph's inputs to the ids and the values that networks take."""
    texts = _texts(g, [column for column in encoder.inputs if isinstance(column, Categorical | ItemList)])
    parts = [_column(g, encoder, column, texts) for column in encoder.inputs]
    own_ids, own_values = ([part for part in side if part] for side in zip(*parts, strict=True))
    nothing = g.columns((own_ids or own_values)[0], 0, 0)
    ids = g("Concat", *own_ids, axis=1) if own_ids else g.cast(nothing, INT64)
    values = g("Concat", *own_values, axis=1) if own_values else g.cast(nothing, FLOAT)

    starts = encoder.id_columns
    for cross in encoder.crosses:
        key: str | np.generic = np.int64(0)
        for name, multiplier in zip(cross.parts, cross.multipliers, strict=True):
            total = g(
                "Add", g("Mul", key, np.int64(multiplier)), g.columns(ids, starts[name], starts[name] + 1)
            )
            key = g("Mod", total, np.int64(cross.buckets))
        ids = g("Concat", ids, g("Add", key, np.int64(FIRST_ID)), axis=1)
    if counts is not None:
        ids = g("Concat", ids, _count_ids(g, ids, counts), axis=1)
    return ids, values


def _texts(g: Graph, columns: Sequence[Column]) -> dict[str, str]:
    """Each column's N x width texts, without spaces around them, and with "7.0" as "7"."""
    if not columns:
        return {}
    matrices = [c.name if isinstance(c, ItemList) else g("Unsqueeze", c.name, ints(1)) for c in columns]
    cells = g("Concat", *matrices, axis=1)
    # Splitting nothing but empty texts would give no pieces at all, so one more text comes along.
    flat = g("Concat", g("Reshape", cells, ints(-1)), np.array(["x"], object), axis=0)
    flat = g("Gather", g("StringSplit", flat, maxsplit=0), np.int64(0), axis=1)
    digits = g("Gather", g("StringSplit", flat, delimiter=".", maxsplit=1), np.int64(0), axis=1)
    flat = g("Where", g("RegexFullMatch", flat, pattern=_WHOLE_NUMBER_AS_FLOAT), digits, flat)
    cells = g("Reshape", g("Slice", flat, ints(0), ints(-1)), g("Shape", cells), allowzero=1)
    texts, start = {}, 0
    for column in columns:
        stop = start + (column.width if isinstance(column, ItemList) else 1)
        texts[column.name], start = g.columns(cells, start, stop), stop
    return texts


def _column(g: Graph, encoder: Encoder, column: Column, texts: dict[str, str]) -> Parts:
    if isinstance(column, Categorical | ItemList):
        ids = _ids(g, encoder, column.vocabulary, texts[column.name])
        return ids, _ages(g, column, ids) if isinstance(column, ItemList) and column.times else None
    if isinstance(column, Vector):
        x = g.cast(g("Where", g("IsNaN", column.name), np.float32(0), column.name), DOUBLE)
        return None, g(
            "Clip", g.cast(g("Div", x, np.float64(column.scale)), FLOAT), np.float32(-100), np.float32(100)
        )
    x = g("Unsqueeze", column.name, ints(1))
    missing, values = g("IsNaN", x), None
    match column:
        case Binned():
            below = g.cast(g("Less", np.array([*column.edges, np.inf], np.float32), x), INT64)
            index: str | np.generic = g("ReduceSum", below, ints(1))
        case Scaled():
            index, values = np.int64(0), g("Where", missing, np.float32(1), _scaled(g, column, x))
        case Timestamp():
            index = _clock(g, column, g("Where", missing, np.float64(0), x))
    return g("Where", missing, np.int64(MISSING), g("Add", index, np.int64(FIRST_ID))), values


def _ids(g: Graph, encoder: Encoder, name: str, texts: str) -> str:
    vocabulary, others = encoder.vocabularies[name], ["", *SPELLINGS]
    keys, ids = [text.encode() for text in others], vocabulary.ids(arrow.from_texts(others)).tolist()
    if isinstance(vocabulary, Buckets):
        hashes = g.cast(g("MurmurHash3", texts, domain="com.microsoft", positive=1, seed=0), INT64)
        hashed = g("Add", g("Mod", hashes, np.int64(vocabulary.buckets)), np.int64(FIRST_ID))
        listed = g.look_up(texts, keys, ids, default=-1)
        return g("Where", g("Less", listed, np.int64(0)), hashed, listed)
    keys += vocabulary.texts.cast(pa.large_binary()).to_pylist()
    return g.look_up(texts, keys, [*ids, *range(FIRST_ID, vocabulary.size)], default=UNKNOWN)


def _scaled(g: Graph, column: Scaled, x: str) -> str:
    if column.log:
        wide = g.cast(x, DOUBLE)  # ONNX has no log1p.
        x = g("Mul", g("Sign", x), g.cast(g("Log", g("Add", g("Abs", wide), np.float64(1))), FLOAT))
    low, high = np.float32(column.low), np.float32(column.high)
    return g("Div", g("Sub", g("Clip", x, low, high), low), high - low)


def _clock(g: Graph, column: Timestamp, seconds: str) -> str:
    units, shifts, counts = np.array([_CLOCKS[part] for part in column.parts], np.int64).T
    elapsed = g.cast(g("Floor", g("Div", seconds, units.astype(np.float64))), INT64)
    return g("Mod", g("Add", elapsed, shifts), counts)


def _ages(g: Graph, column: ItemList, ids: str) -> str:
    assert column.times is not None
    end = np.iinfo(np.int64).max
    ages = g.cast(
        g("Sub", g.columns(column.times, -1, end), g.columns(column.times, -column.width, end)), FLOAT
    )
    return g("Where", g("Or", g("Equal", ids, np.int64(MISSING)), g("IsNaN", ages)), np.float32(0), ages)


def _count_ids(g: Graph, ids: str, counts: Counts) -> str:
    keys: str | np.ndarray = counts.key_map.offsets
    # Term by term: ONNX Runtime may sum integers as doubles, which would round a key.
    for columns, multipliers in zip(counts.key_map.columns.T, counts.key_map.multipliers.T, strict=True):
        keys = g("Add", keys, g("Mul", g("Gather", ids, columns, axis=1), multipliers))
    assert isinstance(keys, str)
    return g.look_up(keys, counts.keys, counts.ids.tolist(), default=FIRST_ID)
