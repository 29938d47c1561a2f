"""Every model keeps the contract, and each of the contract's checks can fail."""

import random

import pytest
import torch

from clickwise import testing
from clickwise.models import Architecture, model_names, register, registry
from clickwise.nn.mlp import Head

VARIANTS = [
    ("autoint", {"hidden": [], "heads": 4}),
    ("dcn_v2", {"structure": "stacked", "rank": 3}),
    ("fibinet", {"bilinear": "field"}),
    ("fibinet", {"bilinear": "pair"}),
    ("finalmlp", {"context1": ["item"], "context2": ["item"]}),
    ("hofm", {"order": 4, "shared": True}),
    ("pnn", {"product": "outer"}),
    ("xdeepfm", {"cin": [4]}),
    ("xdeepfm", {"cin": [4, 3, 5]}),
    ("deepfm", {"attention": {"kind": "mean_std_concat", "layer_norm": True, "feed_interaction": False}}),
    ("ffm", {"attention": {"kind": "bitwise", "residual": True}}),
]
QUICK_CHECKS = [c for c in testing.CHECKS if c not in (testing.check_training, testing.check_export)]


@pytest.mark.parametrize("name", model_names())
def test_learns_a_planted_interaction_and_reloads(name):
    testing.check_training(name, linear=name == "lr")


@pytest.mark.parametrize(("name", "settings"), [(name, None) for name in model_names()] + VARIANTS)
def test_network(name, settings):
    for check in QUICK_CHECKS:
        check(name, settings)


@pytest.mark.parametrize("name", ["afm", "dafm", "din", "dsin", "ffm", "fibinet", "xdeepfm"])
def test_traces_for_any_number_of_rows(name):
    """The models that take another path without gradients, or index by the data."""
    testing.check_export(name)


@pytest.mark.parametrize("name", model_names())
def test_odd_embedding_size(name):
    settings = {} if name == "lr" else {"embedding_dim": 3}
    testing.check_few_fields_and_rows(name, settings)


def test_the_zoo_is_complete_and_described():
    assert len(model_names()) == 26
    assert all(registry.architecture_of(name).describe().endswith(".") for name in model_names())


@pytest.mark.parametrize(
    ("check", "forward", "complaint"),
    [
        (testing.check_gradients, lambda head, x: x.deep.sum(dim=(1, 2)), "no usable gradient"),
        (testing.check_rows_are_independent, lambda head, x: head(x.deep[:, 0] - x.deep.mean()), "its batch"),
        (testing.check_few_fields_and_rows, lambda head, x: head(x.deep[:, 0]).squeeze(), "one finite logit"),
        (testing.check_seed, lambda head, x: head(x.deep[:, 0]) + random.random(), "randomness"),
        (testing.check_declarations, lambda head, x: head(x.deep[:, 0] * x.fields[:, 1]), "two_streams"),
        (testing.check_training, lambda head, x: head(x.deep.sum(dim=1)), "has AUC"),
    ],
)
def test_a_broken_model_fails_its_check(monkeypatch, check, forward, complaint):
    monkeypatch.setattr(registry, "_ARCHITECTURES", dict(registry._ARCHITECTURES))

    @register("broken")
    class Broken(Architecture):
        def __init__(self, config, fields):
            super().__init__(config, fields)
            self.head = Head(config.embedding_dim)

        def forward(self, x):
            return forward(self.head, x)

    with pytest.raises(AssertionError, match=complaint), torch.random.fork_rng():
        check("broken")
