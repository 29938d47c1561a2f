"""The second-order term of a factorisation machine."""

from typing import Any

import torch
from torch import Tensor, nn


class FMInteraction(nn.Module):
    """Sum over i < j of e_i . e_j = (|sum e|^2 - sum |e|^2) / 2 (Rendle 2010). B x F x D -> B, in fp32."""

    def forward(self, fields: Tensor) -> Tensor:
        return _Pairs.apply(fields.float()) if fields.requires_grad else _pairs(fields.float())[0]


def _pairs(fields: Tensor) -> tuple[Tensor, Tensor]:
    total, length = fields.sum(dim=1), torch.linalg.vector_norm(fields.flatten(1), dim=1)
    return (total.square().sum(dim=1) - length.square()) * 0.5, total


class _Pairs(torch.autograd.Function):
    """The gradient for e_i is (sum e - e_i), which takes two passes where autograd takes six."""

    @staticmethod
    def forward(ctx: Any, fields: Tensor) -> Tensor:
        result, total = _pairs(fields)
        ctx.save_for_backward(fields, total)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        fields, total = ctx.saved_tensors
        grad = grads[0][:, None]
        spread = (total * grad).repeat(1, fields.shape[1])
        return spread.addcmul_(fields.flatten(1), grad, value=-1).view_as(fields)
