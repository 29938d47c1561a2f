import json

import numpy as np
import pytest
from pyarrow import csv

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.study.intervals import auc_difference, logloss_difference
from clickwise.training.metrics import sigmoid


def two_scorers(generator, rows):
    truth = generator.normal(-1, 1.5, rows)
    labels = (generator.random(rows) < sigmoid(truth)).astype(float)
    return (
        labels,
        sigmoid(truth + generator.normal(0, 1, rows)),
        sigmoid(truth + generator.normal(0, 1, rows)),
    )


def test_the_variance_is_delongs_with_ties():
    labels, a, b = (column.round(1) for column in two_scorers(np.random.default_rng(0), 60))
    wins = np.array([np.sign(s[labels == 1][:, None] - s[labels == 0]) / 2 + 0.5 for s in (a, b)])
    covariance = sum(np.cov(wins.mean(axis)) / wins.shape[3 - axis] for axis in (1, 2))
    expected = (*wins.mean((1, 2)), np.array([1, -1]) @ covariance @ np.array([1, -1]))
    assert auc_difference(labels, a, b) == pytest.approx(expected)


@pytest.mark.parametrize("difference", [auc_difference, logloss_difference])
def test_weighted_intervals_cover_the_truth_95_times_in_100(difference):
    generator, covered = np.random.default_rng(1), []
    for _ in range(600):
        labels, a, b = two_scorers(generator, 600)
        first, second, variance = difference(labels, a, b, generator.choice([0, 1, 1, 10], len(labels)))
        covered.append(abs(second - first) < 1.96 * variance**0.5)
    assert 0.92 < np.mean(covered) < 0.975


def test_the_command_agrees_with_evaluate_and_respects_weights(cli, tmp_path):
    def weighted(table):
        return table.append_column("w", [np.random.default_rng(0).integers(1, 9, len(table))])

    csv.write_csv(weighted(synthetic_log(4000, seed=1)), test := tmp_path / "test.csv")
    log = weighted(synthetic_log(8000))
    models = {
        name: clickwise.train(log[:rows], model="lr", config={"data.weight": "w"}, out=tmp_path / name)
        for name, rows in (("a", 200), ("b", 8000))
    }
    result = json.loads(cli("compare", tmp_path / "a", tmp_path / "b", test, "--json").out)
    assert result["weighted"] and result["auc"]["better"] == result["logloss"]["better"] == "b"
    for metric in ("auc", "logloss"):
        assert [result[metric][name] for name in models] == [
            pytest.approx(m.evaluate(test)[metric]) for m in models.values()
        ]
        assert result[metric]["low"] < result[metric]["difference"] < result[metric]["high"]
    assert "has the better AUC" in cli("compare", tmp_path / "a", tmp_path / "b", test).out
    assert cli("compare", tmp_path / "a", tmp_path / "a", test).out.count("cannot be told from noise") == 2
    with pytest.raises(clickwise.UserError, match="two clicks"):
        clickwise.compare(*models.values(), log[:2])
