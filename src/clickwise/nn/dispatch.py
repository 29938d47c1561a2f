"""A mixture of experts that runs each expert on its own rows only."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.nn.dropout import Dropout
from clickwise.nn.experts import Expert
from clickwise.nn.routing import Route

_SMALLEST_STEP = 16


class MixtureLayer(nn.Module):
    """y = LayerNorm(x + dropout(sum over the row's chosen experts of gate_j * expert_j(x, x0))).

    x, x0 and y are B x `width`, and the route is experts x B. An expert sees only the rows that chose it,
    unless `masked`: then all run on all rows, so that no shape depends on the data.
    """

    def __init__(self, experts: Sequence[Expert], width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.experts = nn.ModuleList(experts)
        self.dropout, self.norm = Dropout(dropout), nn.LayerNorm(width)

    def forward(self, x: Tensor, x0: Tensor, route: Route, *, masked: bool = False) -> Tensor:
        if masked:
            first, *rest = (expert(x, x0) * route.gates[j, :, None] for j, expert in enumerate(self.experts))
            mixed = sum(rest, first)
        else:
            mixed = self._dispatch(x, x0, route)
        return self.norm(x + self.dropout(mixed))

    def _dispatch(self, x: Tensor, x0: Tensor, route: Route) -> Tensor:
        mixed = torch.zeros_like(x)
        counts = route.chosen.sum(dim=1).tolist()
        for expert, gate, chosen, count in zip(self.experts, route.gates, route.chosen, counts, strict=True):
            if count == len(x):
                mixed.addcmul_(_run(expert, x, x0), gate[:, None])
            elif count:
                rows = chosen.nonzero().squeeze(1)
                own = x.index_select(0, rows)
                update = _run(expert, own, x0.index_select(0, rows) if expert.reads_x0 else own)
                mixed.index_add_(0, rows, update * gate.index_select(0, rows)[:, None])
        return mixed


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
