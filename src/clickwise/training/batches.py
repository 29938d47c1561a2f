"""Shuffled batches from rows that need not fit in memory."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from clickwise.rows import Rows
from clickwise.training.ranks import ALONE, Ranks

WINDOW_ROWS = 1 << 20
BLOCK_ROWS = 64


class Batch(NamedTuple):
    ids: Tensor
    values: Tensor
    labels: Tensor
    weights: Tensor
    """Each row's share of the loss. Over a batch, on all ranks together, they add up to about 1."""


class Batches:
    """Equal-sized batches, each a pure function of the seed and the step, so training can resume anywhere.

    Up to `WINDOW_ROWS` rows are shuffled exactly. A larger log is cut into blocks of `BLOCK_ROWS`; a
    window takes blocks at random from the whole log and shuffles their rows. That mixes a sorted log
    while only one window need be in the page cache. An epoch's last batch is filled up with other rows.
    """

    def __init__(self, rows: Rows, size: int, seed: int, device: torch.device, ranks: Ranks = ALONE) -> None:
        self.rows, self.seed, self.device, self.ranks = rows, seed, device, ranks
        self.size = min(size, len(rows))
        self.per_epoch = math.ceil(len(rows) / self.size)
        self._per_window = math.ceil(WINDOW_ROWS / self.size)
        self._mean_weight = 1.0 if rows.weights is None else float(rows.weights.mean(dtype=np.float64))
        self._window = (-1, -1), np.empty(0, np.int64)

    def __getitem__(self, step: int) -> Batch:
        """This rank's part of the batch for `step`."""
        rows = self.rows[self.positions(step)[self.ranks.rank :: self.ranks.size]]
        weights = np.ones(len(rows), np.float32) if rows.weights is None else rows.weights
        arrays = rows.ids, rows.values, rows.clicks, weights / np.float32(self.size * self._mean_weight)
        return Batch(*(torch.from_numpy(array).to(self.device, non_blocking=True) for array in arrays))

    def positions(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step, self.per_epoch)
        window, batch = divmod(batch, self._per_window)
        if self._window[0] != (epoch, window):
            self._window = (epoch, window), self._shuffled_window(epoch, window)
        return self._window[1][batch * self.size : (batch + 1) * self.size]

    def _shuffled_window(self, epoch: int, window: int) -> np.ndarray:
        count, span = len(self.rows), self._per_window * self.size
        block = 1 if count <= WINDOW_ROWS else BLOCK_ROWS
        blocks = np.random.default_rng([self.seed, epoch]).permutation(count // block)
        blocks = np.append(blocks, count // block)  # The rows left over make a short last block.
        places = np.arange(window * span, min((window + 1) * span, self.per_epoch * self.size)) % count
        positions = blocks[places // block] * block + places % block
        return np.random.default_rng([self.seed, epoch, window + 1]).permutation(positions)
