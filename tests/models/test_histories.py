"""Empty histories, one-item histories and extra padding."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import pad

from clickwise.fields import Field
from clickwise.models import model_names
from clickwise.models.histories import find_histories
from clickwise.testing import random_batch, small_network

ITEM = Field("item", size=20)
HISTORY = Field("item_history", "list", width=4, shares="item")


@pytest.mark.parametrize(("name", "timed"), [(name, False) for name in model_names()] + [("dsin", True)])
def test_extra_padding_changes_no_score_in_training_or_scoring(name, timed):
    short, long = ([replace(HISTORY, width=width, timed=timed), ITEM] for width in (4, 23))
    ids, values = random_batch(short, 10)
    assert set((ids[:, :4] != 0).sum(dim=1).tolist()) == {0, 1, 2, 3, 4}
    results = []
    for fields, batch in ((short, (ids, values)), (long, (pad(ids, (19, 0)), pad(values, (19 * timed, 0))))):
        network = small_network(name, None, fields)
        results.append(torch.stack([network(*batch), network.eval()(*batch)]))
    assert results[0].isfinite().all()
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["din", "dsin"])
@pytest.mark.parametrize("history", [[0, 0, 0, 0], [0, 0, 0, 5]])
def test_a_batch_of_only_empty_or_one_item_histories_trains(name, history):
    network = small_network(name, None, [HISTORY, ITEM])
    network(torch.tensor([[*history, 3], [*history, 4]]), torch.empty(2, 0)).square().sum().backward()
    assert all(p.grad.to_dense().isfinite().all() for p in network.parameters())
    assert network.embedding.table.grad.to_dense()[0].eq(0).all()


def test_dsin_reads_order_and_pauses():
    network = small_network("dsin", None, [replace(HISTORY, timed=True), ITEM]).eval()
    ids = torch.tensor([[5, 6, 7, 8, 3]] * 3 + [[8, 7, 6, 5, 3]])
    ages = torch.tensor([[30.0, 20, 10, 0], [1900, 1800, 1, 0], [1900, 1802, 1, 0], [30, 20, 10, 0]])
    one_visit, slower_visit, two_visits, backwards = network(ids, ages).tolist()
    assert slower_visit == pytest.approx(one_visit, abs=1e-6)
    assert two_visits != pytest.approx(one_visit, abs=1e-4)
    with torch.no_grad():
        network.architecture.interests[0].encoder.place_bias.normal_()
    one_visit, *_, backwards = network(ids, ages).tolist()
    assert backwards != pytest.approx(one_visit, abs=1e-4)


def test_lists_of_the_same_events_are_read_together():
    fields = [
        ITEM,
        Field("brand", size=5),
        HISTORY,
        replace(HISTORY, name="bought"),
        replace(HISTORY, name="brand_history", shares="brand"),
        Field("tags", "list", size=5, width=4),
    ]
    assert find_histories(fields, "din") == [([2, 4], [0, 1]), ([3], [0])]
