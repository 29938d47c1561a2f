from collections.abc import Sequence
from typing import Any

from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, EmbeddingConfig
from clickwise.models.product_recipes import factorisation_recipe
from clickwise.models.recipes import DataShape
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.fm import FMInteraction


@register("fm")
class FM(Architecture):
    """Factorisation machine: linear terms plus the dot product of every pair of fields.

    Rendle 2010. logit = linear + sum over i < j of e_i . e_j
    """

    Config = EmbeddingConfig
    uses_linear = True

    def __init__(self, config: EmbeddingConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.pairs = FMInteraction()

    def forward(self, x: Embedded) -> Tensor:
        return x.linear + self.pairs(x.deep)

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return factorisation_recipe(shape)
