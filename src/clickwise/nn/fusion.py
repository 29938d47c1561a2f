"""Joining the outputs of two streams."""

import torch
from torch import Tensor, nn

from clickwise.nn.mlp import Head
from clickwise.nn.precision import full_precision


class BilinearFusion(nn.Module):
    """u . x + v . y + sum over heads of x_h' W_h y_h (Mao et al. 2023). B x N, B x M -> B, in fp32.

    Each of x and y is cut into `heads` pieces, as equal as its width allows.
    """

    def __init__(self, left: int, right: int, heads: int) -> None:
        super().__init__()
        heads = min(heads, left, right)
        self.left, self.right = Head(left), Head(right)
        self.rows, self.columns = ([(width + h) // heads for h in range(heads)] for width in (left, right))
        shapes = zip(self.rows, self.columns, strict=True)
        self.blocks = nn.ParameterList(
            torch.randn(n, m) * (2 * heads / (left * right)) ** 0.5 for n, m in shapes
        )

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        with full_precision(x):
            pieces = zip(x.float().split(self.rows, dim=1), self.blocks, strict=True)
            bilinear = (torch.cat([piece @ block for piece, block in pieces], dim=1) * y).sum(dim=1)
        return self.left(x) + self.right(y) + bilinear
