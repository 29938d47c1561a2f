from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.product_recipes import pair_sized
from clickwise.models.recipes import DataShape, deep_recipe
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.field_attention import VectorGate
from clickwise.nn.mlp import Head
from clickwise.nn.pairs import BilinearInteraction, Sharing, batch_first, batch_last


class FiBiNETConfig(DeepConfig):
    bilinear: Sharing = "all"
    """One matrix for `all` pairs, one for each `field`, or one for each `pair`."""
    ratio: PositiveInt = 3


@register("fibinet")
class FiBiNET(Architecture):
    """Bilinear products of all pairs of fields, with and without squeeze-excitation, into an MLP.

    Huang et al. 2019. logit = linear + MLP([bilinear(E), bilinear(SE(E))])
    """

    Config = FiBiNETConfig
    uses_linear = True

    def __init__(self, config: FiBiNETConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.gate = VectorGate(len(fields), ["mean"], config.ratio, "relu")
        self.bilinear = BilinearInteraction(len(fields), 2, config.embedding_dim, config.bilinear)
        self.mlp = config.mlp(self.bilinear.pairs.count * 2 * config.embedding_dim)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        plain = batch_last(x.deep)
        both = torch.stack([plain, plain * batch_last(self.field_weights(x))], dim=1)
        return x.linear + self.head(self.mlp(batch_first(self.bilinear(both))))

    def field_weights(self, x: Embedded) -> Tensor:
        return self.gate.weights(x.deep)

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return pair_sized(deep_recipe(shape), shape)
