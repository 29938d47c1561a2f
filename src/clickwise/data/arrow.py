"""Between Arrow, NumPy and Python, by buffers: pyarrow's own converters import pandas, which is slow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same cells in one array, with one type for all text and one for all lists."""
    if isinstance(array, pa.ChunkedArray):
        if array.num_chunks == 1:
            return plain(array.chunk(0))
        return pa.concat_arrays([plain(chunk) for chunk in array.chunks or [pa.nulls(0)]])
    kind, types = array.type, pa.types
    if kind == TEXT or types.is_integer(kind) or types.is_float64(kind):
        return array
    if types.is_dictionary(kind):
        return plain(array.dictionary).take(array.indices)
    if types.is_string(kind) or types.is_string_view(kind) or types.is_null(kind) or types.is_decimal(kind):
        return array.cast(TEXT)
    if types.is_list(kind) or types.is_fixed_size_list(kind):
        return array.cast(pa.large_list(kind.value_type))
    if types.is_duration(kind):
        return from_numpy(floats(array.cast(pa.duration("us"), safe=False).view(pa.int64())) / 1e6)
    return array.cast(pa.float32()) if types.is_float16(kind) else array


def is_number(array: pa.Array) -> bool:
    kind = array.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def is_list(array: pa.Array) -> bool:
    return bool(pa.types.is_large_list(array.type))


def is_time(array: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(array.type) or pa.types.is_date(array.type))


def _buffer(array: pa.Array, index: int, dtype: type, count: int = -1) -> np.ndarray:
    result: np.ndarray = np.frombuffer(array.buffers()[index] or b"", dtype, count)
    result.flags.writeable = False  # One array type, so Numba compiles each kernel once.
    return result


def view(array: pa.Array, dtype: type) -> np.ndarray:
    """A fixed-width array's values, without a copy. Those of null cells are arbitrary."""
    return _buffer(array, 1, dtype, array.offset + len(array))[array.offset :]


def nulls(array: pa.Array) -> np.ndarray:
    if not array.null_count:
        return np.zeros(len(array), bool)
    bits = np.unpackbits(_buffer(array, 0, np.uint8)[array.offset // 8 :], None, len(array) + 8, "little")
    return bits[array.offset % 8 :][: len(array)] == 0


def floats(array: pa.Array) -> np.ndarray:
    """The cells as float64, with NaN for null."""
    values = view(array if array.type == pa.float64() else array.cast(pa.float64(), safe=False), np.float64)
    return np.where(nulls(array), np.nan, values) if array.null_count else values


def try_cast(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Text parsed by Arrow, if every cell parses. Failing is slow, so a few cells are tried first."""
    try:
        texts[:16].cast(kind)
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def text_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts and ends, and the UTF-8 bytes."""
    offsets = _buffer(texts, 1, np.int64, texts.offset + len(texts) + 1)[texts.offset :]
    return offsets, _buffer(texts, 2, np.uint8)


def lengths(lists: pa.Array) -> np.ndarray:
    offsets = _buffer(lists, 1, np.int64 if is_list(lists) else np.int32)[lists.offset :][: len(lists) + 1]
    return np.subtract(offsets[1:], offsets[:-1], dtype=np.int64) * ~nulls(lists)


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    def bits(flags: np.ndarray) -> pa.Buffer:
        return pa.py_buffer(np.packbits(flags, bitorder="little"))

    data = bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if missing is None else bits(~missing)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def from_text_buffers(offsets: np.ndarray, data: np.ndarray | bytes) -> pa.Array:
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def pack(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Python strings as `text_buffers` gives them."""
    marked = "\0".join(["", *texts, ""]).encode(errors="replace")
    marks = (np.frombuffer(marked, np.uint8) == 0).nonzero()[0]
    if len(marks) == len(texts) + 1:
        offsets, data = marks - np.arange(len(marks)), marked.translate(None, b"\0")
    else:  # Some text holds the mark itself.
        pieces = [text.encode(errors="replace") for text in texts]
        offsets, data = np.cumsum([0, *map(len, pieces)]), b"".join(pieces)
    offsets.flags.writeable = False
    return offsets, np.frombuffer(data, np.uint8)


def from_texts(texts: Sequence[str]) -> pa.Array:
    return from_text_buffers(*pack(texts))


def from_lengths(counts: np.ndarray | Sequence[int], items: pa.Array) -> pa.Array:
    """Lists of the given lengths, cut from `items`."""
    offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
    buffers = [None, pa.py_buffer(offsets)]
    return pa.Array.from_buffers(pa.large_list(items.type), len(counts), buffers, children=[items])


def distinct(array: pa.Array) -> tuple[list[Any], np.ndarray]:
    """The distinct cells as Python values, in order of appearance, and each row's place among them."""
    encoded = pc.dictionary_encode(array, null_encoding="encode")
    return encoded.dictionary.to_pylist(), view(encoded.indices, np.int32)
