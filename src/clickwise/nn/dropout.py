"""Dropout that costs one multiplication.

Drawing a fresh mask takes several times as long as the layer that it follows. So masks are windows
into one fixed random sequence: each call starts at a random place, and each row starts a little after
the one before. Within a row the units are dropped independently, and so is one unit across rows.
"""

from functools import lru_cache

import torch
from torch import Tensor, nn

_ROW_STRIDE = 17
_MIN_SEQUENCE = 1 << 19


def keep_mask(like: Tensor, rate: float) -> Tensor:
    """A read-only tensor shaped as `like`: 0 with probability `rate`, else 1."""
    strides, reach = [1], like.shape[-1]
    step = _ROW_STRIDE
    for size in reversed(like.shape[:-1]):
        strides.insert(0, step)
        reach, step = reach + step * size, step * size
    length = max(_MIN_SEQUENCE, 1 << (2 * reach).bit_length())
    start = int(torch.randint(length - reach, ()))
    return _sequence(length, rate, like.dtype, like.device).as_strided(like.shape, strides, start)


@lru_cache(maxsize=16)
def _sequence(length: int, rate: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        draws = torch.rand(length, generator=torch.Generator().manual_seed(length))
        return (draws >= rate).to(device, dtype)


class Dropout(nn.Module):
    """y = x * mask / (1 - rate) in training, else x."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        return (x * keep_mask(x, self.rate)).mul_(1 / (1 - self.rate))
