import pytest
import torch

from clickwise.fields import MISSING, Field, spans
from clickwise.nn.embedding import FieldEmbedding
from clickwise.testing import FIELDS, random_batch


@pytest.mark.parametrize("linear", [False, True])
def test_every_kind_of_field_against_its_definition(linear):
    fields = (*FIELDS, Field("country", size=4))
    layer = FieldEmbedding(fields, 3, linear=linear, init_std=1.0)
    ids, values = random_batch(fields, 8)
    tables = dict(zip((f.name for f in fields), layer.table.split([f.size for f in fields]), strict=True))

    def vector(position, field, own_ids, own_values):
        table = tables[field.shares or field.name]
        if field.kind == "vector":
            return layer.projections[str(position)](own_values)
        if field.kind == "list":
            items = [table[i] for i in own_ids if i != MISSING]
            return sum(items) / len(items) if items else torch.zeros(3 + linear)
        return table[own_ids[0]] * (own_values[0] if field.kind == "value" else 1)

    places = list(enumerate(zip(fields, spans(fields), strict=True)))
    expected = torch.stack(
        [
            torch.stack([vector(n, f, ids[row, i], values[row, v]) for n, (f, (i, v)) in places])
            for row in range(8)
        ]
    )
    got = layer(ids, values)
    torch.testing.assert_close(got.fields, expected[:, :, :3])
    torch.testing.assert_close(got.linear.expand(8), expected[:, :, 3:].sum(dim=(1, 2)))

    history = got.histories[1]
    assert torch.equal(history.mask, ids[:, 1:7] != MISSING)
    assert torch.equal(history.items, tables["item"][ids[:, 1:7], :3] * history.mask[:, :, None])
    assert torch.equal(history.ages, values[:, :6])
    assert got.histories[4].ages is None


def test_the_gradient_reaches_only_the_rows_that_were_read():
    layer = FieldEmbedding([FIELDS[0], FIELDS[2]], 2, linear=False, init_std=1.0)
    layer(torch.tensor([[3, 2], [3, 4]]), torch.empty(2, 0)).fields.sum().backward()
    assert layer.table.grad.is_sparse
    totals = layer.table.grad.to_dense()[:, 0]
    assert {row: total for row, total in enumerate(totals.tolist()) if total} == {3: 2, 12 + 2: 1, 12 + 4: 1}
