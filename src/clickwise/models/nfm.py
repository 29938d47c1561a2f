from collections.abc import Sequence
from itertools import islice
from typing import Any

from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.product_recipes import factorisation_recipe
from clickwise.models.recipes import DataShape, deep_recipe
from clickwise.models.registry import register
from clickwise.nn.anova import anova_kernels
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head
from clickwise.settings import merge


@register("nfm")
class NFM(Architecture):
    """Neural factorisation machine: an MLP on the pooled products of all pairs of fields.

    He and Chua 2017. logit = linear + MLP(sum over i < j of e_i * e_j)
    """

    uses_linear = True

    def __init__(self, config: DeepConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.mlp = config.mlp(config.embedding_dim)
        self.head = Head(self.mlp.outputs)
        # The input is narrow, and Xavier's rule, which counts the outputs too, would all but silence it.
        for weight in islice(self.mlp.parameters(), 1):
            nn.init.kaiming_normal_(weight)

    def forward(self, x: Embedded) -> Tensor:
        return x.linear + self.head(self.mlp(anova_kernels(x.deep, 2)[1]))

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        """It leans on its linear part, which the strong L2 that batch normalisation needs would erase."""
        light = factorisation_recipe(shape)["train"]
        train = {"lr": min(light["lr"], 0.02), "embedding_l2": light["embedding_l2"]}
        return merge(deep_recipe(shape), {"model": {"batch_norm": False, "init_std": 0.02}, "train": train})
