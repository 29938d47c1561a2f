import math

import numpy as np
import pytest
import torch

from clickwise.nn.routing import Route, Router, load_loss, reachable


def test_scores_are_cosines_over_a_temperature():
    torch.manual_seed(0)
    router, x = Router(6, 2, 3, dim=4, jitter=0.3).eval(), torch.randn(5, 6)
    router.log_temperature.detach().normal_()
    scores = router(x)
    for decision, choice, row in np.ndindex(2, 3, 5):
        h = router.reduce[decision] @ (router.hidden @ x[row]).relu()
        cosine = torch.cosine_similarity(h, router.keys[decision, choice], dim=0)
        expected = cosine / router.log_temperature[decision].exp().item()
        torch.testing.assert_close(scores[decision, choice, row], expected)


def test_only_training_is_noisy():
    router, x = Router(6, 1, 3, dim=4, jitter=0.3), torch.randn(5, 6)
    assert not torch.equal(router(x), router(x))
    assert torch.equal(router.eval()(x), router(x))


def test_a_zero_input_has_finite_scores_and_gradients():
    router = Router(6, 1, 3, dim=4, jitter=0.3)
    router(torch.zeros(2, 6)).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in router.parameters())


@pytest.mark.parametrize("k", range(1, 6))
def test_gates_are_the_softmax_over_the_k_best(k):
    scores = torch.randint(4, (5, 60), generator=torch.Generator().manual_seed(k)).float()  # Many ties.
    route = Route.best(scores, k)
    for row, own in enumerate(scores.T.tolist()):
        best = sorted(range(5), key=lambda j: -own[j])[:k]
        total = sum(math.exp(own[j]) for j in best)
        assert route.chosen[:, row].tolist() == [j in best for j in range(5)]
        expected = [math.exp(own[j]) / total * (j in best) for j in range(5)]
        assert route.gates[:, row].tolist() == pytest.approx(expected, abs=1e-6)


def test_load_loss_follows_its_equation_and_skips_absent_rows():
    torch.manual_seed(0)
    scores, targets = torch.randn(3, 40), (0.5, 0.3, 0.2)
    chosen = Route.best(scores, 2).chosen
    chosen[:, 30:] = False
    shares, means = chosen.sum(dim=1) / 60, scores[:, :30].softmax(dim=0).mean(dim=1)
    expected = sum(f * p / w for f, p, w in zip(shares, means, targets, strict=True))
    torch.testing.assert_close(load_loss(scores, chosen, targets), expected)
    torch.testing.assert_close(load_loss(scores, chosen, [1 / 3] * 3), 3 * (shares * means).sum())
    assert load_loss(scores, torch.zeros_like(chosen), targets) == 0


def test_targets_are_capped_at_what_top_k_can_reach():
    published = (0.2, 0.1, 0.1, 0.4, 0.2)
    assert reachable(published, 2) == pytest.approx(published)
    assert reachable(published, 3) == pytest.approx((2 / 9, 1 / 9, 1 / 9, 1 / 3, 2 / 9))
    random = np.random.default_rng(0)
    for _ in range(100):
        k = int(random.integers(1, 6))
        shares = reachable(random.lognormal(size=5).tolist(), k)
        assert sum(shares) == pytest.approx(1)
        assert max(shares) <= 1 / k
