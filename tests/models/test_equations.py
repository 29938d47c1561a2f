"""What the models add to their layers: how the parts are wired, for one row."""

import math
from dataclasses import replace
from itertools import combinations

import pytest
import torch

from clickwise.errors import UserError
from clickwise.fields import Field
from clickwise.models.autoint import AutoInt, AutoIntConfig, InteractingLayer
from clickwise.models.base import DeepConfig
from clickwise.models.nfm import NFM
from clickwise.testing import random_batch, small_network

FIELDS = [Field(name, size=6) for name in "abcd"]
PAIRS = list(combinations(range(4), 2))


def deep(model, *parts):
    return model.head(model.mlp(torch.cat([part.flatten() for part in parts])[None]))[0]


def field_aware(e, i, j):
    return e[i].view(3, -1)[j - (j > i)]


def ffm(model, e):
    return sum(field_aware(e, i, j) @ field_aware(e, j, i) for i, j in PAIRS)


def hofm(model, e):
    tables = zip((2, 3), e.chunk(2, dim=1), strict=True)
    return sum(math.prod(chosen).sum() for order, table in tables for chosen in combinations(table, order))


def nfm(model, e):
    return deep(model, sum(e[i] * e[j] for i, j in PAIRS))


def ecanfm(model, e):
    return nfm(model.nfm, 2 * model.gate(e[None])[0])


def deepfm(model, e):
    return sum(e[i] @ e[j] for i, j in PAIRS) + deep(model, e)


def pnn(model, e):
    inner = torch.stack([e[i] @ e[j] for i, j in PAIRS])
    return deep(model, e, inner if model.inner else sum(torch.outer(a, b) for a in e for b in e))


def deep_crossing(model, e):
    x = e.flatten()
    for unit in model.units:
        x = torch.relu(x + unit.outer(unit.inner(x[None])[0]))
    return model.head.linear.weight[0] @ x


def xdeepint(model, e):
    x = x0 = torch.stack([piece for field in e for piece in field.chunk(4)])
    for layer in model.layers:
        x = x * (1 + layer.linear.weight @ x0)
    return (model.head.linear.weight[0] @ x).sum()


def autoint(model, e):
    for layer in model.layers:
        e = torch.relu(layer.attention(e[None])[0] + layer.residual(e))
    return model.head.linear.weight[0] @ e.flatten()


def fibinet(model, e):
    sets = list(zip(model.bilinear.weight[0], [e, model.gate(e[None])[0]], strict=True))
    return deep(model, *((w @ v[i]) * v[j] for i, j in PAIRS for w, v in sets))


def fibinet_pp(model, e):
    e = model.norm(e.flatten()[None]).view_as(e)
    products = torch.stack([e[j] @ model.bilinear.weight @ e[i] for i, j in PAIRS])
    z = torch.stack([f(field.chunk(2)[g]) for g in range(2) for f in (torch.mean, torch.max) for field in e])
    return deep(model, model.compress(products), model.layer_norm(e + model.excite(z).view_as(e) * e))


def fat_deepffm(model, e):
    vectors = e.view(12, -1)
    z = torch.stack([torch.relu(u @ v) for u, v in zip(model.squeeze, vectors, strict=True)])
    v = (torch.relu(model.excite(z) + model.bias)[:, None] * vectors).view_as(e)
    return deep(model, *(field_aware(v, i, j) * field_aware(v, j, i) for i, j in PAIRS))


def mmbattn(model, e):
    gates = model.mean.excite[0](e.mean(dim=1)).sigmoid() + model.max.excite[0](e.amax(dim=1)).sigmoid()
    m = (e * gates[:, None]).flatten()
    return deep(model.dnn, m + m * model.bitwise.excite(m).sigmoid())


def finalmlp(model, e):
    streams = [(model.first, e[2][None]), (model.second, model.second[0].learned)]
    outputs = [
        mlp(e.flatten() * 2 * gate.output(gate.mlp(context)).sigmoid()) for (gate, mlp), context in streams
    ]
    return model.fusion(*outputs)[0]


