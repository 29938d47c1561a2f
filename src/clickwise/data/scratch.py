"""Working space that moves from memory to nameless files as it grows. No crash can leave it behind."""

import math
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from clickwise.data.cache import cache_folder

IN_MEMORY_BYTES = 32 << 20


def zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    if math.prod(shape) * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        # Written out, so that a full disk is an error here and not a signal at some later store.
        for start in range(0, size := math.prod(shape) * np.dtype(dtype).itemsize, 1 << 20):
            file.write(bytes(min(1 << 20, size - start)))
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def extended(array: np.ndarray, length: int) -> np.ndarray:
    """`array`, or a longer copy if it has less than `length` entries."""
    if length <= len(array):
        return array
    longer = zeros((max(length, 2 * len(array)),), array.dtype.type)
    longer[: len(array)] = array
    return longer


class Spool:
    """Chunks of named arrays, written once and then read in order any number of times."""

    def __init__(self) -> None:
        self._chunks: list[dict[Any, np.ndarray]] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._layouts: list[list[tuple[Any, np.dtype, tuple[int, ...]]]] = []

    def append(self, chunk: dict[Any, np.ndarray]) -> None:
        self._bytes += sum(array.nbytes for array in chunk.values())
        if self._bytes <= IN_MEMORY_BYTES:
            self._chunks.append(chunk)
            return
        self._file = self._file or tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        self._layouts.append([(name, array.dtype, array.shape) for name, array in chunk.items()])
        self._file.writelines(np.ascontiguousarray(array).data for array in chunk.values())

    def __iter__(self) -> Iterator[dict[Any, np.ndarray]]:
        yield from self._chunks
        if self._file is not None:
            self._file.seek(0)
            for layout in self._layouts:
                chunk = {name: np.empty(shape, dtype) for name, dtype, shape in layout}
                for array in chunk.values():
                    self._file.readinto(array.reshape(-1).data)  # type: ignore[attr-defined]
                yield chunk

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
