import numpy as np
import pytest

from clickwise.pipeline.blending import fit_blend
from clickwise.rows import Rows
from clickwise.training.metrics import sigmoid


def sample(count, seed, shift=-2.0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(shift, 1.2, count)
    labels = (rng.random(count) < sigmoid(logits)).astype(np.float32)
    return logits, Rows(np.empty((count, 0)), np.empty((count, 0)), labels)


def test_calibration_undoes_a_wrong_scale_and_shift():
    logits, valid = sample(40_000, 0)
    blend = fit_blend((2 * logits + 3)[:, None], valid, sample(100_000, 1)[1])
    assert blend.weights[0] == pytest.approx(0.5, abs=0.02)
    assert blend.bias == pytest.approx(-1.5, abs=0.05)


def test_noise_gets_no_weight_and_equals_share_it():
    logits, valid = sample(20_000, 0)
    noise = np.random.default_rng(5).normal(size=(3, 20_000))
    weights = fit_blend(
        np.column_stack([logits + noise[0], logits + noise[1], noise[2]]), valid, valid
    ).weights
    assert weights[2] == 0
    assert weights[0] == pytest.approx(weights[1], abs=0.05)


def test_a_small_validation_set_leans_on_the_training_rate():
    errors, train = [], sample(50_000, 100)[1]
    for seed in range(30):
        logits, valid = sample(300, seed)
        predicted = fit_blend(logits[:, None], valid, train).probabilities(logits[:, None]).mean()
        errors.append(np.array([predicted, valid.labels.mean()]) - sigmoid(logits).mean())
    pooled, alone = np.abs(errors).mean(axis=0)
    assert pooled < 0.7 * alone


def test_a_click_rate_that_has_drifted_is_followed():
    logits, valid = sample(10_000, 0, shift=-1.0)
    predicted = fit_blend(logits[:, None] - 1, valid, sample(100_000, 1)[1]).probabilities(
        logits[:, None] - 1
    )
    assert predicted.mean() == pytest.approx(valid.labels.mean(), rel=0.01)


@pytest.mark.parametrize("labels", [[0, 0], [1, 1], [0, 1], [1, 0]])
def test_two_rows_give_a_finite_calibration_that_keeps_the_ranking(labels):
    valid = Rows(np.empty((2, 0)), np.empty((2, 0)), np.array(labels, np.float32))
    blend = fit_blend(np.array([[-30.0], [30.0]]), valid, sample(100, 0)[1])
    assert blend.weights[0] > 0
    assert np.isfinite(blend.bias)
