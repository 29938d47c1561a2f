import pytest
import torch


@pytest.fixture
def matches():
    """Asserts that a layer and its equation, written as loops, agree in results and in all gradients."""
    torch.manual_seed(0)

    def check(layer, equation, *inputs):
        inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
        leaves = [x for x in (*inputs, *layer.parameters()) if x.requires_grad]
        got, expected = layer(*inputs), equation(*inputs)
        torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)
        direction = torch.randn_like(expected)
        gradients = [
            torch.autograd.grad(y, leaves, direction, materialize_grads=True) for y in (got, expected)
        ]
        torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)
        with torch.no_grad():
            scored = layer(*(x.detach() for x in inputs))
        torch.testing.assert_close(scored, expected, rtol=1e-4, atol=1e-4)

    return check


@pytest.fixture
def scrambled():
    """Gives a layer random weights, so that none hides behind a starting value of 0 or 1."""

    def scramble(layer):
        for parameter in layer.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        return layer

    return scramble
