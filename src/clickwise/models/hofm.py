from collections.abc import Sequence
from typing import Annotated, Any

import pydantic
import torch
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, EmbeddingConfig
from clickwise.models.product_recipes import factorisation_recipe
from clickwise.models.recipes import DataShape
from clickwise.models.registry import register
from clickwise.nn.anova import anova_kernels
from clickwise.nn.embedding import Embedded


class HOFMConfig(EmbeddingConfig):
    order: Annotated[int, pydantic.Field(ge=2, le=8)] = 3
    shared: bool = False
    """Whether all orders use the same vectors. Otherwise each order has its own."""

    def vector_size(self, fields: int) -> int:
        return self.embedding_dim * (1 if self.shared else self.order - 1)

    def unused(self) -> set[str]:
        return {"shared"} if self.order == 2 else set()


@register("hofm")
class HOFM(Architecture):
    """Higher-order factorisation machine: products of two, three or more fields.

    Blondel et al. 2016. logit = linear + sum of the ANOVA kernels of orders 2..m
    """

    Config = HOFMConfig
    uses_linear = True

    def __init__(self, config: HOFMConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.dim, self.order, self.shared = config.embedding_dim, config.order, config.shared
        self.init_std = config.init_std

    def forward(self, x: Embedded) -> Tensor:
        if self.shared:
            kernels = anova_kernels(x.deep, self.order)[1:]
        else:
            tables = enumerate(x.deep.split(self.dim, dim=2), start=2)
            kernels = [anova_kernels(vectors, order)[-1] for order, vectors in tables]
        return x.linear + torch.cat(kernels, dim=1).sum(dim=1)

    def rescale_start(self, vectors: Tensor) -> None:
        """Order t starts at init_std^(2/t), so that its products start as large as those of pairs.

        From any smaller, they take so long to grow that the validation AUC stalls and training stops.
        """
        for order, own in enumerate(vectors.split(self.dim, dim=1), start=2):
            own *= self.init_std ** (2 / order - 1)

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return factorisation_recipe(shape)
