"""Copies of trained modules that only score: no batch normalisation, and weights laid out for speed."""

import copy
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.nn.embedding import FieldEmbedding
from clickwise.nn.mlp import MLP, DenseLayer
from clickwise.nn.norm import Dice

_NARROW = 32
"""A product with a side shorter than this gains nothing from another layout."""


def folded(module: nn.Module) -> nn.Module:
    """A copy with batch normalisation merged into the weights. Tables and other tensors are shared."""
    shared: dict[int, Tensor] = {id(buffer): buffer for buffer in module.buffers()}
    shared |= {id(weight): nn.Parameter(weight.detach(), False) for weight in module.parameters()}
    result = copy.deepcopy(module, shared).eval()
    for layer in list(result.modules()):
        if isinstance(layer, DenseLayer):
            layer.fold_norm()
        elif isinstance(layer, Dice):
            layer.register_module("norm", Standardised(layer.norm))
        elif isinstance(layer, FieldEmbedding) and len(layer.table) < 2**31:
            layer.offsets = layer.offsets.int()  # As the ids are: adding mixed types is far slower.
    return result.requires_grad_(False)


def for_few_rows(module: nn.Module) -> nn.Module:
    """BLAS is up to four times faster on a handful of rows when W is stored column by column."""
    result = folded(module)
    for layer in result.modules():
        if isinstance(layer, nn.Linear) and _is_wide(layer):
            layer.weight = nn.Parameter(layer.weight.T.contiguous().T, False)
    return result


def for_many_rows(module: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Wide products are `Packed` in `dtype`. The table, the interactions and the logit stay in fp32."""
    result = folded(module)
    for parent in list(result.modules()):
        if type(parent) is MLP:
            for place, layer in enumerate(parent):
                last = place == len(parent) - 1
                parent[place] = Packed(layer.get_submodule("linear"), dtype, relu=True, widen=last)
        elif not isinstance(parent, DenseLayer):
            for name, child in list(parent.named_children()):
                if _is_wide(child):
                    setattr(parent, name, Packed(child, dtype))
    return result


def _is_wide(module: nn.Module) -> bool:
    return type(module) is nn.Linear and min(module.weight.shape) >= _NARROW


class Standardised(nn.Module):
    """(x - mean) / std. Unlike batch normalisation, it exports where the number of rows follows the data."""

    def __init__(self, norm: nn.BatchNorm1d) -> None:
        super().__init__()
        assert norm.running_mean is not None and norm.running_var is not None and not norm.affine
        self.scale = nn.Parameter((norm.running_var + norm.eps).rsqrt())
        self.mean = nn.Parameter(norm.running_mean)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) * self.scale


class Packed(nn.Module):
    """W x + b, then ReLU if `relu`, by oneDNN with W already in its blocked layout.

    With `widen` the result is fp32, whatever `dtype` is. `weight` and `bias` stay, for layers that read them.
    """

    matrix: Tensor

    def __init__(
        self, linear: nn.Module, dtype: torch.dtype, *, relu: bool = False, widen: bool = True
    ) -> None:
        super().__init__()
        assert isinstance(linear, nn.Linear)
        self.weight, self.bias = linear.weight, linear.bias
        self.dtype, self.relu, self.widen = dtype, relu, widen
        self.blocked = torch.backends.mkldnn.is_available() and (
            dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
        matrix = linear.weight.to(dtype)
        matrix = torch.ops.mkldnn._reorder_linear_weight(matrix, 256) if self.blocked else matrix
        self.register_buffer("matrix", matrix, persistent=False)
        self.shift = None if linear.bias is None else linear.bias.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != self.dtype:
            x = x.to(self.dtype)
        if self.blocked:
            after = "relu" if self.relu else "none"
            if torch.jit.is_tracing():
                y = _traceable_product()(x, self.matrix, self.shift, after)
            else:
                y = _product(x, self.matrix, self.shift, after)
        else:
            y = functional.linear(x, self.matrix, self.shift)
            y = y.relu_() if self.relu else y
        return y.float() if self.widen and self.dtype != torch.float32 else y


def _product(x: Tensor, matrix: Tensor, shift: Tensor | None, after: str) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, matrix, shift, after, [], "")


@cache
def _traceable_product() -> Callable[..., Tensor]:
    """The tracer cannot record this operator's list argument, but it can record a scripted call."""
    return torch.jit.script(_product)
