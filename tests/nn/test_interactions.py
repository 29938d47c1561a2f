"""The interaction layers against their equations. Each equation is for one row."""

import math
from itertools import combinations

import pytest
import torch
from torch import randn, stack

from clickwise.errors import UserError
from clickwise.nn import cin, self_attention
from clickwise.nn.anova import anova_kernels
from clickwise.nn.cross import CrossLayer, CrossNetwork, CrossNetworkV2, PolynomialLayer
from clickwise.nn.fm import FMInteraction
from clickwise.nn.fusion import BilinearFusion
from clickwise.nn.pairs import BilinearInteraction, FieldAwareProducts, InnerProducts, PairAttention
from clickwise.nn.self_attention import SelfAttention


def each_row(equation):
    return lambda *inputs: stack([equation(*row) for row in zip(*inputs, strict=True)])


def pairs(fields):
    return list(combinations(range(fields), 2)) or [(0, 0)]


def test_fm(matches):
    matches(FMInteraction(), each_row(lambda e: sum(e[i] @ e[j] for i, j in pairs(4))), randn(5, 4, 3))


def test_anova_kernels():
    e = randn(2, 5, 3, dtype=torch.float64)
    for order, kernel in enumerate(anova_kernels(e, 5), start=1):
        expected = sum(math.prod(e[:, i] for i in chosen) for chosen in combinations(range(5), order))
        torch.testing.assert_close(kernel, expected)


def test_cross_network(matches, scrambled):
    layer = scrambled(CrossNetwork(6, 3))

    def equation(x0):
        x = x0
        for w, b in zip(layer.weight, layer.bias, strict=True):
            x = x0 * (x @ w) + b + x
        return x

    matches(layer, each_row(equation), randn(4, 6))


@pytest.mark.parametrize("rank", [None, 2])
def test_cross_network_v2(matches, scrambled, rank):
    network = scrambled(CrossNetworkV2(6, 2, rank))

    def equation(x0):
        x = x0
        for layer in network.layers:
            w = layer.linear.weight @ layer.reduce.weight if rank else layer.linear.weight
            x = x0 * (w @ x + layer.linear.bias) + x
        return x

    matches(network, each_row(equation), randn(4, 6))


def test_single_cross_and_polynomial_layers(matches, scrambled):
    inside, outside = scrambled(CrossLayer(5)), scrambled(CrossLayer(5, bias_outside=True))
    polynomial, inputs = scrambled(PolynomialLayer(5)), randn(2, 3, 5)
    matches(inside, each_row(lambda x, x0: x0 * (inside.linear.weight @ x + inside.linear.bias)), *inputs)
    matches(outside, each_row(lambda x, x0: x0 * (outside.linear.weight @ x) + outside.bias), *inputs)
    matches(polynomial, each_row(lambda x, x0: x * (polynomial.linear.weight @ x0)), *inputs)


@pytest.mark.parametrize("fields", [1, 2, 5])
def test_inner_products(matches, fields):
    equation = each_row(lambda left, right: stack([left[i] @ right[j] for i, j in pairs(fields)]))
    matches(InnerProducts(fields), equation, *randn(2, 3, fields, 4))


@pytest.mark.parametrize("fields", [1, 2, 4])
@pytest.mark.parametrize("sharing", ["all", "field", "pair"])
def test_bilinear_interaction(matches, scrambled, fields, sharing):
    layer = scrambled(BilinearInteraction(fields, 2, 3, sharing))

    def product(x, pair, i, j, group):
        w = layer.weight[{"all": 0, "field": i, "pair": pair}[sharing], group]
        return (w @ x[i, group]) * x[j, group]

    def equation(x):
        return stack([stack([product(x, n, *ij, s) for s in range(2)]) for n, ij in enumerate(pairs(fields))])

    matches(layer, equation, randn(fields, 2, 3, 5))


