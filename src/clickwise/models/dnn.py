from collections.abc import Sequence

from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head


@register("dnn")
class DNN(Architecture):
    """An MLP over the concatenated embeddings."""

    def __init__(self, config: DeepConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.mlp = config.mlp(len(fields) * config.embedding_dim)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        return self.head(self.mlp(x.deep.flatten(1)))
