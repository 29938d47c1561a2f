"""A batch laid out for many tiny matrix products on a CPU.

`bmm` takes the rows one by one, and a matrix of ten fields fills no vector register. In T tiles of R rows,
T x C x F x R, each instruction serves neighbouring rows, and a tile stays in one core's cache.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clickwise.nn.loops import array, in_parallel, loop, narrow, shares, widen

TILE_ROWS = 256


def to_tiles(x: Tensor) -> Tensor:
    """B x F x C -> T x C x F x R. Rows of zeros fill the last tile."""
    padded = functional.pad(x, (0, 0, 0, 0, 0, -len(x) % TILE_ROWS))
    return padded.unflatten(0, (-1, TILE_ROWS)).transpose(1, 3).contiguous()


def project(weight: Tensor, tiles: Tensor) -> Tensor:
    """W x for each field of each row. O x C, T x C x F x R -> T x O x F x R."""
    return torch.bmm(weight.expand(len(tiles), -1, -1), tiles.flatten(2)).unflatten(2, tiles.shape[2:])


def row_products(left: Tensor, right: Tensor) -> Tensor:
    """y_ij = sum over k of left_ik right_jk, for each row. T x I x K x R, T x J x K x R -> T x I x J x R."""
    return _RowProducts.apply(_dense(left), _dense(right.to(left.dtype)))


class _RowProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return _multiply(left, right, left.new_empty(*left.shape[:2], right.shape[1], left.shape[3]))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        (left, right), grad = ctx.saved_tensors, _dense(grads[0])
        for_left = _multiply(grad, right.transpose(1, 2), torch.empty_like(left))
        return for_left, _multiply(grad.transpose(1, 2), left.transpose(1, 2), torch.empty_like(right))


def _dense(x: Tensor) -> Tensor:
    """The loop reads a contiguous tensor, or one whose middle axes were swapped."""
    return x if x.transpose(1, 2).is_contiguous() else x.contiguous()


def _multiply(left: Tensor, right: Tensor, result: Tensor) -> Tensor:
    flat = [(array(x.as_strided([x.numel()], [1])), x.stride()[:3]) for x in (left, right, result)]
    sizes = (*result.shape[1:], left.shape[2])
    in_parallel(_products, ((*flat, sizes, part.start, part.stop) for part in shares(len(result))))
    return result


@loop
def _products(left: tuple, right: tuple, result: tuple, sizes: tuple, start: int, stop: int) -> None:
    """Each tensor is its numbers and its first three strides. Unsigned places let the loops be vectorised."""
    (a, a_steps), (b, b_steps), (y, y_steps) = left, right, result
    height, width, rows, depth = sizes
    total = np.empty(rows, np.float32)
    for tile in range(start, stop):
        for i in range(height):
            for j in range(width):
                for row in range(rows):
                    total[row] = 0
                p, q = tile * a_steps[0] + i * a_steps[1], tile * b_steps[0] + j * b_steps[1]
                for _ in range(depth // 4):  # Four terms for each load and store of the total.
                    for row in range(rows):
                        some = total[row]
                        for k in range(4):
                            u, v = np.uint64(p + k * a_steps[2] + row), np.uint64(q + k * b_steps[2] + row)
                            some += widen(a[u]) * widen(b[v])
                        total[row] = some
                    p, q = p + 4 * a_steps[2], q + 4 * b_steps[2]
                for _ in range(depth % 4):
                    for row in range(rows):
                        total[row] += widen(a[np.uint64(p + row)]) * widen(b[np.uint64(q + row)])
                    p, q = p + a_steps[2], q + b_steps[2]
                p = tile * y_steps[0] + i * y_steps[1] + j * y_steps[2]
                for row in range(rows):
                    y[np.uint64(p + row)] = narrow(total[row], a[0])