@pytest.mark.parametrize(
    ("equation", "linear", "settings"),
    [
        *((equation, True, {}) for equation in (ffm, hofm, nfm, ecanfm, deepfm, fibinet, fat_deepffm)),
        *((equation, False, {}) for equation in (pnn, deep_crossing, xdeepint, fibinet_pp, mmbattn)),
        (autoint, False, {"hidden": []}),
        (pnn, False, {"product": "outer"}),
        (finalmlp, False, {"context1": ["c"]}),
    ],
)
def test_logit(equation, linear, settings):
    network, batch = small_network(equation.__name__, settings, FIELDS).eval(), random_batch(FIELDS, 3)
    rows = network.embedding.table[batch[0] + torch.arange(4) * 6]
    expected = [
        equation(network.architecture, e[:, :-1].clone() if linear else e) + linear * e[:, -1].sum()
        for e in rows
    ]
    torch.testing.assert_close(network(*batch), torch.stack(expected), rtol=1e-4, atol=1e-5)


def test_wide_deep_gives_crosses_to_the_wide_part_only():
    fields = [*FIELDS[:2], replace(FIELDS[2], crossed=True)]
    network = small_network("wide_deep", None, fields).eval()
    scores = network(torch.tensor([[2, 3, 4], [2, 3, 5]]), torch.empty(2, 0))
    weights = network.embedding.table[12:, -1]
    torch.testing.assert_close(scores[0] - scores[1], weights[4] - weights[5])


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("finalmlp", {"context1": ["z"]}, "names 'z', which is not a field"),
        ("xdeepint", {"pieces": 3}, "must divide"),
        ("autoint", {"heads": 5}, "multiple of heads"),
        ("din", {}, "needs a behaviour history"),
        ("dsin", {}, "needs a behaviour history"),
    ],
)
def test_impossible_settings_are_explained(name, settings, message):
    with pytest.raises(UserError, match=message):
        small_network(name, settings, FIELDS)


def test_hofm_starts_every_order_with_products_of_one_size():
    fields = [Field("a", size=2000)]
    table = small_network("hofm", {"order": 4, "init_std": 1e-4}, fields).embedding.table
    for order, vectors in enumerate(table[:, :-1].split(8, dim=1), start=2):
        assert vectors.std().item() ** order == pytest.approx(1e-8, rel=0.1)


def test_nfm_starts_its_first_layer_by_the_width_of_its_input():
    model = NFM(DeepConfig(name="nfm", embedding_dim=8), FIELDS)
    assert model.mlp[0].linear.weight.std().item() == pytest.approx((2 / 8) ** 0.5, rel=0.1)
    assert NFM(DeepConfig(name="nfm", embedding_dim=8, hidden=()), FIELDS).mlp.outputs == 8


def test_autoint_starts_queries_keys_and_values_as_square_xavier_layers():
    for matrix in InteractingLayer(128, 128, 4).attention.project.weight.chunk(3):
        assert matrix.std().item() == pytest.approx(128**-0.5, rel=0.05)


def test_autoint_starts_its_first_layer_by_the_width_of_its_input():
    model = AutoInt(AutoIntConfig(name="autoint", embedding_dim=10, width=128), FIELDS)
    for weight in model.layers[0].parameters():
        assert weight.std().item() == pytest.approx((2 / 10) ** 0.5, rel=0.1)


@pytest.mark.parametrize("width", [8, 14])
def test_autoint_trains_on_tiles_as_it_scores_plain_rows(monkeypatch, width):
    monkeypatch.setattr("clickwise.models.autoint._CACHED_NUMBERS", 1)
    network = small_network("autoint", {"hidden": [], "width": width, "init_std": 0.5}, FIELDS)
    batch, results = random_batch(FIELDS, 1100), []
    for training in (True, False):
        network.train(training).zero_grad()
        logits = network(*batch)
        logits.square().mean().backward()
        results.append([logits, *(weight.grad.to_dense() for weight in network.parameters())])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["afm", "fibinet"])
def test_pair_models_score_many_rows_as_they_score_few(monkeypatch, name):
    monkeypatch.setattr("clickwise.nn.pairs._CACHED_PAIRS", 4)
    network, (ids, values) = small_network(name, None, FIELDS).eval(), random_batch(FIELDS, 200)
    with torch.inference_mode():
        few = torch.cat(list(map(network, ids.split(50), values.split(50))))
        torch.testing.assert_close(network(ids, values), few)
