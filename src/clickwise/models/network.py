"""A whole network: table, field attention, architecture and bias."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models.base import EmbeddingConfig, ModelConfig
from clickwise.models.registry import architecture_of
from clickwise.nn.embedding import Embedded, FieldEmbedding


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
        self.architecture.rescale_start(self.embedding.table.detach()[:, : self.embedding.dim])
        self.bias = nn.Parameter(torch.zeros(()))
        # Built last, so that for one seed every other weight starts the same with and without attention.
        self.attention, self._attend_both = None, True
        if isinstance(config, EmbeddingConfig):
            self.attention = config.attention.build(len(fields), self.embedding.dim)
            self._attend_both = config.attention.feed_interaction or not config.two_streams

    def forward(self, ids: Tensor, values: Tensor) -> Tensor:
        return self.architecture(self.embed(ids, values)) + self.bias

    def embed(self, ids: Tensor, values: Tensor) -> Embedded:
        """What the architecture is given."""
        x = self.embedding(ids, values)
        if self.attention is None:
            return x
        attended = self.attention(x.fields)
        return x._replace(deep=attended, fields=attended if self._attend_both else x.fields)

    def attention_weights(self, ids: Tensor, values: Tensor) -> Tensor | None:
        """B x F: the weight that `model.attention`, or else the architecture, gives each field, if any."""
        x = self.embedding(ids, values)
        if self.attention is None:
            weights = self.architecture.field_weights(x)
        else:
            weights = self.attention.mechanism.weights(x.fields)
        return None if weights is None else weights.float().mean(dim=2)
