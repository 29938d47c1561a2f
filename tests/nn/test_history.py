"""The layers that read histories, against their equations on the real items alone."""

import math

import pytest
import torch
from torch import randn, stack

from clickwise.nn.history import BiLSTM, SoftmaxPooling, TargetAttention, VisitEncoder, cut_into_visits

MASK = torch.tensor([[0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 1, 1], [1, 1, 1, 1]], dtype=torch.bool)


def test_target_attention(matches, scrambled):
    layer = scrambled(TargetAttention(3, 5))

    def equation(items, mask, target):
        real = [(row, items[row, i], target[row]) for row, i in mask.nonzero().tolist()]
        hidden = stack([layer.hidden(torch.cat([h, t, h - t, h * t])) for _, h, t in real])
        scored = list(zip(real, layer.score(layer.dice(hidden)), strict=True))
        return stack(
            [sum((a * h for (r, h, _), a in scored if r == row), torch.zeros(3)) for row in range(4)]
        )

    matches(layer, equation, randn(4, 4, 3), MASK, randn(4, 3))


@pytest.mark.parametrize("rows", [1, 2])
def test_target_attention_trains_on_a_batch_with_no_item_or_one(rows):
    layer = TargetAttention(3, 5)
    pooled = layer(randn(rows, 4, 3, requires_grad=True), MASK[:rows], randn(rows, 3))
    pooled.sum().backward()
    assert pooled[0].eq(0).all()
    assert all(t.isfinite().all() for t in [*layer.buffers(), *(p.grad for p in layer.parameters())])


def test_softmax_pooling(matches):
    layer = SoftmaxPooling(3, 2)

    def equation(items, mask, target):
        rows = [(x[real], layer.query.weight @ t) for x, real, t in zip(items, mask, target, strict=True)]
        return stack([(x @ query).softmax(0) @ x for x, query in rows])

    matches(layer, equation, randn(4, 4, 3), MASK, randn(4, 2))


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("width", [1, 4, 12])
def test_visits_are_those_that_a_loop_finds(timed, width):
    torch.manual_seed(width)
    mask = torch.arange(width) >= torch.randint(width + 1, (60, 1))
    times = (torch.randint(4, (60, width)) * 900.0).cumsum(dim=1)
    ages = (times[:, -1:] - times) * mask
    places, real = cut_into_visits(mask, ages if timed else None, visits=3, length=2, gap=1800)
    for row in range(60):
        visits = []
        for i in reversed(mask[row].nonzero()[:, 0].tolist()):
            if not visits or (ages[row, i] - ages[row, i + 1] > 1800 if timed else len(visits[-1]) == 2):
                visits.append([])
            visits[-1].append(i)
        got = [visit[kept].tolist() for visit, kept in zip(places[row], real[row], strict=True)]
        assert got == [visit[:2] for visit in (*visits, [], [], [])][:3]


def test_visit_encoder(matches, scrambled):
    layer = scrambled(VisitEncoder(visits=2, length=4, dim=3, heads=1))

    def visit(k, items, real):
        x = (items + layer.visit_bias[k] + layer.place_bias + layer.dim_bias)[real]
        query, key, value = (x @ w.T for w in layer.attention.project.weight.chunk(3))
        x = x + layer.output((query @ key.T / math.sqrt(3)).softmax(1) @ value)
        return (x + layer.feed_forward(x)).sum(dim=0) / max(len(x), 1)

    def equation(items, mask):
        return stack([stack([visit(k, items[row, k], mask[row, k]) for k in range(2)]) for row in range(2)])

    matches(layer, equation, randn(2, 2, 4, 3), MASK.flip(1).view(2, 2, 4))


def test_bilstm_is_pytorchs_lstm_on_the_real_steps(scrambled):
    layer, reference = scrambled(BiLSTM(3)), torch.nn.LSTM(3, 3, bidirectional=True).requires_grad_(False)
    for gates, (for_x, for_state, bias, other_bias) in zip(
        layer.directions, reference.all_weights, strict=True
    ):
        for_x.copy_(gates.weight[:, :3]), for_state.copy_(gates.weight[:, 3:])
        bias.copy_(gates.bias), other_bias.zero_()
    x, mask = randn(4, 4, 3), MASK.flip(1)
    states = layer(x, mask)
    assert states[~mask].eq(0).all()
    for row in range(1, 4):
        torch.testing.assert_close(states[row, mask[row]], reference(x[row, mask[row]])[0])
