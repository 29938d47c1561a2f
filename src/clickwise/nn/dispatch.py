"""A mixture of experts that runs each expert on its own rows only."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.nn.dropout import keep_mask
from clickwise.nn.experts import Expert
from clickwise.nn.routing import Route

GAIN = 3.0
"""Gates add up to 1, so without it the experts would start far weaker than the x that they are added to."""
_FEWEST_FOR_STATISTICS = 8
_SMALLEST_STEP = 16


class MixtureLayer(nn.Module):
    """y = BatchNorm(x + 3 dropout(sum over the row's chosen experts of gate_j * expert_j(x, x0))).

    x and y are B x `width`, x0 begins with the same B rows, and the route is experts x B. An expert sees only
    the rows that chose it, unless `masked`: then all run on all rows, so that no shape depends on the data.
    """

    def __init__(self, experts: Sequence[Expert], width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.experts = nn.ModuleList(experts)
        self.dropout, self.norm = dropout, nn.BatchNorm1d(width)

    def forward(self, x: Tensor, x0: Tensor, route: Route, *, masked: bool = False) -> Tensor:
        rate = self.dropout if self.training else 0.0
        gates = route.gates * (GAIN / (1 - rate))
        if masked:
            first, *rest = (expert(x, x0) * gates[j, :, None] for j, expert in enumerate(self.experts))
            mixed = sum(rest, first)
        else:
            mixed = self._dispatch(x, x0, Route(gates, route.chosen))
        y = (mixed.mul_(keep_mask(x, rate)) if rate else mixed).add_(x)
        norm = self.norm
        from_batch = norm.training and len(y) >= _FEWEST_FOR_STATISTICS
        statistics = norm.running_mean, norm.running_var
        return functional.batch_norm(y, *statistics, norm.weight, norm.bias, from_batch, norm.momentum or 0.0)

    def _dispatch(self, x: Tensor, x0: Tensor, route: Route) -> Tensor:
        counts = route.chosen.sum(dim=1).tolist()
        which, rows = route.chosen.nonzero(as_tuple=True)
        shares = zip(
            self.experts, rows.split(counts), route.gates[which, rows, None].split(counts), strict=True
        )
        busy = [share for share, count in zip(shares, counts, strict=True) if count]
        inputs = _gather(x, [own for _, own, _ in busy])
        inputs0 = _gather(x0, [own for expert, own, _ in busy if expert.reads_x0 and x0 is not x])
        mixed = torch.zeros_like(x)
        for (expert, own, gate), own_x in zip(busy, inputs, strict=True):
            update = _run(expert, own_x, next(inputs0, own_x) if expert.reads_x0 else own_x)
            mixed.index_add_(0, own, update * gate)
        return mixed


def _gather(x: Tensor, rows: Sequence[Tensor]) -> Iterator[Tensor]:
    """x at each set of ascending `rows`."""
    if x.requires_grad and rows:
        return iter(_Gather.apply(x, *rows))
    return (x if len(own) == len(x) else x.index_select(0, own) for own in rows)


class _Gather(torch.autograd.Function):
    """Adds all the gradients into one array, where autograd would fill and add up one for each expert."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *rows: Tensor) -> tuple[Tensor, ...]:
        ctx.shape = x.shape
        ctx.save_for_backward(*rows)
        return tuple(x.index_select(0, own) for own in rows)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        total = grads[0].new_zeros(ctx.shape)
        for own, grad in zip(ctx.saved_tensors, grads, strict=True):
            total.index_add_(0, own, grad)
        return total, *(None for _ in grads)


def padded_size(rows: int) -> int:
    """`rows`, rounded up to one of four sizes for each doubling."""
    step = max(_SMALLEST_STEP, (1 << rows.bit_length()) // 8)
    return -(-rows // step) * step


def _run(expert: nn.Module, x: Tensor, x0: Tensor) -> Tensor:
    """A bf16 product builds a kernel for each new shape, so under autocast zero rows fill up a usual size."""
    if not torch.is_autocast_enabled(x.device.type) or padded_size(len(x)) == len(x):
        return expert(x, x0)
    padding = (0, 0, 0, padded_size(len(x)) - len(x))
    padded = functional.pad(x, padding)
    return expert(padded, functional.pad(x0, padding) if expert.reads_x0 else padded)[: len(x)]
