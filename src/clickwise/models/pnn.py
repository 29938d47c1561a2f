from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head
from clickwise.nn.pairs import InnerProducts


class PNNConfig(DeepConfig):
    product: Literal["inner", "outer"] = "inner"


@register("pnn")
class PNN(Architecture):
    """Product-based network: an MLP on the embeddings and their pairwise products.

    Qu et al. 2016. logit = MLP([x0, e_i . e_j for i < j]). The outer products are summed over all pairs,
    as in the paper: (sum e)(sum e)' is D x D numbers, however many fields there are.
    """

    Config = PNNConfig

    def __init__(self, config: PNNConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.inner = InnerProducts(len(fields)) if config.product == "inner" else None
        products = self.inner.count if self.inner else config.embedding_dim**2
        self.mlp = config.mlp(len(fields) * config.embedding_dim + products)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        if self.inner:
            products = self.inner(x.deep, x.deep)
        else:
            total = x.deep.sum(dim=1)
            products = (total[:, :, None] * total[:, None]).flatten(1)
        return self.head(self.mlp(torch.cat([x.deep.flatten(1), products], dim=1)))
