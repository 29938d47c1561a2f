"""Each attention mechanism against its equation."""

import math
from typing import get_args

import pytest
import torch
from torch import randn, stack

from clickwise.models.attention import AttentionConfig, Kind
from clickwise.nn.field_attention import ConvolutionGate

KINDS = [kind for kind in get_args(Kind) if kind != "none"]
STATISTICS = {"mean": lambda v: sum(v) / len(v), "max": max}
STATISTICS["std"] = lambda v: (sum((x - sum(v) / len(v)) ** 2 for x in v) / len(v)).sqrt()
GATES = {"sigmoid": lambda a: 2 / (1 + (-a).exp()), "linear": lambda a: a, "relu": lambda a: a.clamp(min=0)}
SCALE = 2.0


def scoring(layer):
    """The layer in evaluation mode, with a running root mean square of `SCALE`."""
    for name, buffer in layer.named_buffers():
        if name.endswith("running_var"):
            buffer.fill_(SCALE**2)
    return layer.eval()


def bottleneck(layer, z, ratio):
    assert layer.reduce.weight.shape == (max(1, len(z) // ratio), len(z))
    return layer.restore.weight @ torch.relu(layer.reduce.weight @ (z / SCALE if layer.scale else z))


def updated(config, mechanism, e):
    """V for one row."""
    if config.kind == "self":
        q, k, v = ((e @ w.T).chunk(2, dim=1) for w in mechanism.attention.project.weight.chunk(3))
        scores = [
            q[h] @ k[h].T / SCALE**2 / math.sqrt(q[h].shape[1]) + mechanism.bias[:, h] for h in range(2)
        ]
        return torch.cat([scores[h].softmax(1) @ v[h] for h in range(2)], dim=1)[:, : e.shape[1]]
    if config.kind == "bitwise":
        return GATES[config.gate](bottleneck(mechanism.excite, e.flatten(), config.ratio)).view_as(e) * e
    z = [stack([STATISTICS[name](field) for field in e]) for name in config.kind.split("_")[:2]]
    parts = z if config.kind.endswith("sum") else [torch.cat(z)]
    a = sum(
        bottleneck(layer, part, config.ratio) for layer, part in zip(mechanism.excite, parts, strict=True)
    )
    return stack([weight * field for weight, field in zip(GATES[config.gate](a), e, strict=True)])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("fields", "options"),
    [
        (7, {}),
        (1, {"gate": "linear", "residual": True}),
        (2, {"ratio": 5, "layer_norm": True}),
        (3, {"gate": "relu", "ratio": 1, "residual": True, "layer_norm": True}),
    ],
)
def test_mechanism(matches, scrambled, kind, fields, options):
    config = AttentionConfig(kind=kind, **options)
    layer = scoring(scrambled(config.build(fields, 3)))

    def normalised(v):
        centred = v - STATISTICS["mean"](v)
        return centred / (STATISTICS["std"](v) ** 2 + 1e-5).sqrt() * layer.norm.weight + layer.norm.bias

    def equation(e):
        v = updated(config, layer.mechanism, e) + (e if config.residual else 0)
        return stack([normalised(field) for field in v]) if config.layer_norm else v

    matches(layer, lambda batch: stack([equation(e) for e in batch]), randn(3, fields, 3))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dim", [1, 4])
def test_constant_vectors_have_finite_gradients(kind, dim):
    layer = AttentionConfig(kind=kind, layer_norm=True).build(3, dim)
    fields = torch.tensor([0.0, 0.1, -7.0])[:, None].repeat(2, 1, dim).requires_grad_()
    gradients = torch.autograd.grad((layer(fields) * randn(2, 3, dim)).sum(), [fields, *layer.parameters()])
    assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_start_near_the_identity(kind):
    torch.manual_seed(0)
    fields = randn(20, 6, 5) * 0.01
    assert (AttentionConfig(kind=kind).build(6, 5)(fields) - fields).norm() < 0.1 * fields.norm()


@pytest.mark.parametrize(("fields", "size"), [(1, 1), (7, 1), (8, 3), (39, 3), (128, 5)])
def test_convolution_gate(matches, scrambled, fields, size):
    layer = scoring(scrambled(ConvolutionGate(fields)))
    kernel = layer.convolution.weight[0, 0]
    assert len(kernel) == size

    def field(e, i):
        near = [(w, j) for j, w in enumerate(kernel, start=i - size // 2) if 0 <= j < fields]
        return torch.sigmoid(sum(w * e[j].mean() / SCALE for w, j in near)) * e[i]

    matches(
        layer,
        lambda batch: stack([stack([field(e, i) for i in range(fields)]) for e in batch]),
        randn(1, fields, 2),
    )


@pytest.mark.parametrize("kind", ["max", "mean_std_sum"])
def test_a_bottleneck_of_one_unit_never_starts_dead(kind):
    for seed in range(20):
        torch.manual_seed(seed)
        layer = AttentionConfig(kind=kind).build(3, 16)
        layer(randn(64, 3, 16)).square().sum().backward()
        assert all(parameter.grad.any() for parameter in layer.parameters())


@pytest.mark.parametrize("kind", KINDS)
def test_tiny_embeddings_get_the_same_weights_as_large_ones(scrambled, kind):
    torch.manual_seed(0)
    mechanism, fields = scrambled(AttentionConfig(kind=kind).build(6, 4)).mechanism, randn(30, 6, 4)
    weights = mechanism.weights(fields)
    assert weights.std(dim=0).mean() > 0.002
    torch.testing.assert_close(mechanism.weights(fields * 1e-4), weights, rtol=1e-3, atol=1e-4)
