"""Adding a batch's gradients into an array of the table's size."""

import numpy as np
from torch import Tensor

from clickwise.nn.loops import array, loop


def add_rows(total: Tensor, rows: Tensor, values: Tensor) -> None:
    """total[rows[i]] += values[i], in order. On a CPU, `index_add_` sorts first and takes far longer."""
    if total.is_cpu:
        _add_rows(array(total), array(rows), array(values.contiguous()))
    else:
        total.index_add_(0, rows, values)


def clear_rows(total: Tensor, rows: Tensor) -> None:
    """Zero an array that is zero already outside `rows`."""
    if len(total) < 4 * len(rows):
        total.zero_()
    else:
        total.index_fill_(0, rows, 0)


@loop
def _add_rows(total: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(rows)):
        target, source = total[rows[i]], values[i]
        for column in range(len(source)):
            target[column] += source[column]
