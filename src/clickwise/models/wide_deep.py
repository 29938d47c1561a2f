from collections.abc import Sequence

import torch
from torch import Tensor

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.mlp import Head


@register("wide_deep")
class WideDeep(Architecture):
    """Wide & deep: a linear model, with the crosses named in data.crosses, beside an MLP.

    Cheng et al. 2016. logit = linear over ids and crosses + MLP(x0). The MLP does not see the crosses.
    """

    uses_linear = True
    plain: Tensor | None

    def __init__(self, config: DeepConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        plain = [i for i, field in enumerate(fields) if not field.crossed]
        self.register_buffer(
            "plain", torch.tensor(plain) if len(plain) < len(fields) else None, persistent=False
        )
        self.mlp = config.mlp(len(plain) * config.embedding_dim)
        self.head = Head(self.mlp.outputs)

    def forward(self, x: Embedded) -> Tensor:
        deep = x.deep if self.plain is None else x.deep.index_select(1, self.plain)
        return x.linear + self.head(self.mlp(deep.flatten(1)))
