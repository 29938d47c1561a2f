import pytest
import torch
from torch import nn

from clickwise.fields import Field
from clickwise.models.cost import count_flops, count_parameters
from clickwise.testing import random_batch, small_network

FIELDS = [Field(name, size=10) for name in "abc"]


class Applies(nn.Module):
    def __init__(self, layer, how):
        super().__init__()
        self.layer, self.how = layer, how

    def forward(self, ids, values):
        return self.how(self.layer, values)


def test_an_mlp_by_hand():
    network = small_network("dnn", {"embedding_dim": 4, "hidden": [5], "batch_norm": False}, FIELDS)
    assert count_parameters(network) == 30 * 4 + (12 * 5 + 5) + 5 + 1
    with torch.inference_mode():
        assert count_flops(network, *random_batch(FIELDS, 7)) == 2 * 12 * 5 + 5 + 2 * 5 + 1
    assert network.training


@pytest.mark.parametrize(
    ("layer", "how", "flops"),
    [
        (nn.Linear(6, 3), lambda layer, x: layer(x[:2]), 2 * 6 * 3 / 4),
        (nn.Linear(6, 6), lambda layer, x: x @ (layer.weight @ layer.weight), 2 * 6 * 6),
        (nn.Conv1d(1, 2, 3), lambda layer, x: layer(x[:, None]), 2 * 3 * 2 * 4),
    ],
    ids=["only the rows that ran", "not the work on weights alone", "convolution"],
)
def test_what_is_counted(layer, how, flops):
    assert count_flops(Applies(layer, how), torch.zeros(8, 0), torch.ones(8, 6)) == flops


def test_din_costs_more_on_longer_histories():
    network = small_network("din", None, [FIELDS[0], Field("h", "list", width=3, shares="a")])
    histories = [[2, 0, 0, 0], [2, 0, 0, 3], [2, 0, 4, 3]]
    none, one, two = (count_flops(network, torch.tensor([ids]), torch.empty(1, 0)) for ids in histories)
    assert two - one == one - none > 0
