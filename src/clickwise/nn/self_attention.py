"""Multi-head self-attention over a short sequence: the fields of a row, or the items of a visit.

On sequences this short the time goes to copies and to the number of tiny matrix products, not to
arithmetic. So nothing here is transposed in memory, and narrow inputs serve all heads in one product.
"""

import torch
from torch import Tensor, nn

from clickwise.nn.init import initialise
from clickwise.nn.limits import check_row_size
from clickwise.nn.precision import full_precision
from clickwise.nn.tile_softmax import TileSoftmax
from clickwise.nn.tiles import project, row_products

EXCLUDED = -1e9
"""Added to a score, this gives it a weight of exactly zero. It is finite, so an empty sequence is no NaN."""
_LANES = 16
"""PyTorch's softmax along the last axis is several times slower where that is shorter than a CPU vector."""
_CACHED_SCORES = 1 << 19
"""In training on a CPU, rows go through in groups that have about this many scores."""


class SelfAttention(nn.Module):
    """y_i = concat over heads of sum_j softmax_j(q_i . k_j / sqrt(d) + bias_ij) v_j (Vaswani et al. 2017).

    q, k and v are linear in x, and d = `width` / `heads`. B x F x `inputs` -> B x F x `width`.
    """

    own_head: Tensor

    def __init__(self, inputs: int, width: int, heads: int, *, scaled: bool = True) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5 if scaled else 1.0
        self.merged = inputs <= _LANES or heads * inputs <= 2 * width
        self.project = nn.Linear(inputs, 3 * width, bias=False)
        self.register_buffer("own_head", torch.eye(heads)[:, None, :, None], persistent=False)
        initialise(self)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` is F x heads x F, by query, head and key, or B x 1 x 1 x F, by row and key."""
        attend = self._all_heads if self.merged else self._each_head
        if not (x.requires_grad and x.is_cpu):
            return attend(x, bias)
        groups = -(-len(x) * self.heads * x.shape[1] ** 2 // _CACHED_SCORES)
        if groups <= 2:
            return attend(x, bias)
        parts = x.chunk(groups)
        biases = bias.chunk(groups) if bias is not None and bias.ndim == 4 else [bias] * len(parts)
        return torch.cat(list(map(attend, parts, biases)))

    def on_tiles(self, x: Tensor) -> Tensor:
        """The same, without a bias, for rows in `tiles`. It pays where several layers share that layout."""
        query, key, value = self.project.weight.chunk(3)
        by_head = (len(x) * self.heads, -1, *x.shape[2:])
        q, k, v = (project(weight, x).view(by_head) for weight in (query * self.scale, key, value))
        weights = TileSoftmax.apply(row_products(q.transpose(1, 2), k.transpose(1, 2)))
        return row_products(v, weights).view(len(x), -1, *x.shape[2:])

    def weights(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """B x (F heads) x F. As q_i . k_j = (x_i' Q' K) x_j, x itself serves as every head's keys."""
        query, key, _ = self.project.weight.unflatten(0, (3, self.heads, -1)).unbind(0)
        with full_precision(x):
            merged = (query.transpose(1, 2) @ key * self.scale).transpose(0, 1).flatten(1)
        queries = (x @ merged).view(-1, x.shape[1] * self.heads, x.shape[2])
        return _softmax_of_products(queries, x, None if bias is None else bias.flatten(-3, -2))

    def _all_heads(self, x: Tensor, bias: Tensor | None) -> Tensor:
        """Mixes x first and projects the values after, with a block-diagonal matrix."""
        value = self.project.weight.unflatten(0, (3, self.heads, -1))[2]
        blocks = (value[:, :, None] * self.own_head).flatten(2).flatten(0, 1)
        return torch.bmm(self.weights(x, bias), x).view(-1, x.shape[1], blocks.shape[1]) @ blocks.T

    def _each_head(self, x: Tensor, bias: Tensor | None) -> Tensor:
        query, key, value = self.project.weight.chunk(3)
        parts = (x @ torch.cat([query * self.scale, key, value]).T).chunk(3 * self.heads, dim=2)
        outputs = []
        for head in range(self.heads):
            q, k, v = parts[head :: self.heads]
            own_bias = None if bias is None else bias.select(-2, head % bias.shape[-2])
            outputs.append(torch.bmm(_softmax_of_products(q, k, own_bias), v))
        return torch.cat(outputs, dim=2)


def _softmax_of_products(queries: Tensor, keys: Tensor, bias: Tensor | None) -> Tensor:
    """B x Q x C, B x F x C -> B x Q x F."""
    if keys.shape[1] >= _LANES:
        scores = torch.bmm(queries, keys.transpose(1, 2))
        return torch.softmax(scores if bias is None else scores.add_(bias), dim=2)
    scores = torch.bmm(keys, queries.transpose(1, 2))
    scores = scores if bias is None else scores.add_(bias.transpose(-2, -1).contiguous())
    return torch.softmax(scores, dim=1).transpose(1, 2)


def check_attention_size(fields: int, heads: int, setting: str) -> None:
    check_row_size(f"Self-attention over {fields} fields", heads * fields**2, setting)
