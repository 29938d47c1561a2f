"""Softmax for rows in `tiles`. PyTorch's needs bf16 converted first, and takes several passes to do so."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from clickwise.nn.loops import array, in_parallel, loop, narrow, shares, widen

_LOWEST, _HALF, _ONE = np.float32(-60), np.float32(0.5), np.float32(1)
_LN_2, _LOG2_E = np.float32(np.log(2)), np.float32(np.log2(np.e))


class TileSoftmax(torch.autograd.Function):
    """y_ij = exp(x_ij) / sum over j of exp(x_ij), computed in fp32. T x I x J x R, contiguous."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor) -> Tensor:
        weights = torch.empty_like(scores)
        _for_each_query(_softmax, scores, weights)
        ctx.save_for_backward(weights)
        return weights

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        result = torch.empty_like(ctx.saved_tensors[0])
        _for_each_query(_gradient, *ctx.saved_tensors, grads[0].contiguous(), result)
        return result


def _for_each_query(function: Any, *tensors: Tensor) -> None:
    arrays = [array(x.view(-1, *x.shape[2:])) for x in tensors]
    in_parallel(function, (tuple(x[part] for x in arrays) for part in shares(len(arrays[0]))))


@loop
def _exp(x: np.float32) -> np.float32:
    """For x <= 0, as 2^n times a Taylor series. A call to the C library's would not be vectorised."""
    x = max(x, _LOWEST)
    n = np.floor(x * _LOG2_E + _HALF)
    rest, series = x - n * _LN_2, _ONE
    for k in range(6, 0, -1):
        series = _ONE + series * (rest * (_ONE / np.float32(k)))
    return series * np.int32((np.int32(n) + 127) << 23).view(np.float32)


@loop
def _softmax(x: np.ndarray, y: np.ndarray) -> None:
    queries, keys, rows = x.shape
    powers, top, total = (
        np.empty((keys, rows), np.float32),
        np.empty(rows, np.float32),
        np.empty(rows, np.float32),
    )
    for i in range(queries):
        for row in range(rows):
            top[row], total[row] = widen(x[i, 0, row]), 0
        for j in range(keys):
            for row in range(rows):
                top[row] = max(top[row], widen(x[i, j, row]))
        for j in range(keys):
            for row in range(rows):
                powers[j, row] = _exp(widen(x[i, j, row]) - top[row])
                total[row] += powers[j, row]
        for j in range(keys):
            for row in range(rows):
                y[i, j, row] = narrow(powers[j, row] / total[row], x[i, j, row])


@loop
def _gradient(y: np.ndarray, grad: np.ndarray, result: np.ndarray) -> None:
    queries, keys, rows = y.shape
    mean = np.empty(rows, np.float32)
    for i in range(queries):
        for row in range(rows):
            mean[row] = 0
        for j in range(keys):
            for row in range(rows):
                mean[row] += widen(y[i, j, row]) * widen(grad[i, j, row])
        for j in range(keys):
            for row in range(rows):
                weight = y[i, j, row]
                result[i, j, row] = narrow(widen(weight) * (widen(grad[i, j, row]) - mean[row]), weight)
