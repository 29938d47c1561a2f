from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.histories import find_histories
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.history import TargetAttention
from clickwise.nn.mlp import Head


class DINConfig(DeepConfig):
    attention_width: PositiveInt = 36
    """The hidden layer of the unit that scores each item against the target."""


@register("din")
class DIN(Architecture):
    """Deep interest network: pools a behaviour history by each item's relevance to the target.

    Zhou et al. 2018. logit = MLP([fields, sum over items of a(h, t) h]). The unit `a` uses Dice.
    Our interpretation: the last MLP is the same as every other model's, and it also sees the history's mean.
    """

    Config = DINConfig
    needs_history = True

    def __init__(self, config: DINConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.histories = find_histories(fields, "din")
        sizes = [len(history.lists) * config.embedding_dim for history in self.histories]
        self.pools = nn.ModuleList(TargetAttention(size, config.attention_width) for size in sizes)
        self.mlp = config.mlp(len(fields) * config.embedding_dim + sum(sizes))
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        parts = [x.deep.flatten(1)]
        for history, pool in zip(self.histories, self.pools, strict=True):
            (items, mask, _), target = history.read(x)
            parts.append(pool(items, mask, target))
        return self.head(self.mlp(torch.cat(parts, dim=1)))
