"""Bringing embeddings to a standard scale."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_EPSILON = 1e-5


class Standardise(nn.Module):
    """y = (x - mean) / sqrt(variance + eps): batch normalisation without weights. B x N -> B x N.

    Scoring uses the running statistics in two plain operations, which every runtime rounds alike.
    """

    running_mean: Tensor
    running_var: Tensor
    momentum = 0.1

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        if self.training and len(x) > 1:
            return functional.batch_norm(
                x, self.running_mean, self.running_var, training=True, momentum=self.momentum, eps=_EPSILON
            )
        return (x - self.running_mean).div_((self.running_var + _EPSILON).sqrt())
