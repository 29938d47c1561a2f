from collections.abc import Sequence
from typing import Annotated

import pydantic
from pydantic import PositiveInt
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, TwoStreamConfig
from clickwise.models.registry import register
from clickwise.nn.cin import CIN
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head


class XDeepFMConfig(TwoStreamConfig):
    cin: Annotated[tuple[PositiveInt, ...], pydantic.Field(min_length=1)] = (64, 64)
    """The number of maps in each CIN layer."""


@register("xdeepfm")
class XDeepFM(Architecture):
    """Vector-wise crosses of growing order (CIN) beside an MLP.

    Lian et al. 2018. logit = linear + CIN(E) + MLP(x0)
    """

    Config = XDeepFMConfig
    uses_linear = True

    def __init__(self, config: XDeepFMConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        self.cin = CIN(len(fields), config.cin)
        self.mlp = config.mlp(len(fields) * config.embedding_dim)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        return x.linear + self.cin(x.fields) + self.head(self.mlp(x.deep.flatten(1)))
