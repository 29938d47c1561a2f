from collections.abc import Sequence
from typing import Any

from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.nfm import NFM
from clickwise.models.recipes import DataShape
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.field_attention import ConvolutionGate


@register("ecanfm")
class ECANFM(Architecture):
    """NFM on fields weighted by efficient channel attention.

    logit = NFM(a * E), a = sigmoid(convolution along the fields of their means). Our interpretation:
    the kernel's size is floor((log2 F + 1) / 2), raised to an odd number. The weights are doubled,
    which the MLP absorbs, so that the model starts as `nfm` does.
    """

    uses_linear = True

    def __init__(self, config: DeepConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.gate, self.nfm = ConvolutionGate(len(fields)), NFM(config, fields)

    def forward(self, x: Embedded) -> Tensor:
        return self.nfm(x._replace(deep=x.deep * self.field_weights(x)))

    def field_weights(self, x: Embedded) -> Tensor:
        return 2 * self.gate.weights(x.deep)

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return NFM.recipe(shape)
