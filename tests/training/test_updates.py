import copy
import sys

import numpy as np
import pytest
import small
import torch

from clickwise.errors import UserError
from clickwise.training.batches import Batches
from clickwise.training.config import TrainConfig
from clickwise.training.hardware import check_table_fits
from clickwise.training.scoring import CPU
from clickwise.training.step import Stepper
from clickwise.training.table_updates import (
    EXACT_LIMIT,
    ExactUpdates,
    RowGradient,
    TouchedUpdates,
    choose_updates,
)


def test_a_step_is_adam_on_the_loss_plus_half_l2_times_the_squared_table():
    ours = small.network(dropout=0, batch_norm=False)
    reference = copy.deepcopy(ours)
    stepper = Stepper(ours, TrainConfig(embedding_l2=0.05, unknown_rate=0, precision="fp32"))
    adam = torch.optim.Adam(reference.parameters(), lr=0.01)
    batches = Batches(small.rows(200), 50, 0, CPU)
    for step in range(6):
        batch, table = batches[step], reference.embedding.table
        adam.zero_grad()
        logits = reference(batch.ids, batch.values)
        torch.nn.functional.binary_cross_entropy_with_logits(logits, batch.labels).backward()
        table.grad = table.grad.to_dense() + 0.05 * table.detach()
        adam.step()
        stepper.step(batch, 0.01)
    torch.testing.assert_close(ours.state_dict(), reference.state_dict(), atol=1e-5, rtol=1e-4)


def test_repeated_rows_are_summed():
    rows, values = torch.randint(20, (100,)), torch.randn(100, 3)
    summed = RowGradient(rows, values).summed()
    assert summed.rows.tolist() == rows.unique().tolist()
    torch.testing.assert_close(summed.values, torch.zeros(20, 3).index_add(0, rows, values)[summed.rows])


def test_touched_updates_leave_other_rows_alone_until_they_are_read():
    table = torch.ones(5, 2)
    updates = TouchedUpdates(table, l2=0.1)
    for _ in range(50):
        updates.catch_up(lambda: torch.tensor([1]))
        updates.step(RowGradient(torch.tensor([1]), torch.ones(1, 2)), lr=0.001)
    assert (table[[0, 2, 3, 4]] == 1).all()
    updates.catch_up()
    assert (table < 1).all()


@pytest.mark.parametrize("l2", [0, 1e-3, 1e-2])
def test_touched_updates_follow_exact_ones(l2):
    """Rows are touched now and then, with noisy gradients towards a target."""
    generator = torch.Generator().manual_seed(0)
    target, tables = torch.randn(200, 4, generator=generator), [torch.zeros(200, 4), torch.zeros(200, 4)]
    updates = [ExactUpdates(tables[0], l2), TouchedUpdates(tables[1], l2)]
    for step in range(400):
        rows = torch.randperm(200, generator=generator)[: 5 if step < 370 else 0]
        noise = torch.randn(len(rows), 4, generator=generator)
        for table, update in zip(tables, updates, strict=True):
            update.catch_up(lambda rows=rows: rows)
            update.step(RowGradient(rows, 0.05 * (table[rows] - target[rows] + noise)), lr=0.003)
    updates[1].catch_up()
    assert (tables[0] - tables[1]).norm() < 0.15 * tables[0].norm()


def test_only_large_tables_get_touched_updates_by_default():
    assert choose_updates("auto", EXACT_LIMIT) is ExactUpdates
    assert choose_updates("auto", EXACT_LIMIT + 1) is TouchedUpdates


def test_weights_reach_the_loss():
    rows = small.rows(40)
    weighted = type(rows)(
        rows.ids, rows.values, rows.labels, np.r_[np.full(20, 5), np.zeros(20)].astype("f4")
    )
    stepper = Stepper(small.network(dropout=0, batch_norm=False), TrainConfig(precision="fp32"))
    losses = [stepper.backward(Batches(part, 40, 0, CPU)[0]) for part in (weighted, rows[:20])]
    torch.testing.assert_close(*losses)


def test_a_table_that_cannot_fit_is_refused_with_the_remedy():
    with pytest.raises(UserError, match=r"needs about [\d,.]+ GiB.*embedding_dim"):
        check_table_fits(10**10, 1000, 5, CPU)


@pytest.mark.parametrize("size", [20, 1000])
def test_exact_updates_add_repeated_rows_and_leave_no_gradient_behind(size):
    rows, values = torch.randint(20, (100,)), torch.randn(100, 3)
    updates = ExactUpdates(torch.zeros(size, 3), l2=0)
    updates.step(RowGradient(rows, values), lr=0.1)
    torch.testing.assert_close(updates.adam.means[0], 0.1 * torch.zeros(size, 3).index_add(0, rows, values))
    assert not updates.gradient.any()


@pytest.mark.parametrize(("size", "width"), [(1, 1), (3000, 11), (1024, 16), (7, 5000)])
def test_a_large_tables_fused_updates_are_the_same_adam(monkeypatch, size, width):
    torch.manual_seed(0)
    plain = ExactUpdates(torch.randn(size, width), l2=0.01)
    monkeypatch.setattr("clickwise.training.table_updates.FUSED_NUMBERS", 0)
    fused = ExactUpdates(plain.adam.parameters[0].clone(), l2=0.01)
    assert fused.gradient is None or sys.platform != "linux"
    for count in [0, *[200] * 40]:
        rows = (torch.rand(count) ** 3 * 1.1 * size).long().clamp(max=size - 1)
        gradient = RowGradient(rows, torch.randn(count, width))
        for updates in (plain, fused):
            updates.step(gradient, lr=0.01)
    found, expected = ([*updates.adam.parameters, *updates.state()] for updates in (fused, plain))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