def test_pair_attention(matches, scrambled):
    layer = scrambled(PairAttention(4, 3, 5))

    def equation(e):
        products = stack([e[i] * e[j] for i, j in pairs(4)])
        hidden = [torch.relu(layer.hidden.weight @ p + layer.hidden.bias) for p in products]
        return stack([layer.score.weight[0] @ h for h in hidden]).softmax(0) @ products

    matches(layer, each_row(equation), randn(3, 4, 3))


@pytest.mark.parametrize("fields", [2, 4])
def test_field_aware_products(matches, fields):
    slots = [(i, j) for i in range(fields) for j in range(fields) if i != j]

    def equation(vectors):
        e = dict(zip(slots, vectors, strict=True))
        return stack([e[i, j] * e[j, i] for i, j in pairs(fields)])

    layer, vectors = FieldAwareProducts(fields, 3), randn(2, len(slots), 3)
    matches(layer, each_row(equation), vectors)
    layer.forward = layer.total
    matches(layer, each_row(lambda e: equation(e).sum()), vectors)


@pytest.mark.parametrize("maps", [[4], [4, 2], [2, 4, 3, 2]])
def test_cin(matches, monkeypatch, maps):
    monkeypatch.setattr(cin._Compress, "CPU_NUMBERS", 0)
    monkeypatch.setattr(cin._Compress, "FEWEST_COLUMNS", 4)
    layer = cin.CIN(3, maps)

    def equation(x0):
        x, total = x0, 0
        for weights, read_out in zip(layer.weights, layer.read_outs, strict=True):
            terms = [(i, j) for i in range(len(x)) for j in range(3)]
            x = stack([sum(w[i, j] * x[i] * x0[j] for i, j in terms) for w in weights])
            total = total + read_out @ x.sum(dim=1)
        return total

    matches(layer, each_row(equation), randn(3, 3, 2))


@pytest.mark.parametrize("fields", [1, 3, 25])
@pytest.mark.parametrize("inputs", [4, 20])
@pytest.mark.parametrize("bias_shape", [None, "by pair", "by row"])
def test_self_attention(matches, monkeypatch, fields, inputs, bias_shape):
    monkeypatch.setattr(self_attention, "_CACHED_SCORES", 20)
    layer = SelfAttention(inputs, 6, heads=2)
    assert layer.merged == (inputs == 4)
    biases = {None: [], "by pair": [randn(fields, 2, fields)], "by row": [randn(4, 1, 1, fields)]}[bias_shape]

    def equation(batch, bias=torch.zeros(())):  # noqa: B008
        def one(x, bias):
            q, k, v = (x @ w.T for w in layer.project.weight.chunk(3))
            heads = enumerate([slice(0, 3), slice(3, 6)])
            mixed = [(q[:, h] @ k[:, h].T / math.sqrt(3) + bias[:, n]).softmax(1) @ v[:, h] for n, h in heads]
            return torch.cat(mixed, dim=1)

        return each_row(one)(batch, bias.expand(4, fields, 2, fields))

    matches(layer, equation, randn(4, fields, inputs), *biases)


def test_bilinear_fusion_with_uneven_heads(matches):
    layer = BilinearFusion(7, 4, heads=3)
    assert [tuple(block.shape) for block in layer.blocks] == [(2, 1), (2, 1), (3, 2)]

    def equation(x, y):
        linear = layer.left.linear.weight[0] @ x + layer.right.linear.weight[0] @ y
        return linear + x @ torch.block_diag(*layer.blocks) @ y

    matches(layer, each_row(equation), randn(3, 7), randn(3, 4))


@pytest.mark.parametrize(
    "build",
    [
        lambda: BilinearInteraction(400, 2, 16, "pair"),
        lambda: PairAttention(400, 16, 16),
        lambda: FieldAwareProducts(400, 4),
        lambda: InnerProducts(1000),
        lambda: cin.CIN(2000, [64]),
        lambda: CrossNetworkV2(32_000, 3),
    ],
)
def test_too_many_fields_are_refused_before_allocating(build):
    with pytest.raises(UserError, match="the limit is"):
        build()
