from collections.abc import Sequence

from torch import Tensor

from clickwise.fields import Field
from clickwise.models.attention import AttentionConfig, Kind
from clickwise.models.base import Architecture, TwoStreamConfig
from clickwise.models.deepfm import DeepFM
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded


class DAFMAttention(AttentionConfig):
    kind: Kind = "self"
    feed_interaction: bool = False


class DAFMConfig(TwoStreamConfig):
    attention: DAFMAttention = DAFMAttention.model_construct()


@register("dafm")
class DAFM(Architecture):
    """DeepFM whose MLP reads the fields through self-attention.

    Our interpretation: `deepfm` with attention of kind `self` and `feed_interaction: false`.
    """

    Config = DAFMConfig
    uses_linear = True

    def __init__(self, config: DAFMConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.deepfm = DeepFM(config, fields)

    def forward(self, x: Embedded) -> Tensor:
        return self.deepfm(x)
