from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.field_attention import Bottleneck, field_max, field_mean
from clickwise.nn.init import initialise
from clickwise.nn.mlp import Head
from clickwise.nn.norm import BatchNorm
from clickwise.nn.pairs import InnerProducts


class FiBiNETPlusPlusConfig(DeepConfig):
    ratio: PositiveInt = 3
    groups: PositiveInt = 2
    """Each field's vector is squeezed in this many parts."""
    compress: PositiveInt = 50
    """The pairs' products are compressed to this many numbers."""


@register("fibinet_pp")
class FiBiNETPlusPlus(Architecture):
    """FiBiNet++: compressed bilinear products and element-wise excitation, far smaller than FiBiNET.

    Zhang et al. 2023. logit = MLP([compress(e_i' W e_j for i < j), LN(E + A * E)]). Our interpretation:
    every kind of field is first batch-normalised.
    """

    Config = FiBiNETPlusPlusConfig

    def __init__(self, config: FiBiNETPlusPlusConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        count, dim = len(fields), config.embedding_dim
        groups = min(config.groups, dim)
        self.group_sizes = [(dim + group) // groups for group in range(groups)]
        self.norm, self.layer_norm = BatchNorm(count * dim), nn.LayerNorm(dim)
        self.bilinear, self.pairs = nn.Linear(dim, dim, bias=False), InnerProducts(count)
        self.compress = nn.Linear(self.pairs.count, config.compress, bias=False)
        self.excite = Bottleneck(2 * groups * count, count * dim, config.ratio, scaled=False)
        self.mlp = config.mlp(config.compress + count * dim)
        self.head = Head(self.mlp.outputs)
        initialise(self.bilinear, self.compress)

    def forward(self, x: Embedded) -> Tensor:
        fields = self._normalised(x)
        products = self.compress(self.pairs(self.bilinear(fields), fields))
        excited = self.layer_norm(fields * self._weights(fields))
        return self.head(self.mlp(torch.cat([products, excited.flatten(1)], dim=1)))

    def field_weights(self, x: Embedded) -> Tensor:
        return self._weights(self._normalised(x))

    def _normalised(self, x: Embedded) -> Tensor:
        return self.norm(x.deep.flatten(1)).view_as(x.deep)

    def _weights(self, fields: Tensor) -> Tensor:
        groups = fields.split(self.group_sizes, dim=2)
        squeezed = [statistic(group) for group in groups for statistic in (field_mean, field_max)]
        return 1 + self.excite(torch.cat(squeezed, dim=1)).view_as(fields)
