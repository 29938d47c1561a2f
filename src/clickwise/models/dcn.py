from collections.abc import Sequence

from pydantic import PositiveInt
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, TwoStreamConfig
from clickwise.models.registry import register
from clickwise.nn.cross import CrossNetwork
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head


class DCNConfig(TwoStreamConfig):
    cross_layers: PositiveInt = 3


@register("dcn")
class DCN(Architecture):
    """Deep & cross network: bounded-degree feature crosses beside an MLP.

    Wang et al. 2017. logit = w . [cross(x0), MLP(x0)]
    """

    Config = DCNConfig

    def __init__(self, config: DCNConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        width = len(fields) * config.embedding_dim
        self.cross, self.cross_head = CrossNetwork(width, config.cross_layers), Head(width)
        self.mlp = config.mlp(width)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        return self.cross_head(self.cross(x.fields.flatten(1))) + self.head(self.mlp(x.deep.flatten(1)))
