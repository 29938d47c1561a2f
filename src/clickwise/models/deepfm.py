from collections.abc import Sequence

from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, TwoStreamConfig
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.fm import FMInteraction
from clickwise.nn.mlp import Head


@register("deepfm")
class DeepFM(Architecture):
    """A factorisation machine and an MLP on shared embeddings.

    Guo et al. 2017. logit = linear + sum over i < j of e_i . e_j + MLP(x0)
    """

    Config = TwoStreamConfig
    uses_linear = True

    def __init__(self, config: TwoStreamConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.pairs = FMInteraction()
        self.mlp = config.mlp(len(fields) * config.embedding_dim)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        return x.linear + self.pairs(x.fields) + self.head(self.mlp(x.deep.flatten(1)))
