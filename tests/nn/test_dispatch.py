import pytest
import torch
from torch.nn import functional

from clickwise.nn.dispatch import GAIN, MixtureLayer, padded_size
from clickwise.nn.experts import EXPERTS
from clickwise.nn.routing import Route

FIELDS, DIM = 3, 4


def build(rows):
    torch.manual_seed(0)
    layer = MixtureLayer([expert(FIELDS, DIM) for expert in EXPERTS.values()], FIELDS * DIM)
    x, x0 = (torch.randn(rows, FIELDS * DIM, requires_grad=True) for _ in range(2))
    return layer, x, x0, torch.randn(len(EXPERTS), rows, requires_grad=True)


def watch_inputs(layer):
    seen = {}
    for j, expert in enumerate(layer.experts):
        expert.register_forward_pre_hook(lambda _, inputs, j=j: seen.__setitem__(j, inputs))
    return seen


@pytest.mark.parametrize("k", range(1, 6))
def test_sparse_dispatch_equals_a_dense_masked_reference(k):
    layer, x, x0, scores = build(50)
    route = Route.best(scores, k)
    everything = torch.stack([expert(x, x0) for expert in layer.experts])
    mixed = (everything * (route.gates * route.chosen)[:, :, None]).sum(dim=0)
    expected = functional.batch_norm(x + GAIN * mixed, None, None, layer.norm.weight, layer.norm.bias, True)
    actual = layer(x, x0, route)
    torch.testing.assert_close(actual, expected)
    with torch.no_grad():
        torch.testing.assert_close(layer(x, x0, route), expected)

    inputs, upstream = [x, x0, scores, *layer.parameters()], torch.randn_like(x)
    gradients = [torch.autograd.grad(y, inputs, upstream, retain_graph=True) for y in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_an_expert_sees_its_own_rows_and_no_others():
    layer, x, x0, scores = build(40)
    route = Route.best(scores - torch.tensor([0, 99, 0, 0, 0])[:, None], 2)
    seen = watch_inputs(layer)
    layer(x, x0, route)
    assert sorted(seen) == [0, 2, 3, 4]
    for j, (own_x, own_x0) in seen.items():
        assert torch.equal(own_x, x[route.chosen[j]])
        assert torch.equal(own_x0, (x0 if layer.experts[j].reads_x0 else x)[route.chosen[j]])


def test_under_autocast_zero_rows_fill_up_a_usual_size():
    layer, x, x0, scores = build(90)
    route = Route.best(scores, 2)
    exact = layer(x, x0, route)
    seen = watch_inputs(layer)
    with torch.autocast("cpu", torch.bfloat16):
        reduced = layer(x, x0, route)
    reduced.square().sum().backward()
    torch.testing.assert_close(reduced, exact, atol=0.1, rtol=0)
    for j, (own, _) in seen.items():
        count = int(route.chosen[j].sum())
        assert len(own) == padded_size(count)
        assert torch.equal(own[:count], x[route.chosen[j]])
        assert not own[count:].any()


def test_usual_sizes_are_few_and_waste_little():
    sizes = {rows: padded_size(rows) for rows in range(1, 4097)}
    assert len(set(sizes.values())) <= 30
    assert all(rows <= size <= max(rows + 15, rows * 1.25) for rows, size in sizes.items())
