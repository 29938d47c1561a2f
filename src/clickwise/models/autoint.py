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
from clickwise.nn.loops import loops_run_on
from clickwise.nn.mlp import Head
from clickwise.nn.self_attention import SelfAttention, check_attention_size
from clickwise.nn.tiles import TILE_ROWS, project, to_tiles
from clickwise.settings import merge

_TILED_ROWS, _TILED_FIELDS = 4 * TILE_ROWS, 40
"""On a CPU, a training batch of at least these rows, and at most these fields, is laid out in tiles."""
_CACHED_NUMBERS = 1_100_000
"""Tiles go through all the layers in groups. This bounds each thread's outputs and scores in one layer."""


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

    def on_tiles(self, x: Tensor) -> Tensor:
        residual = project(self.residual.weight, x) if isinstance(self.residual, nn.Linear) else x
        return (self.attention.on_tiles(x) + residual).relu_()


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
        # From Xavier's start to He's, which a wide output does not shrink: L2 keeps the embeddings small.
        for weight in self.layers[0].parameters():
            weight.detach().mul_((1 + config.width / config.embedding_dim) ** 0.5)
        self.head = Head(len(fields) * config.width)
        self._numbers_in_row = len(fields) * (config.width + config.heads * len(fields))
        mlp = config.mlp(len(fields) * config.embedding_dim)
        self.deep = nn.Sequential(mlp, Head(mlp.outputs)) if config.hidden else None

    def forward(self, x: Embedded) -> Tensor:
        rows, fields, _ = x.fields.shape
        tiled = self.training and rows >= _TILED_ROWS and fields <= _TILED_FIELDS and loops_run_on(x.fields)
        logits = self._on_tiles(x.fields) if tiled else self.head(self.layers(x.fields).flatten(1))
        return logits if self.deep is None else logits + self.deep(x.deep.flatten(1))

    def _on_tiles(self, fields: Tensor) -> Tensor:
        head = self.head.linear.weight.view(fields.shape[1], -1).T.reshape(1, -1)
        each = max(1, _CACHED_NUMBERS // (TILE_ROWS * self._numbers_in_row))
        logits = []
        for tiles in to_tiles(fields).split(each * torch.get_num_threads()):
            for layer in self.layers:
                assert isinstance(layer, InteractingLayer)
                tiles = layer.on_tiles(tiles)
            logits.append(project(head, tiles.flatten(1, 2)[:, :, None]).flatten())
        return torch.cat(logits)[: len(fields)].float()

    @classmethod
    def recipe(cls, shape: DataShape) -> dict[str, Any]:
        return merge(unnormalised_recipe(shape), {"model.hidden": ()})
