from collections.abc import Sequence

from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.init import initialise
from clickwise.nn.mlp import DenseLayer, Head


class ResidualUnit(nn.Module):
    """y = ReLU(x + W2 ReLU(W1 x + b1) + b2). B x N -> B x N."""

    def __init__(self, width: int, inner: int, *, dropout: float, batch_norm: bool) -> None:
        super().__init__()
        self.inner = DenseLayer(width, inner, dropout=dropout, batch_norm=batch_norm)
        self.outer = nn.Linear(inner, width)
        initialise(self.outer)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.outer(self.inner(x))).relu_()


@register("deep_crossing")
class DeepCrossing(Architecture):
    """Deep crossing: residual units over the concatenated embeddings.

    Shan et al. 2016. There is one unit for each entry of `hidden`, which is its inner width.
    """

    def __init__(self, config: DeepConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        width = len(fields) * config.embedding_dim
        units = (
            ResidualUnit(width, inner, dropout=config.dropout, batch_norm=config.batch_norm)
            for inner in config.hidden
        )
        self.units, self.head = nn.Sequential(*units), Head(width)

    def forward(self, x: Embedded) -> Tensor:
        return self.head(self.units(x.deep.flatten(1)))
