"""The loops that run once per cell, compiled by Numba.

Text is two arrays, as in Arrow: `offsets` and UTF-8 bytes. A table of texts is open-addressed. Each
slot holds a key and `length << 32 | id`. The key of a text of up to 8 bytes is the text itself, so
most look-ups touch one cache line.
"""

from typing import Any

import numpy as np
from numba import njit

from clickwise.fields import FIRST_ID, MISSING, UNKNOWN

IRREGULAR = -1
"""In place of an id: this cell may have another spelling, so Python must look at it."""

_kernel: Any = njit(cache=True, nogil=True, error_model="numpy")
_inline = njit(inline="always")
_u64 = np.uint64
_GOLDEN = _u64(0x9E3779B97F4A7C15)
_LOW = 0xFFFFFFFF


@_inline
def _word(data: np.ndarray, start: int, length: int) -> np.uint64:
    """1 to 8 bytes as a little-endian number."""
    word, at = _u64(0), _u64(start)
    if start + 8 <= len(data):
        for byte in range(8):  # Compiles to a single load.
            word |= _u64(data[at + _u64(byte)]) << _u64(8 * byte)
        return word & ~_u64(0) >> _u64(64 - 8 * length)
    for byte in range(length):
        word |= _u64(data[at + _u64(byte)]) << _u64(8 * byte)
    return word


@_inline
def _key(data: np.ndarray, start: int, end: int) -> np.int64:
    key = _u64(0)
    while end - start > 8:
        key = (key ^ _word(data, start, 8)) * _GOLDEN
        key ^= key >> _u64(29)
        start += 8
    return np.int64(key ^ _word(data, start, end - start) if end > start else key)


@_inline
def _home(key: np.int64, mask: int) -> np.int64:
    mixed = _u64(key) * _GOLDEN
    return np.int64((mixed ^ mixed >> _u64(32)) * _GOLDEN >> _u64(24)) & mask


@_inline
def _irregular(data: np.ndarray, start: int, end: int, key: np.int64, words: np.ndarray, limit: int) -> bool:
    odd = data[start] <= 32 or data[end - 1] <= 32 or end - start > limit
    for at in range(start, end):
        odd |= data[at] >= 128 or (data[at] == 46 and data[end - 1] == 48)
    for word in words:
        odd |= word == key
    return odd


@_kernel
def look_up(
    offsets: np.ndarray,
    data: np.ndarray,
    slots: np.ndarray,
    known_offsets: np.ndarray,
    known_data: np.ndarray,
    count: int,
    grow: bool,
    check: bool,
    words: np.ndarray,
    limit: int,
) -> tuple[np.ndarray, int]:
    """The id of each text, and the table's new count. To `grow`, the table must have room for all."""
    rows, mask = len(offsets) - 1, len(slots) - 1
    ids, keys = np.empty(rows, np.int32), np.empty(rows, np.int64)
    for row in range(rows):
        keys[row] = _key(data, offsets[row], offsets[row + 1])
    for row in range(rows):  # Without branches, the processor fetches many slots at once.
        ids[row] = slots[_home(keys[row], mask), 1] & _LOW
    for row in range(rows):
        start, end, key = offsets[row], offsets[row + 1], keys[row]
        length, slot = end - start, _home(key, mask)
        if length == 0:
            ids[row] = MISSING
            continue
        while slots[slot, 1] != 0:
            if slots[slot, 0] == key and slots[slot, 1] >> 32 == length:
                differs = 0
                if length > 8:
                    known = known_offsets[(slots[slot, 1] & _LOW) - FIRST_ID]
                    for at in range(length):
                        differs |= known_data[_u64(known + at)] ^ data[_u64(start + at)]
                if differs == 0:
                    break
            slot = (slot + 1) & mask
        if slots[slot, 1] != 0:
            ids[row] = slots[slot, 1] & _LOW
        elif check and _irregular(data, start, end, key, words, limit):
            ids[row] = IRREGULAR
        elif grow:
            known = known_offsets[count]
            for at in range(length):
                known_data[known + at] = data[start + at]
            known_offsets[count + 1] = known + length
            ids[row] = count + FIRST_ID
            slots[slot, 0], slots[slot, 1] = key, length << 32 | count + FIRST_ID
            count += 1
        else:
            ids[row] = UNKNOWN
    return ids, count


@_kernel
def look_up_columns(
    offsets: np.ndarray,
    data: np.ndarray,
    slots: np.ndarray,
    known_offsets: np.ndarray,
    known_data: np.ndarray,
    bounds: np.ndarray,
    check: bool,
    words: np.ndarray,
    limit: int,
) -> np.ndarray:
    """`look_up` for several columns, one after the other. `bounds` cuts out each column's table."""
    ids = np.empty((len(bounds) - 1, (len(offsets) - 1) // (len(bounds) - 1)), np.int32)
    rows = ids.shape[1]
    for column in range(len(ids)):
        start, end = bounds[column], bounds[column + 1]
        own = (slots[start[0] : end[0]], known_offsets[start[1] : end[1]], known_data[start[2] : end[2]])
        cells = offsets[column * rows : (column + 1) * rows + 1]
        found = look_up(
            cells, data, own[0], own[1], own[2], np.int64(0), np.bool_(False), check, words, limit
        )[0]
        for row in range(rows):
            ids[column, row] = found[row]
    return ids


@_kernel
def move_slots(old: np.ndarray, new: np.ndarray) -> None:
    mask = len(new) - 1
    for index in range(len(old)):
        if old[index, 1] != 0:
            slot = _home(old[index, 0], mask)
            while new[slot, 1] != 0:
                slot = (slot + 1) & mask
            new[slot, 0], new[slot, 1] = old[index, 0], old[index, 1]


@_inline
def _rotate(word: Any, bits: int) -> Any:
    return (word << bits | word >> (32 - bits)) & _LOW


@_kernel
def murmur(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Appleby's 32-bit MurmurHash3 of each text, with seed 0. ONNX Runtime has the same function."""
    hashes = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(hashes)):
        start, end, state = offsets[row], offsets[row + 1], 0
        for block in range(start, end, 4):
            word = np.int64(0)
            for at in range(block, min(block + 4, end)):
                word |= np.int64(data[at]) << 8 * (at - block)
            state ^= _rotate(word * 0xCC9E2D51 & _LOW, 15) * 0x1B873593 & _LOW
            if block + 4 <= end:
                state = (_rotate(state, 13) * 5 + 0xE6546B64) & _LOW
        state ^= end - start
        state = (state ^ state >> 16) * 0x85EBCA6B & _LOW
        state = (state ^ state >> 13) * 0xC2B2AE35 & _LOW
        hashes[row] = state ^ state >> 16
    return hashes


@_kernel
def bins(numbers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """N x K numbers and K x E edges to ids: `FIRST_ID` plus the edges below the number; NaN is missing."""
    ids = np.empty(numbers.shape, np.int32)
    for row in range(numbers.shape[0]):
        for column in range(numbers.shape[1]):
            number, below = numbers[row, column], np.int32(0)
            for edge in range(edges.shape[1]):
                below += np.int32(edges[column, edge] < number)
            ids[row, column] = FIRST_ID + below if number == number else MISSING
    return ids
