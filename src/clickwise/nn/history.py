"""Layers that read a behaviour history in the light of a target."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.nn.init import initialise
from clickwise.nn.norm import Dice
from clickwise.nn.precision import full_precision
from clickwise.nn.self_attention import EXCLUDED, SelfAttention


class TargetAttention(nn.Module):
    """The sum over real items of a(h, t) h, a = w . Dice(W [h, t, h - t, h * t] + b) + c (Zhou et al. 2018).

    B x L x D items, B x L mask, B x D target -> B x D. Only real items are scored, so padding costs
    nothing and never enters Dice's statistics.
    """

    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.hidden, self.dice, self.score = nn.Linear(4 * dim, width), Dice(width), nn.Linear(width, 1)
        initialise(self)

    def forward(self, items: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # An exported graph has no shapes that depend on the data.
            weighted = self._weighted(items.flatten(0, 1), target[:, None].expand_as(items).flatten(0, 1))
            return (weighted.view_as(items) * mask[:, :, None]).sum(dim=1)
        places = mask.flatten().nonzero()[:, 0]
        rows = places // mask.shape[1]
        weighted = self._weighted(items.flatten(0, 1).index_select(0, places), target.index_select(0, rows))
        return torch.zeros_like(target).scatter_add(0, rows[:, None].expand_as(weighted), weighted)

    def _weighted(self, h: Tensor, t: Tensor) -> Tensor:
        for_h, for_t, for_difference, for_product = self.hidden.weight.chunk(4, dim=1)
        weight = torch.cat([for_h + for_difference, for_t - for_difference, for_product], dim=1)
        # The number of items changes with every batch, and bf16 products are slow on a new shape.
        with full_precision(h):
            hidden = functional.linear(torch.cat([h, t, h * t], dim=1), weight, self.hidden.bias)
            return h * self.score(self.dice(hidden))


class SoftmaxPooling(nn.Module):
    """The sum over real items of softmax(x . W t) x. B x L x N, B x L mask, B x D target -> B x N."""

    def __init__(self, width: int, dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(dim, width, bias=False)
        initialise(self)

    def forward(self, items: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        scores = (items * self.query(target)[:, None]).sum(dim=2).float()
        weights = torch.softmax(scores.masked_fill(~mask, EXCLUDED), dim=1) * mask
        return (items * weights[:, :, None]).sum(dim=1)


def cut_into_visits(
    mask: Tensor, ages: Tensor | None, visits: int, length: int, gap: float
) -> tuple[Tensor, Tensor]:
    """Where each visit's items are in a history, and which of those are real: B x `visits` x `length` each.

    Visits and their items both run from the latest back. With `ages`, a visit ends at a pause of more than
    `gap` seconds and keeps its latest `length` items. Without, it is the next `length` items.
    """
    steps, numbers = torch.arange(length, device=mask.device), torch.arange(visits, device=mask.device)
    real = mask.flip(1)
    if ages is None:
        visit = torch.arange(mask.shape[1], device=mask.device)[None] // length
    else:
        back = ages.flip(1)
        pauses = back - torch.cat([back[:, :1], back[:, :-1]], dim=1)
        visit = ((pauses > gap) & real).long().cumsum(dim=1)
    counts = (visit[:, None] == numbers[:, None]).long().sum(dim=2, keepdim=True)
    places = (mask.shape[1] - 1 - (counts.cumsum(dim=1) - counts + steps)).clamp(min=0)
    places = places.expand(mask.shape[0], -1, -1)
    return places, (steps < counts) & mask.gather(1, places.flatten(1)).view_as(places)


class VisitEncoder(nn.Module):
    """Each visit as one vector (Feng et al. 2019). B x K x T x D, B x K x T mask -> B x K x D.

    x = item + bias of its visit + of its place + of each dimension; x += attention(x) within the visit;
    x += feed-forward(x); then the mean over the visit's real items. An empty visit gives zeros.
    """

    def __init__(self, visits: int, length: int, dim: int, heads: int) -> None:
        super().__init__()
        self.visit_bias = nn.Parameter(torch.zeros(visits, 1, 1))
        self.place_bias = nn.Parameter(torch.zeros(length, 1))
        self.dim_bias = nn.Parameter(torch.zeros(dim))
        width = heads * -(-dim // heads)
        self.attention, self.output = SelfAttention(dim, width, heads), nn.Linear(width, dim, bias=False)
        self.feed_forward = nn.Sequential(nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, dim))
        initialise(self)

    def forward(self, items: Tensor, mask: Tensor) -> Tensor:
        x = (items + (self.visit_bias + self.place_bias + self.dim_bias)).flatten(0, 1)
        real = mask.flatten(0, 1).to(x.dtype)
        x = x + self.output(self.attention(x, (1 - real[:, None, None]) * EXCLUDED))
        x = x + self.feed_forward(x)
        shares = real / real.sum(dim=1, keepdim=True).clamp(min=1)
        return (x * shares[:, :, None]).sum(dim=1).view(-1, items.shape[1], items.shape[3])


class BiLSTM(nn.Module):
    """A forward and a backward LSTM, their states side by side. B x K x D, B x K mask -> B x K x 2D.

    The padding lies at one end, and a padded step gives a zero state, so it changes no real one.
    PyTorch's own LSTM would need packed sequences for that, which do not export.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.Linear(2 * dim, 4 * dim) for _ in range(2))
        initialise(self)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        steps = list(zip(x.unbind(1), mask[:, :, None].to(x.dtype).unbind(1), strict=True))
        ahead, back = _lstm(self.directions[0], steps), _lstm(self.directions[1], steps[::-1])[::-1]
        return torch.cat([torch.stack(ahead, dim=1), torch.stack(back, dim=1)], dim=2)


def _lstm(gates: nn.Module, steps: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
    state = cell = torch.zeros_like(steps[0][0])
    states = []
    for x, real in steps:
        keep_new, keep_old, new, show = gates(torch.cat([x, state], dim=1)).chunk(4, dim=1)
        cell = (keep_old.sigmoid() * cell + keep_new.sigmoid() * new.tanh()) * real
        state = show.sigmoid() * cell.tanh()
        states.append(state)
    return states
