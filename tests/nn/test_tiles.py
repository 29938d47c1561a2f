"""Operations on tiles against PyTorch's own, and the threads that run them."""

import sys
import threading

import pytest
import torch

from clickwise.nn.loops import in_parallel, shares
from clickwise.nn.tile_softmax import TileSoftmax
from clickwise.nn.tiles import row_products


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("seed", range(12))
def test_row_products_and_their_gradients_are_exact_before_one_rounding(dtype, seed):
    torch.manual_seed(seed)
    tiles, height, width, depth, rows = (torch.randint(1, most, ()).item() for most in (6, 9, 9, 12, 70))

    def whole_numbers(*shape):
        """Stored in any order of axes. Their sums are exact in fp32, and need rounding in bf16."""
        order = torch.randperm(4) if seed % 2 else torch.tensor([0, 2, 1, 3])
        stored = torch.randint(-60, 60, [shape[axis] for axis in order]).to(dtype)
        return stored.permute(*order.argsort()).requires_grad_()

    left, right = whole_numbers(tiles, height, depth, rows), whole_numbers(tiles, width, depth, rows)
    direction = whole_numbers(tiles, height, width, rows)
    expected = torch.einsum("tikr,tjkr->tijr", left.float(), right.float()).to(dtype)
    results = [
        [y, *torch.autograd.grad(y, [left, right], direction)] for y in (row_products(left, right), expected)
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-6), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("spread", [0.1, 3, 300, 1e30])
@pytest.mark.parametrize("keys", [1, 7])
def test_softmax_and_its_gradient(dtype, error, spread, keys):
    torch.manual_seed(0)
    scores = (torch.randn(2, 5, keys, 37) * spread).to(dtype).requires_grad_()
    direction = torch.randn_like(scores)
    both = TileSoftmax.apply(scores), scores.double().softmax(dim=2).to(dtype)
    results = [[y, *torch.autograd.grad(y, scores, direction)] for y in both]
    torch.testing.assert_close(*results, rtol=error, atol=error)


@pytest.mark.parametrize("count", [0, 1, 5, 100])
def test_shares_cover_everything_once(count):
    assert [i for part in shares(count, each=2) for i in range(count)[part]] == list(range(count))


@pytest.mark.skipif(sys.platform != "linux", reason="Loops share PyTorch's threads only on Linux.")
def test_calls_run_side_by_side_and_leave_the_number_of_threads():
    meeting, arrived = threading.Barrier(3, timeout=20), []
    in_parallel(lambda: arrived.append(meeting.wait()), [()] * 3)
    assert sorted(arrived) == [0, 1, 2]
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_in_one_call_reaches_the_caller(error):
    def call(place):
        if place == 4:
            raise error

    with pytest.raises(error):
        in_parallel(call, [(place,) for place in range(6)])
