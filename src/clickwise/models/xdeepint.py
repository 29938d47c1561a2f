import math
from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt
from torch import Tensor, nn

from clickwise.errors import UserError
from clickwise.fields import Field
from clickwise.models.base import Architecture, EmbeddingConfig
from clickwise.models.product_recipes import unnormalised_recipe
from clickwise.models.recipes import DataShape
from clickwise.models.registry import register
from clickwise.nn.cross import PolynomialLayer
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head


class XDeepIntConfig(EmbeddingConfig):
    layers: PositiveInt = 3
    pieces: PositiveInt | None = None
    """Each embedding is cut into this many fields. By default 4, or else 2 or 1: whichever divides it."""


@register("xdeepint")
class XDeepInt(Architecture):
    """Polynomial interactions of fields, with no activation and no MLP.

    Yan and Li 2023. X <- X * (1 + W X0), with W mixing the fields; then a linear map over the fields,
    summed over the rest. Its embeddings are trained with Adam, not the paper's group-lasso FTRL.
    """

    Config = XDeepIntConfig

    def __init__(self, config: XDeepIntConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        pieces = config.pieces or math.gcd(config.embedding_dim, 4)
        if config.embedding_dim % pieces:
            raise UserError(
                f"model.pieces ({pieces}) must divide model.embedding_dim ({config.embedding_dim})."
            )
        self.width = len(fields) * pieces
        self.layers = nn.ModuleList(PolynomialLayer(self.width) for _ in range(config.layers))
        self.head = Head(self.width)

    def forward(self, x: Embedded) -> Tensor:
        y = y0 = x.deep.flatten(1).unflatten(1, (self.width, -1)).transpose(1, 2).contiguous()
        for layer in self.layers:
            y = y + layer(y, y0)
        return self.head(y.sum(dim=1))

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return unnormalised_recipe(shape)
