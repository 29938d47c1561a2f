from collections.abc import Sequence
from typing import Literal

from pydantic import PositiveInt
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.registry import register
from clickwise.nn.cross import CrossNetworkV2
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head


class DCNv2Config(DeepConfig):
    cross_layers: PositiveInt = 3
    structure: Literal["parallel", "stacked"] = "parallel"
    rank: PositiveInt | None = None
    """Makes each cross layer's matrix a product of two thin ones."""

    @property
    def two_streams(self) -> bool:
        return self.structure == "parallel"


@register("dcn_v2")
class DCNv2(Architecture):
    """Deep & cross network with a full or low-rank matrix in each cross layer.

    Wang et al. 2021. logit = w . [cross(x0), MLP(x0)] or, stacked, w . MLP(cross(x0))
    """

    Config = DCNv2Config

    def __init__(self, config: DCNv2Config, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        width = len(fields) * config.embedding_dim
        self.cross = CrossNetworkV2(width, config.cross_layers, config.rank)
        self.cross_head = Head(width) if config.two_streams else None
        self.mlp = config.mlp(width)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        if self.cross_head is None:
            return self.head(self.mlp(self.cross(x.deep.flatten(1))))
        return self.cross_head(self.cross(x.fields.flatten(1))) + self.head(self.mlp(x.deep.flatten(1)))
