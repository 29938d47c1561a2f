"""The compressed interaction network of xDeepFM."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from clickwise.nn.limits import check_weights
from clickwise.nn.precision import full_precision

_WIDE = 1024
"""With fewer weights for each field, converting to and from bf16 costs more than its products save."""


class CIN(nn.Module):
    """X^k_h = sum over i, j of W^k_hij X^(k-1)_i * X^0_j (Lian et al. 2018). B x F x D -> B.

    The result is a weighted sum, over all layers' maps, of each map's sum over D. Nothing in this is
    non-linear but the products, so the maps of the last two layers need never be formed: their weights are
    merged with the read-out's first. The last layer shrinks to a matrix, and the one before it to F + 1 maps.
    """

    def __init__(self, fields: int, maps: Sequence[int]) -> None:
        super().__init__()
        shapes = [(count, below, fields) for count, below in zip(maps, [fields, *maps], strict=False)]
        check_weights("A CIN layer", max(h * i * j for h, i, j in shapes), "Lower model.cin.")
        self.weights = nn.ParameterList(torch.randn(h, i, j) * (3 * i * j) ** -0.5 for h, i, j in shapes)
        self.read_outs = nn.ParameterList(torch.randn(count) * sum(maps) ** -0.5 for count in maps)

    def forward(self, fields: Tensor) -> Tensor:
        x0 = fields.permute(1, 2, 0).contiguous().flatten(1)
        *layers, (weight, read_out) = zip(self.weights, self.read_outs, strict=True)
        with full_precision(x0):
            last = (read_out @ weight.flatten(1)).view(weight.shape[1:]).T
        x, terms = x0, []
        for weight, read_out in layers[:-1]:
            x = compress(weight, x, x0)
            terms.append(read_out @ x)
        if layers:
            weight, read_out = layers[-1]
            with full_precision(x0):
                merged = (torch.cat([last, read_out[None]]) @ weight.flatten(1)).unflatten(
                    1, weight.shape[1:]
                )
            mixed, own = compress(merged, x, x0).split([x0.shape[0], 1])
            terms.append(own[0])
        else:
            mixed = last @ x0
        return sum(terms, (mixed * x0).sum(dim=0)).view(fields.shape[2], -1).sum(dim=0)


def compress(weight: Tensor, x: Tensor, x0: Tensor) -> Tensor:
    """y_h = sum over i, j of W_hij x_i * x0_j. H x I x F, I x N, F x N -> H x N.

    It goes one j at a time, so the I x F x N outer product, the bulk of a plain CIN, is never in memory.
    """
    by_field = weight.permute(2, 0, 1).contiguous()
    if torch.is_autocast_enabled(x.device.type) and by_field[0].numel() >= _WIDE:
        by_field = by_field.to(torch.get_autocast_dtype(x.device.type))
    with full_precision(x):
        return (_Compress.apply if by_field.requires_grad else _compress)(by_field, x, x0)


def _compress(by_field: Tensor, x: Tensor, x0: Tensor) -> Tensor:
    x = x.to(by_field.dtype)
    total = (by_field[0] @ x) * x0[0]
    for j in range(1, by_field.shape[0]):
        total.addcmul_(by_field[j] @ x, x0[j])
    return total


class _Compress(torch.autograd.Function):
    """Keeps only its inputs for the backward pass, and works on few enough columns to stay in the cache."""

    CPU_NUMBERS, FEWEST_COLUMNS = 1 << 17, 2048

    @staticmethod
    def forward(ctx: Any, by_field: Tensor, x: Tensor, x0: Tensor) -> Tensor:
        ctx.save_for_backward(by_field, x, x0)
        return torch.cat([_compress(by_field, *part) for part in _Compress.parts(x, x0)], dim=1)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        by_field, x, x0 = ctx.saved_tensors
        for_weights, for_x, for_x0 = torch.zeros_like(by_field, dtype=x0.dtype), [], []
        for x_part, x0_part, grad in _Compress.parts(x, x0, grads[0].to(by_field.dtype)):
            for_x.append(torch.zeros_like(x_part))
            for_x0.append(torch.empty_like(x0_part))
            for j, weight in enumerate(by_field):
                back = weight.T @ grad
                for_x[-1].addcmul_(back, x0_part[j])
                torch.sum(back * x_part, dim=0, out=for_x0[-1][j])
                for_weights[j] += grad @ (x_part * x0_part[j]).to(grad.dtype).T
        return for_weights, torch.cat(for_x, dim=1), torch.cat(for_x0, dim=1)

    @staticmethod
    def parts(*tensors: Tensor) -> list[list[Tensor]]:
        columns = tensors[0].shape[1]
        if tensors[0].is_cpu:
            fitting = _Compress.CPU_NUMBERS >> (max(map(len, tensors)) - 1).bit_length()
            columns = max(fitting, _Compress.FEWEST_COLUMNS)
        pieces = zip(*(tensor.split(columns, dim=1) for tensor in tensors), strict=True)
        return [[piece.contiguous() for piece in part] for part in pieces]
