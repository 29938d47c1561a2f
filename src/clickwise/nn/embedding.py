"""The one embedding table that all fields share."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from clickwise.fields import MISSING, Field, spans


class History(NamedTuple):
    """A list field before pooling, oldest item first."""

    items: Tensor
    """B x L x D, zero where padded."""
    mask: Tensor
    """B x L, true for real items."""
    ages: Tensor | None
    """B x L, seconds before the latest item, where the log has timestamps."""


class Embedded(NamedTuple):
    """What an architecture is given."""

    fields: Tensor
    """B x F x D, for the explicit interaction part (FM, cross layers, CIN)."""
    deep: Tensor
    """B x F x D, for the MLP and for one-stream models. It differs from `fields` only under attention."""
    linear: Tensor
    """B: the sum of the first-order weights. Zero unless the architecture asked for them."""
    histories: dict[int, History]
    """The list fields, by their position among the fields."""


class FieldEmbedding(nn.Module):
    """Looks every field up in one table: one gather and one update a step.

    A row of the table holds `dim` numbers and, if `linear`, the id's first-order weight as one more
    column. The table's gradient is sparse. See `Field` for how each kind of field is embedded.
    """

    offsets: Tensor
    prior: Tensor | None

    def __init__(self, fields: Sequence[Field], dim: int, *, linear: bool, init_std: float) -> None:
        super().__init__()
        self.fields, self.dim, self.linear = tuple(fields), dim, linear
        starts = accumulate((field.size for field in fields), initial=0)
        self.first_row = dict(zip((field.name for field in fields), starts, strict=False))
        offsets = [self.first_row[f.shares or f.name] for f in fields for _ in range(f.id_count)]
        self.register_buffer("offsets", torch.tensor(offsets, dtype=torch.int64), persistent=False)
        rows, width = sum(field.size for field in fields), dim + linear
        self.table = nn.Parameter(torch.empty(rows, width).normal_(std=init_std))
        self.register_buffer("prior", None, persistent=False)
        self.projections = nn.ModuleDict(
            {str(i): nn.Linear(f.width, width) for i, f in enumerate(fields) if f.kind == "vector"}
        )
        self._runs = _runs(fields)
        self._id_counts = [ids.stop - ids.start for _, _, ids, _ in self._runs]

    def forward(self, ids: Tensor, values: Tensor) -> Embedded:
        """Embed a batch. Columns of `ids` beyond this table's fields are ignored."""
        found = functional.embedding(self.table_rows(ids), self.table, sparse=True)
        if self.prior is not None:
            found = found + functional.embedding(self.table_rows(ids), self.prior)
        histories: dict[int, History] = {}
        if len(self._runs) > 1 or self.fields[0].kind != "id":
            found = self._assemble(found, ids, values, histories)
        if not self.linear:
            return Embedded(found, found, found.new_zeros(()), histories)
        vectors, weights = found.split([self.dim, 1], dim=2)
        vectors = vectors.contiguous()
        return Embedded(vectors, vectors, weights.sum(dim=(1, 2)), histories)

    def table_rows(self, ids: Tensor) -> Tensor:
        """The row of the table for each id."""
        return ids[:, : len(self.offsets)] + self.offsets

    @torch.no_grad()
    def hold_as_prior(self) -> None:
        """Freeze the table and learn a difference from it, so that L2 pulls towards it and not to zero."""
        self.prior = self.table.clone()
        self.table.zero_()

    @torch.no_grad()
    def merge_prior(self) -> None:
        if self.prior is not None:
            self.table.add_(self.prior)
            self.prior = None

    def _assemble(self, found: Tensor, ids: Tensor, values: Tensor, histories: dict[int, History]) -> Tensor:
        parts = []
        pieces = found.split(self._id_counts, dim=1)
        for (position, field, id_span, value_span), part in zip(self._runs, pieces, strict=True):
            if field.kind == "value":
                part = part * values[:, value_span, None]
            elif field.kind == "vector":
                part = self.projections[str(position)](values[:, None, value_span]).float()
            elif field.kind == "list":
                mask = ids[:, id_span] != MISSING
                items = part * mask[:, :, None]
                ages = values[:, value_span] if field.timed else None
                histories[position] = History(items[:, :, : self.dim], mask, ages)
                part = items.sum(dim=1, keepdim=True) / mask.sum(dim=1).clamp(min=1)[:, None, None]
            parts.append(part)
        return torch.cat(parts, dim=1)


def _runs(fields: Sequence[Field]) -> list[tuple[int, Field, slice, slice]]:
    """Neighbouring scalar fields of one kind as a single run: (position, first field, ids, values)."""
    runs: list[tuple[int, Field, slice, slice]] = []
    for position, (field, (ids, values)) in enumerate(zip(fields, spans(fields), strict=True)):
        if runs and field.kind in ("id", "value") and runs[-1][1].kind == field.kind:
            start, first, first_ids, first_values = runs[-1]
            runs[-1] = (
                start,
                first,
                slice(first_ids.start, ids.stop),
                slice(first_values.start, values.stop),
            )
        else:
            runs.append((position, field, ids, values))
    return runs
