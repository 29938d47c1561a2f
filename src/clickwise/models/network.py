"""A whole network: table, architecture and bias."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import ModelConfig
from clickwise.models.registry import architecture_of
from clickwise.nn.embedding import FieldEmbedding


class Network(nn.Module):
    """Maps encoded rows, (ids, values), to logits."""

    def __init__(self, config: ModelConfig, fields: Sequence[Field]) -> None:
        super().__init__()
        self.config, self.fields = config, tuple(fields)
        architecture = architecture_of(config.name)
        self.embedding = FieldEmbedding(
            fields, config.vector_size(len(fields)), linear=architecture.uses_linear, init_std=config.init_std
        )
        self.architecture = architecture(config, self.fields)
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, ids: Tensor, values: Tensor) -> Tensor:
        return self.architecture(self.embedding(ids, values)) + self.bias
