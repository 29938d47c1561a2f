"""Products of every pair of fields.

Pairs (i, j) with i < j come in row order. A lone field is paired with itself, so that there is always one.

Elementwise products keep the batch as the last axis. Each operation then runs along thousands of
neighbouring numbers and not along the ten or so of one embedding, which is several times faster.
"""

from contextlib import nullcontext
from typing import Any, Literal

import torch
from torch import Tensor, nn

from clickwise.nn.dropout import Dropout
from clickwise.nn.init import initialise
from clickwise.nn.limits import check_row_size
from clickwise.nn.precision import full_precision

Sharing = Literal["all", "field", "pair"]
"""Whether there is one matrix for all pairs, one for each left field, or one for each pair."""
_MANY_ROWS = 128
_CACHED_PAIRS = 32


def _many_rows(x: Tensor) -> bool:
    """Whether more operations on smaller pieces pay. A recorded graph must serve any number of rows."""
    return not (torch.jit.is_tracing() or torch.compiler.is_exporting()) and x.shape[-1] >= _MANY_ROWS


def pair_count(fields: int) -> int:
    return max(1, fields * (fields - 1) // 2)


def pair_indices(fields: int) -> Tensor:
    """2 x P: each pair's i and j."""
    return torch.triu_indices(fields, fields, offset=int(fields > 1))


def batch_last(fields: Tensor) -> Tensor:
    """B x F x D -> F x D x B."""
    return fields.permute(1, 2, 0).contiguous()


def batch_first(x: Tensor) -> Tensor:
    """... x B -> B x N, as a view, which a matrix product reads at no extra cost."""
    return x.flatten(0, -2).T


class PairProducts(nn.Module):
    """left_i * right_j for each pair. F x ... x B, twice -> P x ... x B."""

    first: Tensor
    second: Tensor

    def __init__(self, fields: int, numbers: int, setting: str = "model.embedding_dim") -> None:
        """`numbers` is the most that the model holds for one pair of one row."""
        super().__init__()
        self.count = pair_count(fields)
        check_row_size(f"The {self.count:,} pairs of {fields} fields", self.count * numbers, setting)
        for name, indices in zip(("first", "second"), pair_indices(fields), strict=True):
            self.register_buffer(name, indices.clone(), persistent=False)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        if left.shape[0] > 1 and (left.requires_grad or _many_rows(left)):
            return _Products.apply(left, right.to(left.dtype))
        return left.index_select(0, self.first) * right.index_select(0, self.second)


class _Products(torch.autograd.Function):
    """Works on slices, where gathering both factors would write, and keep, three times as much."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        products = left.new_empty(pair_count(len(left)), *left.shape[1:])
        for i, part in enumerate(products.split(list(range(len(left) - 1, 0, -1)))):
            torch.mul(left[i], right[i + 1 :], out=part)
        return products

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        left, right = ctx.saved_tensors
        for_left, for_right = torch.zeros_like(left), torch.zeros_like(right)
        for i, part in enumerate(grads[0].split(list(range(len(left) - 1, 0, -1)))):
            torch.sum(part * right[i + 1 :], dim=0, out=for_left[i])
            for_right[i + 1 :].addcmul_(part, left[i])
        return for_left, for_right


class InnerProducts(nn.Module):
    """left_i . right_j for each pair. B x F x D, twice -> B x P."""

    places: Tensor

    def __init__(self, fields: int) -> None:
        super().__init__()
        self.count = pair_count(fields)
        check_row_size(f"The products of {fields} fields", fields**2, "the number of columns")
        first, second = pair_indices(fields)
        self.register_buffer("places", first * fields + second, persistent=False)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        products = torch.bmm(left, right.transpose(1, 2)).flatten(1)
        return products.gather(1, self.places.expand(products.shape[0], -1))


class BilinearInteraction(nn.Module):
    """(W e_i) * e_j for each pair (Huang et al. 2019), on S sets of fields that each have their own W.

    F x S x D x B -> P x S x D x B. W starts as a small multiple of the identity, so the layer starts as plain
    products. From a random W it learns more slowly, and ends a little worse.
    """

    def __init__(self, fields: int, sets: int, dim: int, sharing: Sharing) -> None:
        super().__init__()
        self.sharing, self.pairs = sharing, PairProducts(fields, sets * dim)
        count = {"all": 1, "field": fields, "pair": self.pairs.count}[sharing]
        self.weight = nn.Parameter(0.1 * torch.eye(dim).repeat(count, sets, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        if self.sharing != "pair":
            return self.pairs(self.weight @ x, x)
        return (self.weight @ x.index_select(0, self.pairs.first)) * x.index_select(0, self.pairs.second)


class PairAttention(nn.Module):
    """The sum over pairs of softmax(h . ReLU(W p + b)) p, for p = e_i * e_j (Xiao et al. 2017).

    B x F x D -> B x D. `dropout` is on the weights, and keeps them from settling on one pair.
    """

    def __init__(self, fields: int, dim: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.pairs = PairProducts(fields, max(dim, width), "model.attention_width and model.embedding_dim")
        self.hidden, self.score = nn.Linear(dim, width), nn.Linear(width, 1, bias=False)
        initialise(self)

    def forward(self, fields: Tensor) -> Tensor:
        x = batch_last(fields)
        products = self.pairs(x, x)
        # The products are too narrow for bf16 to repay its conversions on a CPU.
        with full_precision(x) if x.is_cpu else nullcontext():
            weights = self.dropout(torch.softmax(self._scores(products), dim=0))
        return (products * weights[:, None]).sum(dim=0).T

    def _scores(self, products: Tensor) -> Tensor:
        """Given which units are active, a score is linear in p. So the wide layer needs no backward pass."""
        weight, bias = self.hidden.weight, self.hidden.bias[:, None]
        if not products.requires_grad:
            groups = products.split(_CACHED_PAIRS) if _many_rows(products) else [products]
            hidden = ((weight @ group).add_(bias).relu_() for group in groups)
            return torch.cat([self.score.weight @ units for units in hidden])[:, 0].float()
        merged = torch.cat([weight, bias], dim=1).T * self.score.weight
        # One pair at a time, the wide layer stays in the cache.
        active = (torch.addmm(bias.detach(), weight.detach(), pair).gt_(0) for pair in products.detach())
        slopes, offsets = torch.stack([merged @ units for units in active]).split(products.shape[1], dim=1)
        return (slopes * products).sum(dim=1) + offsets.sum(dim=1)


class FieldAwareProducts(nn.Module):
    """e_(i,j) * e_(j,i) for each pair (Juan et al. 2016). B x F (F - 1) x D -> B x P x D.

    Field i's vectors are in the order of the other fields, itself left out.
    """

    order: Tensor
    partners: Tensor

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__()
        self.count = pair_count(fields)
        check_row_size(f"The field-aware vectors of {fields} fields", 2 * self.count * dim)
        i, j = pair_indices(fields)
        order = torch.cat([i * (fields - 1) + j - 1, j * (fields - 1) + i]).clamp(min=0)
        self.register_buffer("order", order, persistent=False)
        partners = order.roll(self.count)[order.argsort()][: max(1, fields * (fields - 1))]
        self.register_buffer("partners", partners, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        left, right = vectors.index_select(1, self.order).split(self.count, dim=1)
        return left * right

    def total(self, vectors: Tensor) -> Tensor:
        """The sum of all the products, B. Each vector's gradient is simply its partner."""
        twice = (vectors * vectors.detach().index_select(1, self.partners)).sum(dim=(1, 2))
        return twice - twice.detach() / 2
