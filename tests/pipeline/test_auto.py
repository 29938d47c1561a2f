import numpy as np
import pandas as pd
import pytest
import small

import clickwise
from clickwise.data.synthetic import synthetic_log

LOG, LATER = synthetic_log(8000), synthetic_log(10_000, seed=1)


def test_auto_is_the_default_beats_the_linear_model_and_saves_as_one_model(tmp_path):
    model = clickwise.train(LOG, out=tmp_path / "model")
    results = clickwise.load(tmp_path / "model").evaluate(LATER)
    assert model.summary["model"] == "auto"
    assert {"lr", "deepfm", "deepfm+counts"} < {member["name"] for member in model.summary["members"]}
    assert results == model.evaluate(LATER)
    assert results["auc"] > clickwise.train(LOG, model="lr").evaluate(LATER)["auc"] + 0.005
    assert results["predicted_over_observed"] == pytest.approx(1, abs=0.08)


def test_a_spent_budget_returns_the_first_candidate_and_says_so():
    summary = clickwise.train(LOG, time_budget=1e-6).summary
    assert [member["name"] for member in summary["members"]] == ["lr"]
    assert "no room for deepfm" in summary["reasons"][0]


def test_the_user_can_rule_counts_out():
    model = clickwise.train(LOG, config=small.TINY | {"counts.enabled": False, "train.epochs": 1})
    assert not any("counts" in member["name"] for member in model.summary["members"])


def test_counts_leak_nothing_from_shuffled_labels_or_a_unique_id():
    log = pd.concat([LOG.to_pandas(), LATER.to_pandas()], ignore_index=True)
    log = log.assign(click=np.random.default_rng(0).permutation(log.click), row=[f"r{i}" for i in log.index])
    counts = {"enabled": True, "combinations": [["row"], ["row", "site"], ["user_id"], ["user_id", "ad_id"]]}
    settings = {"counts": counts, "data.categorical": ["row"], "train.epochs": 4}
    model = clickwise.train(log[:8000], model="dnn", test=log[8000:], config=settings)
    assert model.summary["metrics"]["test"]["auc"] == pytest.approx(0.5, abs=0.025)
    assert model.summary["metrics"]["test"]["normalized_entropy"] < 1.01
