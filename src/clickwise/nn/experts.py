"""The five kinds of feature interaction that AdaEnsemble chooses among (Yan and Li 2023)."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.nn.cross import CrossLayer, PolynomialLayer
from clickwise.nn.init import initialise
from clickwise.nn.self_attention import SelfAttention, check_attention_size

_CHANNELS = 8
_KERNEL = 3
_HEADS = 2


class Expert(nn.Module):
    """Maps a layer's input x and the embeddings x0 to an update. B x FD, B x FD -> B x FD."""

    reads_x0: ClassVar[bool] = False

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__()
        self.fields, self.dim = fields, dim


class DenseExpert(Expert):
    """ReLU(W x + b)."""

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__(fields, dim)
        self.dense = nn.Linear(fields * dim, fields * dim)
        initialise(self)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        return self.dense(x).relu_()


class ConvolutionExpert(Expert):
    """Dense(Pool(ReLU(Conv1D(x)))): a kernel over three neighbouring fields, then the larger of each two.

    The convolution is a product with stacked windows, which needs no new kernel for each number of rows.
    """

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__(fields, dim)
        self.pairs = (fields + 1) // 2
        self.kernel = nn.Linear(_KERNEL * dim, _CHANNELS)
        self.dense = nn.Linear(self.pairs * _CHANNELS, fields * dim)
        initialise(self)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        # Zero fields on both sides, and one more where the last field has no partner.
        padded = functional.pad(x, (self.dim, (1 + self.fields % 2) * self.dim))
        left, right = padded.unflatten(1, (-1, 2 * self.dim))[:, :-1], padded[:, 2 * self.dim :]
        windows = torch.cat([left, right.unflatten(1, (-1, 2 * self.dim))], dim=2)
        # The four fields of a window hold both positions of a pair.
        weight = self.kernel.weight
        both = torch.cat([functional.pad(weight, (0, self.dim)), functional.pad(weight, (self.dim, 0))])
        first, second = functional.linear(windows, both).chunk(2, dim=2)
        return self.dense((torch.maximum(first, second) + self.kernel.bias).relu_().flatten(1))


class AttentionExpert(Expert):
    """Dense(multi-head self-attention over the fields of x)."""

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__(fields, dim)
        check_attention_size(fields, _HEADS, "the number of fields")
        self.attention = SelfAttention(dim, _CHANNELS, _HEADS)
        self.dense = nn.Linear(fields * _CHANNELS, fields * dim)
        initialise(self.dense)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        return self.dense(self.attention(x.unflatten(1, (self.fields, self.dim))).flatten(1))


class PolynomialExpert(Expert):
    """x * (W x0)."""

    reads_x0 = True

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__(fields, dim)
        self.layer = PolynomialLayer(fields * dim)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        return self.layer(x, x0)


class CrossExpert(Expert):
    """x0 * (W x) + b."""

    reads_x0 = True

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__(fields, dim)
        self.layer = CrossLayer(fields * dim, bias_outside=True)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        return self.layer(x, x0)


EXPERTS: dict[str, type[Expert]] = {
    "dense": DenseExpert,
    "convolution": ConvolutionExpert,
    "attention": AttentionExpert,
    "polynomial": PolynomialExpert,
    "cross": CrossExpert,
}
