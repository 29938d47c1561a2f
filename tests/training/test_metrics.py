import math

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from clickwise.training import metrics


@pytest.mark.parametrize("seed", range(12))
def test_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random(400) < 0.3).astype(np.float32)
    scores = (0.1 + 0.6 * rng.random(400) + 0.2 * labels).round(1 + seed % 3)
    weights = rng.random(400) * 3 if seed % 2 else None
    groups = rng.integers(60, size=400)
    result = metrics.evaluate(labels, scores, weights, groups)

    rate = np.average(labels.astype(float), weights=weights)
    loss = log_loss(labels, scores, sample_weight=weights)
    assert result["auc"] == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights), abs=1e-12)
    assert result["logloss"] == pytest.approx(loss)
    assert result["normalized_entropy"] == pytest.approx(
        loss / log_loss(labels, np.full(400, rate), sample_weight=weights)
    )
    assert result["predicted_over_observed"] == pytest.approx(np.average(scores, weights=weights) / rate)
    mass = np.ones(400) if weights is None else weights
    mixed = [rows for g in range(60) if len(set(labels[rows := groups == g])) == 2]
    within = [roc_auc_score(labels[rows], scores[rows], sample_weight=mass[rows]) for rows in mixed]
    assert result["group_auc"] == pytest.approx(np.average(within, weights=[mass[r].sum() for r in mixed]))


def test_one_class_has_a_loss_but_no_auc():
    result = metrics.evaluate(np.zeros(3), np.array([0.1, 0.2, 1.0]), groups=np.zeros(3))
    assert math.isnan(result["auc"])
    assert math.isnan(result["group_auc"])
    assert math.isfinite(result["logloss"])
