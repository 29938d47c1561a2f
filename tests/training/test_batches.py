import numpy as np
import pytest
import small

from clickwise.training import batches as module
from clickwise.training.batches import Batches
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
