from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig, FieldAwareConfig
from clickwise.models.product_recipes import pair_sized
from clickwise.models.recipes import DataShape, deep_recipe
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.field_attention import Bottleneck
from clickwise.nn.mlp import Head
from clickwise.nn.pairs import FieldAwareProducts


class FATDeepFFMConfig(FieldAwareConfig, DeepConfig):
    ratio: PositiveInt = 3


@register("fat_deepffm")
class FATDeepFFM(Architecture):
    """Field-aware vectors, weighted by attention, whose pairwise products go into an MLP.

    Zhang et al. 2019. z = ReLU(u . e) for each vector; a = ReLU(X(z) + b); logit = linear +
    MLP(v_(i,j) * v_(j,i) for i < j), v = a e. Our interpretation: b starts at 1, since the product of
    two rescaled small vectors would otherwise be too small to learn from.
    """

    Config = FATDeepFFMConfig
    uses_linear = True

    def __init__(self, config: FATDeepFFMConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        dim = config.embedding_dim
        self.pairs = FieldAwareProducts(len(fields), dim)
        vectors = len(fields) * config.vector_size(len(fields)) // dim
        self.squeeze = nn.Parameter(torch.randn(vectors, dim) * dim**-0.5)
        self.excite, self.bias = (
            Bottleneck(vectors, vectors, config.ratio, scaled=True),
            nn.Parameter(torch.ones(vectors)),
        )
        self.mlp = config.mlp(self.pairs.count * dim)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        vectors = x.deep.reshape(-1, *self.squeeze.shape)
        products = self.pairs(vectors * self._weights(vectors)[:, :, None])
        return x.linear + self.head(self.mlp(products.flatten(1)))

    def field_weights(self, x: Embedded) -> Tensor:
        return self._weights(x.deep.reshape(-1, *self.squeeze.shape)).unflatten(1, (x.deep.shape[1], -1))

    def _weights(self, vectors: Tensor) -> Tensor:
        return torch.relu(self.excite(torch.relu((vectors * self.squeeze).sum(dim=2))) + self.bias)

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return pair_sized(deep_recipe(shape), shape)
