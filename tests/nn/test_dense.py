"""The MLP, dropout and normalisation against their equations."""

import pytest
import torch
from torch import randn

from clickwise.nn.dropout import Dropout, keep_mask
from clickwise.nn.mlp import MLP, DenseLayer, Head
from clickwise.nn.norm import BatchNorm, Dice, Scale


def standardised(x, eps):
    columns = [(c - c.mean()) / (((c - c.mean()) ** 2).mean() + eps).sqrt() for c in x.T]
    return torch.stack(columns, dim=1)


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("dropout", [0.0, 0.4])
def test_dense_layer(matches, scrambled, batch_norm, dropout):
    layer = scrambled(DenseLayer(5, 7, dropout=dropout, batch_norm=batch_norm))
    layer.register_forward_pre_hook(lambda *_: torch.manual_seed(1) and None)

    def equation(x):
        y = torch.stack([layer.linear.weight @ row for row in x])
        y = (
            standardised(y, 1e-5) * layer.norm.weight + layer.norm.bias
            if batch_norm
            else y + layer.linear.bias
        )
        torch.manual_seed(1)
        return torch.relu(y) * keep_mask(y, dropout) / (1 - dropout)

    matches(layer, equation, randn(9, 5))


def test_folding_batch_norm_keeps_the_scores(scrambled):
    mlp, x = scrambled(MLP(5, [7, 3], dropout=0.3, batch_norm=True)), randn(20, 5)
    mlp(x * 3 + 1)
    before = mlp.eval()(x)
    for layer in mlp:
        layer.fold_norm()
    assert all(layer.norm is None for layer in mlp)
    torch.testing.assert_close(mlp(x), before)


def test_head_scores_in_full_precision_under_bf16():
    head, x = Head(5).eval(), randn(4, 5)
    with torch.autocast("cpu", torch.bfloat16):
        scores = head(x)
    torch.testing.assert_close(scores, x @ head.linear.weight[0])


def test_dropout_drops_its_share_independently():
    torch.manual_seed(0)
    layer, ones = Dropout(0.25), torch.ones(2000, 40)
    first, second = layer(ones), layer(ones)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.75])
    assert (first.mean(dim=0) - 1).abs().max() < 0.06
    between_units = torch.corrcoef(torch.cat([first, second], dim=1).T) - torch.eye(80)
    assert between_units.abs().max() < 0.12
    assert layer.eval()(ones) is ones


def test_dice(matches, scrambled):
    layer = scrambled(Dice(4))

    def equation(x):
        p = torch.sigmoid(standardised(x, 1e-8))
        return p * x + (1 - p) * layer.alpha * x

    matches(layer, equation, randn(6, 4))


@pytest.mark.parametrize("rows", [0, 1])
def test_batch_norm_trains_on_fewer_than_two_rows(rows):
    layer, x = BatchNorm(3), randn(rows, 3)
    torch.testing.assert_close(layer(x), x)
    assert layer.running_mean.eq(0).all()


def test_scale_is_the_batchs_in_training_and_the_running_one_in_scoring():
    layer, x = Scale(), torch.tensor([[1.0, -7.0]])
    assert layer(x).item() == pytest.approx(5)
    assert layer.eval()(x * 9).item() == pytest.approx((0.9 * 1 + 0.1 * 25) ** 0.5)
