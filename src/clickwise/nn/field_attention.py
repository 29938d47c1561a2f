"""Field attention: reweighting a row's embeddings before a model sees them."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.nn.init import initialise
from clickwise.nn.limits import check_weights
from clickwise.nn.norm import Scale
from clickwise.nn.self_attention import SelfAttention, check_attention_size

_QUIET_START = 0.05
"""Shrinks the starting weights of a layer that should begin near the identity."""


def field_mean(fields: Tensor) -> Tensor:
    return fields.sum(dim=2) / fields.shape[2]


def field_max(fields: Tensor) -> Tensor:
    # With the index at hand, the backward pass is one scatter. That of `amax` takes ten times as long.
    return fields.max(dim=2).values if fields.requires_grad else fields.amax(dim=2)


def field_std(fields: Tensor) -> Tensor:
    """The population value. As a norm it has gradient 0 at a constant vector, where sqrt(var) has NaN."""
    # Deviations add up to zero, so the mean passes no gradient.
    centred = fields - field_mean(fields.detach())[:, :, None]
    return torch.linalg.vector_norm(centred, dim=2) / math.sqrt(fields.shape[2])


STATISTICS = {"mean": field_mean, "max": field_max, "std": field_std}
GATES: dict[str, Callable[[Tensor], Tensor]] = {
    "sigmoid": lambda excited: 2 * torch.sigmoid(excited),
    "linear": lambda excited: excited,
    "relu": torch.relu,
}


class Bottleneck(nn.Module):
    """X(z) = W2 ReLU(W1 z), of width max(1, `inputs` // `ratio`) (Hu et al. 2018). The result is fp32.

    If `scaled`, z is measured in units of its `Scale`, and X starts near zero.
    """

    def __init__(self, inputs: int, outputs: int, ratio: int, *, scaled: bool) -> None:
        super().__init__()
        width = max(1, inputs // ratio)
        check_weights("The attention", width * (inputs + outputs), "Raise its ratio or lower embedding_dim.")
        self.reduce, self.restore = (
            nn.Linear(inputs, width, bias=False),
            nn.Linear(width, outputs, bias=False),
        )
        self.scale = Scale() if scaled else None
        initialise(self)
        # Maxima and deviations are positive, so a unit whose weights add up to less than zero would start
        # dead. With three fields there is one unit, and half of all runs would have no attention at all.
        with torch.no_grad():
            self.reduce.weight.mul_(self.reduce.weight.sum(dim=1, keepdim=True).sign())
            self.restore.weight.mul_(_QUIET_START if scaled else 1)

    def forward(self, z: Tensor) -> Tensor:
        weight = self.reduce.weight if self.scale is None else self.reduce.weight / self.scale(z)
        return self.restore(functional.linear(z, weight).relu_()).float()


class Reweighting(nn.Module):
    """V = weights(E) * E. B x F x D -> B x F x D."""

    def weights(self, fields: Tensor) -> Tensor:
        """B x F x 1, or B x F x D."""
        raise NotImplementedError

    def forward(self, fields: Tensor) -> Tensor:
        return fields * self.weights(fields)


class VectorGate(Reweighting):
    """One weight for each field, from statistics of the fields' vectors.

    A = X([z1, z2]) or, if `separate`, X1(z1) + X2(z2). The weights are gate(A).
    """

    def __init__(
        self,
        fields: int,
        statistics: Sequence[str],
        ratio: int,
        gate: str,
        *,
        separate: bool = False,
        scaled: bool = True,
    ) -> None:
        super().__init__()
        self.gate = gate
        self.groups = [[name] for name in statistics] if separate else [list(statistics)]
        self.excite = nn.ModuleList(
            Bottleneck(len(group) * fields, fields, ratio, scaled=scaled) for group in self.groups
        )

    def weights(self, fields: Tensor) -> Tensor:
        first, *others = (
            excite(torch.cat([STATISTICS[name](fields) for name in group], dim=1))
            for excite, group in zip(self.excite, self.groups, strict=True)
        )
        return GATES[self.gate](sum(others, first))[:, :, None]


class BitwiseGate(Reweighting):
    """One weight for each element: gate(X(x0))."""

    def __init__(self, fields: int, dim: int, ratio: int, gate: str, *, scaled: bool = True) -> None:
        super().__init__()
        self.gate = gate
        self.excite = Bottleneck(fields * dim, fields * dim, ratio, scaled=scaled)

    def weights(self, fields: Tensor) -> Tensor:
        return GATES[self.gate](self.excite(fields.flatten(1))).view_as(fields)


class ConvolutionGate(Reweighting):
    """Efficient channel attention (Wang et al. 2020): sigmoid of a convolution along the fields' means."""

    def __init__(self, fields: int) -> None:
        super().__init__()
        size = int((math.log2(fields) + 1) / 2) | 1
        self.convolution = nn.Conv1d(1, 1, size, padding=size // 2, bias=False)
        self.scale = Scale()
        nn.init.normal_(self.convolution.weight, std=_QUIET_START)

    def weights(self, fields: Tensor) -> Tensor:
        means = field_mean(fields)[:, None]
        return torch.sigmoid(self.convolution(means / self.scale(means)).float()).transpose(1, 2)


class FieldSelfAttention(nn.Module):
    """V = multi-head self-attention over the fields, with a learned bias on each pair's score.

    Untrained fields all score alike, so plain self-attention would start by giving every field the same
    mean vector. Instead the bias starts with each field attending mostly to itself, and the value
    projection starts as the identity: like the sigmoid gate, the layer starts near V = E.
    """

    OWN_SHARE = 0.95

    def __init__(self, fields: int, dim: int, heads: int) -> None:
        super().__init__()
        check_attention_size(fields, heads, "model.attention.heads")
        width = heads * math.ceil(dim / heads)
        self.attention = SelfAttention(dim, width, heads)
        odds = self.OWN_SHARE / (1 - self.OWN_SHARE) * max(1, fields - 1)
        self.bias = nn.Parameter(torch.eye(fields)[:, None].repeat(1, heads, 1) * math.log(odds))
        self.scale = Scale()
        nn.init.eye_(self.attention.project.weight[2 * width :])
        self.attention.project.weight.detach()[:width].mul_(_QUIET_START)

    def weights(self, fields: Tensor) -> Tensor:
        """The attention that each field receives, B x F x 1. Its mean over fields is 1."""
        weights = self.attention.weights(fields / self.scale(fields), self.bias)
        return weights.sum(dim=1)[:, :, None] / self.attention.heads

    def forward(self, fields: Tensor) -> Tensor:
        scale = self.scale(fields)
        return self.attention(fields / scale, self.bias)[:, :, : fields.shape[2]].float() * scale


class FieldAttention(nn.Module):
    """norm(mechanism(E) + E), where the sum and the layer normalisation are optional."""

    def __init__(
        self, mechanism: Reweighting | FieldSelfAttention, dim: int, *, residual: bool, layer_norm: bool
    ) -> None:
        super().__init__()
        self.mechanism, self.residual = mechanism, residual
        self.norm = nn.LayerNorm(dim) if layer_norm else nn.Identity()

    def forward(self, fields: Tensor) -> Tensor:
        updated = self.mechanism(fields)
        return self.norm(updated + fields if self.residual else updated)
