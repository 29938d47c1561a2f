import numpy as np
import pytest
import small
import torch

from clickwise.fields import FIRST_ID, Field
from clickwise.training import batches as module
from clickwise.training.batches import Batches
from clickwise.training.jitter import BinJitter
from clickwise.training.ranks import Ranks
from clickwise.training.scoring import CPU


@pytest.mark.parametrize("window", [1 << 20, 512])
@pytest.mark.parametrize(("count", "size"), [(5, 4), (3, 8), (1000, 100), (4099, 96)])
def test_an_epoch_covers_every_row_in_equal_batches(monkeypatch, window, count, size):
    monkeypatch.setattr(module, "WINDOW_ROWS", window)
    batches = Batches(small.rows(count), size, 0, CPU)
    epoch = [batches.positions(step) for step in range(batches.per_epoch)]
    assert {len(batch) for batch in epoch} == {min(size, count)}
    assert set(np.concatenate(epoch)) == set(range(count))


def test_a_sorted_log_is_mixed_although_it_is_read_a_window_at_a_time(monkeypatch):
    monkeypatch.setattr(module, "WINDOW_ROWS", 20_000)
    batches = Batches(small.rows(200_000), 1000, 0, CPU)
    late = [(batches.positions(step) >= 100_000).mean() for step in range(batches.per_epoch)]
    assert 0.35 < min(late) <= max(late) < 0.65


def test_a_batch_depends_on_the_seed_and_step_alone():
    rows = small.rows(500)
    walked = Batches(rows, 64, 1, CPU)
    last = [walked.positions(step) for step in range(20)][-1]
    assert np.array_equal(last, Batches(rows, 64, 1, CPU).positions(19))
    assert not np.array_equal(last, Batches(rows, 64, 2, CPU).positions(19))
    assert not np.array_equal(last, walked.positions(19 + walked.per_epoch))


def test_uneven_shares_of_ranks_add_up_to_the_batch():
    parts = [Batches(small.rows(50), 7, 0, CPU, Ranks(rank, 2))[3] for rank in range(2)]
    assert [len(part.ids) for part in parts] == [4, 3]
    assert sum(part.weights.sum() for part in parts) == pytest.approx(1)


def test_jitter_moves_only_the_bins_of_numbers_and_only_to_a_neighbour():
    fields = [
        Field("price", size=12, ordered=True),
        Field("ad", size=12),
        Field("flag", size=4, ordered=True),
    ]
    before = torch.randint(12, (5000, 3), dtype=torch.int32, generator=torch.Generator().manual_seed(0))
    after = before.clone()
    BinJitter(fields, 0.4, CPU).apply_to(after)
    moves, inner = after - before, (before[:, 0] > FIRST_ID) & (before[:, 0] < 11)
    assert not moves[:, 1:].any()
    assert not moves[before[:, 0] < FIRST_ID].any()
    assert set(after[before[:, 0] >= FIRST_ID, 0].tolist()) == set(range(FIRST_ID, 12))
    assert (moves[inner, 0] + 1).bincount().div(inner.sum()).tolist() == pytest.approx(
        [0.2, 0.6, 0.2], abs=0.04
    )
