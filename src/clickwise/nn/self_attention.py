"""Multi-head self-attention over a short sequence: the fields of a row, or the items of a visit."""

import torch
from torch import Tensor, nn

from clickwise.nn.init import initialise
from clickwise.nn.limits import check_row_size

EXCLUDED = -1e9
"""Added to a score, this gives it a weight of exactly zero. It is finite, so an empty sequence is no NaN."""


class SelfAttention(nn.Module):
    """y_i = concat over heads of sum_j softmax_j(q_i . k_j / sqrt(d) + bias_ij) v_j (Vaswani et al. 2017).

    q, k and v are linear in x, and d = `width` / `heads`. B x F x `inputs` -> B x F x `width`.
    """

    def __init__(self, inputs: int, width: int, heads: int, *, scaled: bool = True) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5 if scaled else 1.0
        self.project = nn.Linear(inputs, 3 * width, bias=False)
        initialise(self)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` broadcasts to B x heads x F x F."""
        weights, values = self.weights_and_values(x, bias)
        return (weights @ values).transpose(1, 2).flatten(2)

    def weights_and_values(self, x: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """B x heads x F x F and B x heads x F x d."""
        q, k, v = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        scores = (q * self.scale) @ k.transpose(2, 3)
        return torch.softmax(scores if bias is None else scores + bias, dim=3), v


def check_attention_size(fields: int, heads: int, setting: str) -> None:
    check_row_size(f"Self-attention over {fields} fields", heads * fields**2, setting)
