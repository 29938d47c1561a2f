"""Routers, which choose experts or a depth for each row, and the loss that spreads their load.

Rows are the last axis here: reducing over five choices is many times faster that way round.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from clickwise.nn.precision import full_precision

_HIDDEN = 32
_LOWEST_TEMPERATURE = 0.01


class Router(nn.Module):
    """score_j = cos(h, e_j) / temperature, h = W2 ReLU(W1 x). B x `inputs` -> `decisions` x `choices` x B.

    In training, x is first multiplied by noise that is uniform on 1 +- `jitter`. Each decision has its own
    W2, e and temperature. Scoring is in float64: a choice is a step function of the scores, so the rounding
    of float32, which varies with the batch and the runtime, would now and then send a row elsewhere.
    """

    def __init__(self, inputs: int, decisions: int, choices: int, *, dim: int, jitter: float) -> None:
        super().__init__()
        self.jitter = jitter
        self.hidden = nn.Parameter(torch.randn(_HIDDEN, inputs) / math.sqrt(inputs))
        reduce = torch.randn(decisions, dim, _HIDDEN) / math.sqrt(_HIDDEN)
        # ReLU outputs share a positive mean. Cancelling it lets every choice start with some rows.
        self.reduce = nn.Parameter(reduce - reduce.mean(dim=2, keepdim=True))
        self.keys = nn.Parameter(torch.randn(decisions, choices, dim) / math.sqrt(dim))
        self.log_temperature = nn.Parameter(torch.zeros(decisions, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            x = x.double()
        elif self.jitter:
            # Each row's noise is a window, one further on, into one sequence: far fewer numbers to draw.
            noise = x.new_empty(sum(x.shape)).uniform_(1 - self.jitter, 1 + self.jitter)
            x = x * noise.as_strided(x.shape, (1, 1))
        hidden, reduce, keys = (weight.to(x.dtype) for weight in (self.hidden, self.reduce, self.keys))
        with full_precision(x):
            h = (reduce.flatten(0, 1) @ (hidden @ x.T).relu()).unflatten(0, reduce.shape[:2])
            cosines = (keys / _length(keys, dim=2)) @ h / _length(h, dim=1)
        return cosines.float() / self.log_temperature.exp().clamp(min=_LOWEST_TEMPERATURE)


def _length(x: Tensor, dim: int) -> Tensor:
    return ((x * x).sum(dim=dim, keepdim=True) + 1e-12).sqrt()


class Route(NamedTuple):
    """What each row chose. Both parts are ... x choices x B."""

    gates: Tensor
    """The weight of each choice: they add up to 1, and are 0 where not chosen."""
    chosen: Tensor

    @staticmethod
    def best(scores: Tensor, k: int) -> "Route":
        """Each row's k best scores, the earlier one winning a tie, weighted by the softmax over those k.

        For k = 1 that is a constant, so the gate is p / stop_gradient(p), with p from the softmax over all
        scores: still 1, but with the gradient of log p.
        """
        order = torch.arange(scores.shape[-2], device=scores.device)
        own, other = scores.unsqueeze(-2), scores.unsqueeze(-3)
        beaten = (other > own) | ((other == own) & (order[:, None] > order)[:, :, None])
        chosen = beaten.float().sum(dim=-2) < k
        if k > 1:
            return Route(scores.masked_fill(~chosen, -math.inf).softmax(dim=-2), chosen)
        log_p = scores.log_softmax(dim=-2)
        return Route(chosen * (1 + (log_p - log_p.detach())), chosen)


def load_loss(scores: Tensor, chosen: Tensor, targets: Sequence[float]) -> Tensor:
    """The sum of f_j P_j / w_j, averaged over decisions (Yan and Li 2023). It is 1 when f = w.

    f_j is choice j's share of all that was chosen, P_j its mean probability and w_j its target. Uniform
    targets give N * sum of f_j P_j. A row for which nothing is chosen does not count.
    """
    counts = chosen.sum(dim=-1)
    shares = counts / counts.sum(dim=-1, keepdim=True).clamp(min=1)
    present = chosen.any(dim=-2, keepdim=True)
    probabilities = (scores.softmax(dim=-2) * present).sum(dim=-1) / present.sum(dim=-1).clamp(min=1)
    return (shares * probabilities / scores.new_tensor(targets)).sum(dim=-1).mean()


def reachable(targets: Sequence[float], k: int) -> tuple[float, ...]:
    """`targets`, scaled to add up to 1 with none above 1 / k, the share of a choice that every row makes."""
    descending = sorted(targets, reverse=True)
    scale = max((1 - full / k) / sum(descending[full:]) for full in range(k))
    return tuple(min(target * scale, 1 / k) for target in targets)
