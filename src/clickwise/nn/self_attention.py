"""Multi-head self-attention over a short sequence: the fields of a row, or the items of a visit."""

import torch
from torch import Tensor, nn

from clickwise.nn.init import initialise


class SelfAttention(nn.Module):
    """y_i = concat over heads of sum_j softmax_j(q_i . k_j / sqrt(d)) v_j (Vaswani et al. 2017).

    q, k and v are linear in x, and d = `width` / `heads`. B x F x `inputs` -> B x F x `width`.
    """

    def __init__(self, inputs: int, width: int, heads: int, *, scaled: bool = True) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5 if scaled else 1.0
        self.project = nn.Linear(inputs, 3 * width, bias=False)
        initialise(self)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        q, k, v = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        weights = torch.softmax(q @ k.transpose(2, 3) * self.scale, dim=3)
        return (weights @ v).transpose(1, 2).flatten(2)
