import numpy as np
import pytest
import torch
from torch.nn import functional

from clickwise.fields import Field
from clickwise.models import Network
from clickwise.models.adaensemble import routing_of
from clickwise.models.registry import parse_model_config
from clickwise.rows import Rows
from clickwise.training.bilevel import BilevelStepper, plan_steps
from clickwise.training.config import TrainConfig
from clickwise.training.events import Validated
from clickwise.training.loop import Trainer

CPU = torch.device("cpu")
FIELDS = [Field(f"f{i}", size=14) for i in range(3)]


def make_rows(count, seed=0):
    """Clicks are an interaction of two fields. `times` numbers the rows."""
    ids = np.random.default_rng(seed).integers(2, 14, (count, 3), dtype=np.int32)
    clicks = ((ids[:, 0] + ids[:, 1]) % 2).astype(np.float32)
    return Rows(ids, np.empty((count, 0), np.float32), clicks, times=np.arange(count))


def make_network(name="adaensemble", **settings):
    torch.manual_seed(0)
    return Network(parse_model_config({"name": name, "embedding_dim": 4, **settings}), FIELDS)


def changed_by(network, action):
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    action()
    return {name for name, tensor in network.state_dict().items() if not torch.equal(tensor, before[name])}


@pytest.mark.parametrize("method", ["first_order", "unrolled"])
def test_each_step_changes_only_its_own_parameters(method):
    network = make_network(init_std=0.1, layers=2)
    config = TrainConfig(batch_size=400, router_training=method)
    batches, stepper = plan_steps(network, make_rows(2000), config, CPU)
    routers = {name for name in network.state_dict() if "_router." in name}
    others = {name for name in network.state_dict() if "num_batches" not in name} - routers
    assert changed_by(network, lambda: stepper.step_routers(stepper.held_out[0], batches[0], 0.01)) == routers
    assert changed_by(network, lambda: stepper.step_weights(batches[0], 0.01)) == others
    assert all(parameter.requires_grad for parameter in network.parameters())


@pytest.mark.parametrize(("method", "expected"), [("first_order", [0, 3, 6]), ("joint", list(range(7)))])
def test_routers_learn_every_t_steps_or_jointly(method, expected):
    network = make_network(layers=2)
    config = TrainConfig(batch_size=64, router_training=method, router_every=3)
    batches, stepper = plan_steps(network, make_rows(1000), config, CPU)
    changes = [changed_by(network, lambda i=i: stepper.step(batches[i], 0.01)) for i in range(7)]
    assert [i for i, names in enumerate(changes) if "architecture.depth_router.keys" in names] == expected


@pytest.mark.parametrize("count", [20, 257, 3000])
def test_held_out_rows_and_training_rows_split_the_log_without_copying_it(count):
    rows = make_rows(count)
    batches, stepper = plan_steps(make_network(), rows, TrainConfig(batch_size=64, seed=count), CPU)
    trained = {*np.concatenate([batches.positions(step) for step in range(batches.per_epoch)]).tolist()}
    held = {*stepper.held_out.rows.times.tolist()}
    assert held
    assert trained == set(range(count)) - held
    assert batches.rows is rows


def test_nothing_is_held_out_without_routers_or_from_a_tiny_log():
    unrouted = make_network(gated=False, depth_controller=False)
    for network, count in [(make_network("dnn"), 1000), (unrouted, 1000), (make_network(), 10)]:
        _, stepper = plan_steps(network, make_rows(count), TrainConfig(), CPU)
        assert not isinstance(stepper, BilevelStepper)


def test_the_unrolled_gradient_is_that_of_the_loss_after_a_trial_step(monkeypatch):
    network = make_network(init_std=1.0, layers=2, experts=["polynomial", "cross"], dropout=0.3, jitter=0.3)
    batches, stepper = plan_steps(network, make_rows(2000), TrainConfig(batch_size=200), CPU)
    held_out, batch, xi = stepper.held_out[0], batches[0], 0.5
    stepper.unroll(held_out, batch, xi)
    actual = torch.cat([router.grad.flatten() for router in stepper.routers])

    def loss(batch, weights):
        with torch.random.fork_rng([]):
            logits = torch.func.functional_call(network, weights, (batch.ids, batch.values))
        clicks = functional.binary_cross_entropy_with_logits(logits, batch.labels)
        return clicks + network.architecture.penalty()

    def router_gradient(weights):
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss(held_out, weights), stepper.routers)])

    layers = {name: p for name, p in network.named_parameters() if p in set(stepper.layers)}
    descent = torch.autograd.grad(loss(batch, {}), list(layers.values()), create_graph=True)
    expected = router_gradient({n: p - xi * g for (n, p), g in zip(layers.items(), descent, strict=True)})
    assert (actual - expected).norm() < 0.01 * expected.norm()
    assert (router_gradient({}) - expected).norm() > 0.1 * expected.norm()


def test_loads_approach_their_targets_while_the_network_learns():
    experts, depths = {"dense": 0.6, "polynomial": 0.1, "cross": 0.3}, (0.75, 0.25)
    loads = {
        "expert_targets": experts,
        "depth_targets": depths,
        "expert_load_weight": 1,
        "depth_load_weight": 1,
    }
    network = make_network(layers=2, experts=list(experts), top_k=1, dropout=0, **loads)
    config = TrainConfig(batch_size=400, lr=0.02, epochs=1, router_every=2, router_share=0.05)
    valid = make_rows(2000, seed=1)
    progress = Trainer(network, make_rows(60_000), valid, config).run()
    routing = routing_of(network.eval(), torch.tensor(valid.ids), torch.tensor(valid.values))
    used = (routing.weights > 0).sum(dim=(0, 1))
    assert (used / used.sum()).tolist() == pytest.approx(list(experts.values()), abs=0.07)
    assert (routing.depth.bincount() / len(valid)).tolist() == pytest.approx(depths, abs=0.07)
    assert progress.history[-1]["valid_auc"] > 0.99


@pytest.mark.parametrize("method", ["first_order", "unrolled"])
def test_a_resumed_run_ends_like_an_unbroken_one(method, tmp_path):
    settings = {
        "batch_size": 100,
        "epochs": 3,
        "average_epochs": 1,
        "checkpoint_seconds": 0,
        "router_every": 3,
    }
    config = TrainConfig(**settings, router_training=method, patience=9)

    def train(**options):
        network = make_network(layers=2)
        trainer = Trainer(network, make_rows(500), make_rows(100, seed=1), config, **options)
        trainer.run()
        return [network.state_dict(), trainer.stepper.state()]

    def stop(event):
        if isinstance(event, Validated) and event.epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=tmp_path / "checkpoint", callback=stop)
    assert (tmp_path / "checkpoint").exists()
    torch.testing.assert_close(train(checkpoint=tmp_path / "checkpoint"), train(), atol=0, rtol=0)
