import pytest
import torch
from torch.nn import functional

from clickwise.nn.experts import EXPERTS
from clickwise.nn.norm import Standardise

DIM = 3


def build(name, fields):
    torch.manual_seed(0)
    expert = EXPERTS[name](fields, DIM)
    for parameter in expert.parameters():
        parameter.detach().normal_(std=0.5)
    return expert, torch.randn(6, fields * DIM), torch.randn(6, fields * DIM)


def test_dense_polynomial_and_cross_follow_their_equations():
    expert, x, x0 = build("dense", 4)
    torch.testing.assert_close(expert(x, x0), (x @ expert.dense.weight.T + expert.dense.bias).clamp(min=0))
    expert, x, x0 = build("polynomial", 4)
    torch.testing.assert_close(expert(x, x0), x * (x0 @ expert.layer.linear.weight.T))
    expert, x, x0 = build("cross", 4)
    torch.testing.assert_close(expert(x, x0), x0 * (x @ expert.layer.linear.weight.T) + expert.layer.bias)


@pytest.mark.parametrize("fields", [1, 2, 3, 6])
def test_convolution_is_conv1d_then_max_pooling(fields):
    expert, x, x0 = build("convolution", fields)
    channels_first = functional.pad(x.view(6, fields, DIM).transpose(1, 2), (0, fields % 2))
    kernel = expert.kernel.weight.view(-1, 3, DIM).transpose(1, 2)
    convolved = functional.conv1d(channels_first, kernel, expert.kernel.bias, padding=1).relu()
    pooled = functional.max_pool1d(convolved, 2).transpose(1, 2).flatten(1)
    torch.testing.assert_close(expert(x, x0), expert.dense(pooled))


@pytest.mark.parametrize("name", EXPERTS)
def test_an_expert_says_whether_it_reads_x0(name):
    expert, x, x0 = build(name, 3)
    assert expert(x, x0).shape == x.shape
    assert torch.equal(expert(x, x0), expert(x, x0 + 1)) != expert.reads_x0


def test_standardising_scores_with_the_statistics_of_training():
    torch.manual_seed(0)
    layer, x = Standardise(1e-4), torch.randn(500, 4) * torch.tensor([0.01, 0.05, 0.05, 0.1]) + 0.3
    for _ in range(150):
        trained = layer(x)
    torch.testing.assert_close(trained, (x - x.mean()) / x.std(), atol=0.01, rtol=0)
    torch.testing.assert_close(layer.eval()(x), trained, atol=0.01, rtol=0)
