from collections.abc import Sequence
from typing import Any, Self

import pydantic
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import Architecture, DeepConfig
from clickwise.models.product_recipes import unnormalised_recipe
from clickwise.models.recipes import DataShape
from clickwise.models.registry import register
from clickwise.nn.embedding import Embedded
from clickwise.nn.init import initialise
from clickwise.nn.mlp import Head
from clickwise.nn.self_attention import SelfAttention, check_attention_size
from clickwise.settings import merge

_CACHED_NUMBERS = 350_000
"""In training on a CPU, rows go through all the layers in groups whose outputs are about this size."""


class AutoIntConfig(DeepConfig):
    layers: PositiveInt = 3
    heads: PositiveInt = 2
    width: PositiveInt = 32
    """The size of a field's vector after each layer, all heads together."""
    hidden: tuple[PositiveInt, ...] = ()
    """The layers of an MLP beside the attention (AutoInt+). There is none by default."""

    @pydantic.model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")
        return self

    @property
    def two_streams(self) -> bool:
        return bool(self.hidden)

    def unused(self) -> set[str]:
        return set() if self.hidden else {"hidden", "dropout", "batch_norm"}


class InteractingLayer(nn.Module):
    """y = ReLU(attention(x) + R x), with unscaled scores. R is the identity if it can be."""

    def __init__(self, inputs: int, width: int, heads: int) -> None:
        super().__init__()
        self.attention = SelfAttention(inputs, width, heads, scaled=False)
        self.residual = nn.Identity() if inputs == width else nn.Linear(inputs, width, bias=False)
        initialise(self.residual)
        for matrix in self.attention.project.weight.chunk(3):  # Q, K and V each start as a layer of its own.
            nn.init.xavier_normal_(matrix)

    def forward(self, x: Tensor) -> Tensor:
        return (self.attention(x) + self.residual(x)).relu_()


@register("autoint")
class AutoInt(Architecture):
    """Stacked multi-head self-attention over the fields, with an optional MLP beside it.

    Song et al. 2019.
    """

    Config = AutoIntConfig

    def __init__(self, config: AutoIntConfig, fields: Sequence[Field]) -> None:
        super().__init__(config, fields)
        check_attention_size(len(fields), config.heads, "model.heads")
        inputs = [config.embedding_dim] + [config.width] * (config.layers - 1)
        self.layers = nn.Sequential(*(InteractingLayer(size, config.width, config.heads) for size in inputs))
        self.head = Head(len(fields) * config.width)
        mlp = config.mlp(len(fields) * config.embedding_dim)
        self.deep = nn.Sequential(mlp, Head(mlp.outputs)) if config.hidden else None

    def forward(self, x: Embedded) -> Tensor:
        groups: Sequence[Tensor] = [x.fields]
        if self.training and x.fields.is_cpu:
            groups = x.fields.split(max(1, _CACHED_NUMBERS // self.head.linear.in_features))
        logits = torch.cat([self.head(self.layers(group).flatten(1)) for group in groups])
        return logits if self.deep is None else logits + self.deep(x.deep.flatten(1))

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return merge(unnormalised_recipe(shape), {"model.hidden": ()})
