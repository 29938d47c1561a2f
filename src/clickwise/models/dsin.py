from collections.abc import Sequence

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.histories import find_histories
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded, History
from clickwise.nn.history import BiLSTM, SoftmaxPooling, VisitEncoder, cut_into_visits
from clickwise.nn.mlp import Head


class DSINConfig(DeepConfig):
    visits: PositiveInt = 4
    """How many of the latest visits are read."""
    visit_length: PositiveInt = 5
    """How many of a visit's latest items are read. Without timestamps, the history is cut at this length."""
    visit_gap: PositiveFloat = 1800.0
    """With timestamps, a pause of more seconds than this ends a visit."""
    heads: PositiveInt = 2


class Interests(nn.Module):
    """The visits' vectors and an LSTM's states over them, each pooled by the target. The result is B x 3D."""

    def __init__(self, config: DSINConfig, dim: int) -> None:
        super().__init__()
        self.cut = config.visits, config.visit_length, config.visit_gap
        self.encoder = VisitEncoder(config.visits, config.visit_length, dim, config.heads)
        self.lstm = BiLSTM(dim)
        self.pool_visits, self.pool_states = SoftmaxPooling(dim, dim), SoftmaxPooling(2 * dim, dim)

    def forward(self, history: History, target: Tensor) -> Tensor:
        places, real = cut_into_visits(history.mask, history.ages, *self.cut)
        items = history.items.gather(1, places.flatten(1)[:, :, None].expand(-1, -1, target.shape[1]))
        visits, present = self.encoder(items.unflatten(1, self.cut[:2]), real), real.any(dim=2)
        states = self.lstm(visits, present)
        return torch.cat(
            [self.pool_visits(visits, present, target), self.pool_states(states, present, target)], dim=1
        )


@register("dsin")
class DSIN(Architecture):
    """Deep session interest network: self-attention within each visit, and an LSTM across the visits.

    Feng et al. 2019. Our interpretation: the self-attention block has no layer normalisation, and the MLP
    also sees the history's mean, through which items outside the visits that are read still count.
    """

    Config = DSINConfig
    needs_history = True

    def __init__(self, config: DSINConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.histories = find_histories(fields, "dsin")
        sizes = [len(history.lists) * config.embedding_dim for history in self.histories]
        self.interests = nn.ModuleList(Interests(config, size) for size in sizes)
        self.mlp = config.mlp(len(fields) * config.embedding_dim + 3 * sum(sizes))
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        interests = [
            read(*history.read(x)) for history, read in zip(self.histories, self.interests, strict=True)
        ]
        return self.head(self.mlp(torch.cat([x.deep.flatten(1), *interests], dim=1)))
