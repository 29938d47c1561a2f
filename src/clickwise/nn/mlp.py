"""Fully connected layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.nn.dropout import keep_mask
from clickwise.nn.init import initialise
from clickwise.nn.norm import BatchNorm
from clickwise.nn.precision import full_precision


class DenseLayer(nn.Module):
    """y = dropout(ReLU(norm(W x + b))), B x `inputs` -> B x `outputs`.

    Dropout is almost free here. Its scale is applied to the weights before the ReLU, which commutes
    with it, and its mask needs no backward pass: ReLU passes no gradient where its output is zero.
    """

    def __init__(self, inputs: int, outputs: int, *, dropout: float = 0.0, batch_norm: bool = False) -> None:
        super().__init__()
        self.dropout = dropout
        self.linear = nn.Linear(inputs, outputs, bias=not batch_norm)
        self.norm = BatchNorm(outputs) if batch_norm else None
        initialise(self.linear)

    def forward(self, x: Tensor) -> Tensor:
        dropping = self.training and self.dropout > 0
        last = self.linear if self.norm is None else self.norm
        weight: Tensor = last.weight
        bias: Tensor = last.bias
        if dropping:
            weight, bias = weight / (1 - self.dropout), bias / (1 - self.dropout)
        if self.norm is None:
            y = functional.linear(x, weight, bias)
        else:
            y = self.norm.normalise(self.linear(x), weight, bias)
        if dropping:
            y.detach().mul_(keep_mask(y, self.dropout))
        return y.relu_()

    @torch.no_grad()
    def fold_norm(self) -> None:
        """Merge batch normalisation into W and b. The layer scores as before, faster, but cannot train on."""
        if self.norm is not None:
            self.linear = nn.utils.fuse_linear_bn_eval(self.linear.eval(), self.norm.eval())
            self.norm = None


class MLP(nn.Sequential):
    """A stack of `DenseLayer`s, B x `inputs` -> B x `self.outputs`."""

    def __init__(
        self, inputs: int, hidden: Sequence[int], *, dropout: float = 0.0, batch_norm: bool = False
    ) -> None:
        widths = [inputs, *hidden]
        pairs = zip(widths, hidden, strict=False)
        super().__init__(*(DenseLayer(a, b, dropout=dropout, batch_norm=batch_norm) for a, b in pairs))
        self.outputs = widths[-1]


class Head(nn.Module):
    """logit = w . x, B x `inputs` -> B, in fp32. The network as a whole holds the bias."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, 1, bias=False)
        initialise(self.linear)

    def forward(self, x: Tensor) -> Tensor:
        if self.training or not torch.is_autocast_enabled(x.device.type):
            return self.linear(x).squeeze(1).float()
        # A bf16 logit has 8 bits: harmless noise in a gradient, but ties in a ranking.
        with full_precision(x):
            return self.linear(x.float()).squeeze(1)
