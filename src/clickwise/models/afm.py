from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, EmbeddingConfig, Rate
from clickwise.models.product_recipes import factorisation_recipe, pair_sized
from clickwise.models.recipes import DataShape
from clickwise.models.registry import register
from clickwise.nn.dropout import Dropout
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head
from clickwise.nn.pairs import PairAttention


class AFMConfig(EmbeddingConfig):
    attention_width: PositiveInt = 16
    dropout: Rate = 0.0
    """On the pairs' weights, and on their weighted sum."""


@register("afm")
class AFM(Architecture):
    """Attentional factorisation machine: each row weights the pairs of fields in its own way.

    Xiao et al. 2017. logit = linear + p . (softmax-weighted sum over i < j of e_i * e_j)

    p starts at the number of pairs, so the model starts as `fm`. From a smaller p the vectors must grow
    so large that the softmax saturates.
    """

    Config = AFMConfig
    uses_linear = True

    def __init__(self, config: AFMConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.pool = PairAttention(len(fields), config.embedding_dim, config.attention_width, config.dropout)
        self.dropout, self.head = Dropout(config.dropout), Head(config.embedding_dim)
        nn.init.constant_(self.head.linear.weight, self.pool.pairs.count)

    def forward(self, x: Embedded) -> Tensor:
        return x.linear + self.head(self.dropout(self.pool(x.deep)))

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return pair_sized(factorisation_recipe(shape), shape)
