from collections.abc import Sequence

from pydantic import PositiveInt
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.dnn import DNN
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.field_attention import BitwiseGate, VectorGate


class MMBAttnConfig(DeepConfig):
    ratio: PositiveInt = 3


@register("mmbattn")
class MMBAttn(Architecture):
    """An MLP on fields weighted by max, mean and bit-wise attention.

    Saribas et al. 2023. Our interpretation of how the three combine: logit = MLP(M + M * bitwise gate(M)),
    M = E * (mean gate + max gate). Each gate is a plain sigmoid, half of `model.attention`'s.
    """

    Config = MMBAttnConfig

    def __init__(self, config: MMBAttnConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.mean, self.max = (
            VectorGate(len(fields), [name], config.ratio, "sigmoid") for name in ("mean", "max")
        )
        self.bitwise = BitwiseGate(len(fields), config.embedding_dim, config.ratio, "sigmoid")
        self.dnn = DNN(config, fields)

    def forward(self, x: Embedded) -> Tensor:
        weighted = x.deep * self.field_weights(x)
        return self.dnn(x._replace(deep=weighted.add(self.bitwise(weighted), alpha=0.5)))

    def field_weights(self, x: Embedded) -> Tensor:
        return (self.mean.weights(x.deep) + self.max.weights(x.deep)) / 2
