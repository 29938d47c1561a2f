from collections.abc import Sequence
from typing import Any

from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, FieldAwareConfig
from clickwise.models.product_recipes import factorisation_recipe, pair_sized
from clickwise.models.recipes import DataShape
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.pairs import FieldAwareProducts


@register("ffm")
class FFM(Architecture):
    """Field-aware factorisation machine: each id has one vector for each other field.

    Juan et al. 2016. logit = linear + sum over i < j of e_(i,j) . e_(j,i)
    """

    Config = FieldAwareConfig
    uses_linear = True

    def __init__(self, config: FieldAwareConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.dim, self.pairs = config.embedding_dim, FieldAwareProducts(len(fields), config.embedding_dim)

    def forward(self, x: Embedded) -> Tensor:
        vectors = x.deep.flatten(1).unflatten(1, (-1, self.dim))
        return x.linear + self.pairs.total(vectors)

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return pair_sized(factorisation_recipe(shape), shape)
