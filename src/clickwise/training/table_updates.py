"""Two ways to update the embedding table: exactly, or only where a batch touched it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from clickwise.nn.loops import loops_run_on
from clickwise.training.adam import BETA2, EPSILON, Adam
from clickwise.training.fused_rows import FUSED_NUMBERS
from clickwise.training.scatter import add_rows, clear_rows

EXACT_LIMIT = 40_000_000
"""Tables with more numbers than this get touched-row updates by default."""
_SETTLE_ROWS = 1 << 16


class RowGradient(NamedTuple):
    """The gradient of some rows of the table. Where a row comes more than once, its values add up."""

    rows: Tensor
    values: Tensor

    @staticmethod
    def of(table: Tensor) -> "RowGradient":
        assert table.grad is not None
        return RowGradient(table.grad._indices()[0], table.grad._values())

    def summed(self) -> "RowGradient":
        """One entry for each row. Sorting and `embedding_bag` beat `coalesce` threefold on a CPU."""
        ordered, order = self.rows.sort(stable=True)
        rows, counts = ordered.unique_consecutive(return_counts=True)
        starts = counts.cumsum(0) - counts
        return RowGradient(rows, functional.embedding_bag(order, self.values, starts, mode="sum"))


class ExactUpdates:
    """Adam with L2 on every row, every step."""

    copies = 4
    """Arrays of the table's size in memory, the table included."""

    def __init__(self, table: Tensor, l2: float) -> None:
        self.adam = Adam([table], l2)
        fused = table.numel() >= FUSED_NUMBERS and loops_run_on(table)
        self.gradient = None if fused else torch.zeros_like(table)

    def catch_up(self, rows: Callable[[], Tensor] | None = None) -> None:
        """Every row is always up to date."""

    def step(self, gradient: RowGradient, lr: float) -> None:
        if self.gradient is None:
            self.adam.step_rows(*gradient, lr)
            return
        add_rows(self.gradient, *gradient)
        self.adam.step([self.gradient], lr)
        clear_rows(self.gradient, gradient.rows)

    def state(self) -> list[Tensor]:
        return self.adam.state()


class TouchedUpdates:
    """Approximates `ExactUpdates` at a cost that does not grow with the table.

    Exact Adam moves a row between touches in two ways, and both are accounted for. Momentum spreads
    each gradient over the following steps: here all of it is applied at once. L2 shrinks the row by
    lr * l2 / sqrt(v) a step while v decays: here the skipped steps are integrated before the row is read.
    """

    copies = 2

    def __init__(self, table: Tensor, l2: float) -> None:
        self.table, self.l2 = table.detach(), l2
        self.squares = torch.zeros_like(self.table)
        self.clock = torch.zeros(2, dtype=torch.float64, device=table.device)
        """The steps taken, and the sum of their learning rates."""
        self.updated = torch.zeros(len(table), 2, dtype=torch.float64, device=table.device)
        """The clock when each row was last brought up to date."""

    def catch_up(self, rows: Callable[[], Tensor] | None = None) -> None:
        """Apply the steps that `rows()` have skipped. None means the whole table."""
        if rows is not None:
            self._catch_up(rows().unique())
            return
        for some in torch.arange(len(self.table), device=self.table.device).split(_SETTLE_ROWS):
            self._catch_up(some)

    def step(self, gradient: RowGradient, lr: float) -> None:
        rows, values = gradient.summed()
        self.clock += self.clock.new_tensor([1, lr])
        weights, squares = self.table.index_select(0, rows), self.squares.index_select(0, rows)
        total = values.add(weights, alpha=self.l2)
        squares.mul_(BETA2).addcmul_(total, total, value=1 - BETA2)
        weights.addcdiv_(total, self._scale(squares), value=-lr)
        self._store(rows, weights, squares)

    def state(self) -> list[Tensor]:
        return [self.squares, self.clock, self.updated]

    def _catch_up(self, rows: Tensor) -> None:
        steps, distance = (self.clock - self.updated.index_select(0, rows)).float().split(1, dim=1)
        weights, squares = self.table.index_select(0, rows), self.squares.index_select(0, rows)
        half_forgotten = -torch.expm1(steps * (math.log(BETA2) / 2))
        pull = (weights * self.l2).square_()
        squares.lerp_(pull, half_forgotten)
        weights.mul_((distance * -self.l2 / self._scale(squares)).clamp_(min=-30).exp_())
        squares.lerp_((weights * self.l2).square_(), half_forgotten).clamp_(min=1e-30)
        self._store(rows, functional.hardshrink(weights, 1e-10), squares)

    def _scale(self, squares: Tensor) -> Tensor:
        seen = 1 - BETA2 ** self.clock[0].clamp(min=1)
        return (squares / seen.float()).sqrt_().add_(EPSILON)

    def _store(self, rows: Tensor, weights: Tensor, squares: Tensor) -> None:
        self.table.index_copy_(0, rows, weights)
        self.squares.index_copy_(0, rows, squares)
        self.updated.index_copy_(0, rows, self.clock.expand(len(rows), 2))


def choose_updates(setting: str, numbers: int) -> type[ExactUpdates] | type[TouchedUpdates]:
    """The updates for a table of this many numbers."""
    touched = setting == "touched" or (setting == "auto" and numbers > EXACT_LIMIT)
    return TouchedUpdates if touched else ExactUpdates
