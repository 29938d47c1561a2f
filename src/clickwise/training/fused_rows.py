"""Adam on a large CPU table whose gradient is zero in most rows.

The time goes to memory traffic. So the gradient is spread out for one small block of rows at a time, in the
cache, and no array of the table's size is read, written or cleared for it.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from clickwise.nn.loops import array, in_parallel, loop, shares

FUSED_NUMBERS = 1 << 22
"""The size of a table from which the gain repays compiling the loops."""
_BLOCK_NUMBERS = 4096


def adam_on_rows(state: Sequence[Tensor], rows: Tensor, values: Tensor, rates: Sequence[float]) -> None:
    """`state` is the table and its two moments. `rates` is beta1, beta2, l2, the step's size and epsilon."""
    shift = max(1, _BLOCK_NUMBERS // values.shape[1]).bit_length() - 1
    blocks, touched = ((len(state[0]) - 1) >> shift) + 1, array(rows.contiguous())
    gradient = touched, array(values.contiguous()), *_by_block(touched, blocks, shift)
    beta1, beta2, *rest = rates
    numbers = tuple(map(np.float32, (1 - beta1, 1 - beta2, *rest)))
    flat = [array(tensor.view(-1)) for tensor in state]
    # Most of a batch falls into the small fields' few blocks, so threads take small pieces as they get free.
    in_parallel(_adam, ((*flat, *gradient, p.start, p.stop, shift, numbers) for p in shares(blocks, each=8)))


@loop
def _by_block(rows: np.ndarray, blocks: int, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """The places in `rows`, in the order of their blocks, and where each block's places start."""
    starts, places = np.zeros(blocks + 2, np.int64), np.empty(len(rows), np.uint32)
    for row in rows:
        starts[(row >> shift) + 2] += 1
    for block in range(1, len(starts)):
        starts[block] += starts[block - 1]
    for place, row in enumerate(rows):
        places[starts[(row >> shift) + 1]] = place
        starts[(row >> shift) + 1] += 1
    return places, starts


@loop
def _adam(
    table: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    start: int,
    stop: int,
    shift: int,
    rates: tuple,
) -> None:
    mean_rate, square_rate, l2, size, epsilon = rates
    width = values.shape[1]
    gradient = np.zeros(width << shift, np.float32)
    for block in range(start, stop):
        first = block * len(gradient)
        for entry in range(starts[block], starts[block + 1]):
            place = places[entry]
            offset = rows[place] * width - first
            for column in range(width):
                gradient[np.uint64(offset + column)] += values[place, column]
        for i in range(min(len(gradient), len(table) - first)):
            at = np.uint64(first + i)
            total = gradient[i] + l2 * table[at]
            gradient[i] = 0
            mean = means[at] + mean_rate * (total - means[at])
            square = squares[at] + square_rate * (total * total - squares[at])
            means[at], squares[at] = mean, square
            table[at] -= size * mean / (np.sqrt(square) + epsilon)
