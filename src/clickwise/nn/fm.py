"""The second-order term of a factorisation machine."""

from typing import Any

import torch
from torch import Tensor, nn

from clickwise.nn.precision import full_precision


class FMInteraction(nn.Module):
    """Sum over i < j of e_i . e_j = (|sum e|^2 - sum |e|^2) / 2 (Rendle 2010). B x F x D -> B, in fp32."""

    adder: Tensor

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__()
        # Summing over fields as a matrix product is several times faster than a strided reduction.
        self.register_buffer("adder", torch.eye(dim).repeat(fields, 1), persistent=False)

    def forward(self, fields: Tensor) -> Tensor:
        flat = fields.flatten(1).float()
        if flat.requires_grad:
            return _Pairs.apply(flat, self.adder)
        return _pairs(flat, self.adder)[0]


def _pairs(flat: Tensor, adder: Tensor) -> tuple[Tensor, Tensor]:
    with full_precision(flat):
        total = flat @ adder
    return (total.square().sum(dim=1) - torch.linalg.vector_norm(flat, dim=1).square()) * 0.5, total


class _Pairs(torch.autograd.Function):
    """The gradient for e_i is (sum e - e_i), which takes two passes where autograd takes six."""

    @staticmethod
    def forward(ctx: Any, flat: Tensor, adder: Tensor) -> Tensor:
        result, total = _pairs(flat, adder)
        ctx.save_for_backward(flat, adder, total)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        flat, adder, total = ctx.saved_tensors
        grad = grads[0][:, None]
        return ((total * grad) @ adder.T).addcmul_(flat, grad, value=-1), None
