import copy

import pytest
import torch
from torch.nn import functional

from clickwise.errors import UserError
from clickwise.fields import Field
from clickwise.models import Network
from clickwise.models.adaensemble import routing_of
from clickwise.models.cost import count_flops
from clickwise.models.registry import parse_model_config
from clickwise.rows import Rows
from clickwise.training.statistics import measure_statistics

ABLATIONS = [
    {},
    {"top_k": 1},
    {"top_k": 5},
    {"gated": False},
    {"experts": "attention"},
    {"experts": ["cross", "dense"], "top_k": 1, "layers": 2},
    {"depth_controller": False},
    {"layers": 1},
]


def configure(**settings):
    return parse_model_config({"name": "adaensemble", **settings})


def build(fields=3, rows=300, **settings):
    """A network without noise, and a batch for it."""
    torch.manual_seed(0)
    config = configure(**{"embedding_dim": 4, "init_std": 1.0, "dropout": 0, "jitter": 0, **settings})
    network = Network(config, [Field(f"f{i}", size=40) for i in range(fields)])
    ids, values = torch.randint(40, (rows, fields), dtype=torch.int32), torch.empty(rows, 0)
    measure_statistics(network, Rows(ids.numpy(), values.numpy()), torch.device("cpu"))
    return network.train(), ids, values


def click_loss(network, ids, values):
    return functional.binary_cross_entropy_with_logits(network(ids, values), (ids[:, 0] % 2).float())


@pytest.mark.parametrize("settings", ABLATIONS, ids=str)
def test_early_exit_equals_running_everything_in_outputs_and_gradients(settings, monkeypatch):
    network, ids, values = build(**settings)
    network.eval()
    results = []
    for exporting in (False, True):
        monkeypatch.setattr(torch.compiler, "is_exporting", lambda exporting=exporting: exporting)
        gradients = torch.autograd.grad(click_loss(network, ids, values), list(network.parameters()))
        results.append([network(ids, values), *(gradient.to_dense() for gradient in gradients)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_routing_tells_what_ran():
    network, ids, values = build(top_k=2)
    ran = torch.zeros(4, 5, dtype=torch.int64)
    for depth, layer in enumerate(network.architecture.layers):
        for j, expert in enumerate(layer.experts):
            expert.register_forward_pre_hook(lambda _, x, at=(depth, j): ran.__setitem__(at, len(x[0])))
    network.eval()(ids, values)
    routing = routing_of(network, ids, values)
    reached = torch.arange(4) <= routing.depth[:, None]
    assert routing.depth.unique().tolist() == [0, 1, 2, 3]
    assert torch.equal((routing.weights > 0).sum(dim=0), ran)
    assert torch.equal((routing.weights > 0).sum(dim=2), 2 * reached)
    torch.testing.assert_close(routing.weights.sum(dim=2), reached.float())
    assert routing.depth_targets == pytest.approx((0.03, 0.85, 0.08, 0.04))


@pytest.mark.parametrize("k", [1, 3])
def test_both_routers_get_gradient_from_the_click_loss_alone(k):
    network, ids, values = build(top_k=k)
    click_loss(network, ids, values).backward()
    architecture = network.architecture
    for router in (architecture.expert_router, architecture.depth_router):
        assert all(parameter.grad.abs().max() > 1e-5 for parameter in router.parameters())


@pytest.mark.parametrize("fields", [1, 2, 39])
def test_scoring_is_deterministic_and_independent_of_the_batch(fields):
    network, ids, values = build(fields, rows=64, dropout=0.5, jitter=0.5)
    network.architecture.begin_step(0, 0)
    together = network.eval()(ids, values)
    network.architecture.begin_step(9, 1)
    assert torch.equal(network(ids, values), together)
    alone = torch.cat([network(ids[i : i + 1], values[i : i + 1]) for i in range(16)])
    torch.testing.assert_close(alone, together[:16])
    assert network(ids[:0], values[:0]).shape == (0,)


def test_reduced_precision_does_not_change_a_route():
    network, ids, values = build()
    exact = routing_of(network.eval(), ids, values)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(routing_of(network, ids, values).weights, exact.weights)
        reduced = network(ids, values)
    torch.testing.assert_close(reduced, network(ids, values), atol=0.2, rtol=0)


def test_k_is_annealed_from_all_experts():
    network, ids, values = build(top_k=1, anneal_epochs=2)

    def k_at(epochs_done, share_done):
        network.architecture.begin_step(epochs_done, share_done)
        return (routing_of(network, ids, values).weights[:, 0] > 0).sum(dim=1).unique().item()

    assert [k_at(epochs / 2, 0) for epochs in range(6)] == [5, 4, 3, 2, 1, 1]
    assert k_at(0.1, 0.25) == 1


def test_flops_follow_what_runs():
    def flops(**settings):
        return count_flops(*build(10, **settings))

    assert flops(top_k=1) < flops(top_k=3) < flops(top_k=5) < flops(top_k=5, depth_controller=False)


def test_a_network_can_be_copied_after_a_training_step():
    network, ids, values = build()
    (click_loss(network, ids, values) + network.architecture.penalty()).backward()
    assert torch.equal(copy.deepcopy(network).eval()(ids, values), network.eval()(ids, values))


def test_settings_without_effect_leave_the_identity():
    assert configure(gated=False, top_k=1).identity() == configure(gated=False, top_k=2).identity()
    assert configure(experts="cross", top_k=1).identity() == configure(experts=["cross"]).identity()
    assert configure(top_k=1).identity() != configure(top_k=2).identity()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"top_k": 6}, "top_k"),
        ({"experts": "polynominal"}, "'polynomial'"),
        ({"experts": []}, "experts"),
        ({"expert_targets": {"dense": 1}}, "Add: convolution"),
        ({"depth_targets": [0.5, 0.5]}, "each of the 4 layers"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        configure(**settings)
