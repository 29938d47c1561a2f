import numpy as np
import pandas as pd
import pytest
import small

import clickwise
from clickwise.data.prepare import prepare
from clickwise.data.synthetic import synthetic_log
from clickwise.errors import UserError
from clickwise.models import Network
from clickwise.pipeline.growth import grow
from clickwise.pipeline.model import Model
from clickwise.pipeline.scorer import Member
from clickwise.training.events import Progressed

LOG, LATER = synthetic_log(4000).to_pandas(), synthetic_log(4000, seed=1).to_pandas()


@pytest.fixture(scope="module")
def model():
    return clickwise.train(LOG, model="deepfm", test=LATER, config=small.TINY)


def test_the_summary_holds_what_evaluate_measures(model):
    assert model.summary["metrics"]["test"] == pytest.approx(model.evaluate(LATER))
    assert model.summary["metrics"]["test"]["auc"] > 0.6


def test_five_rows_train_at_batch_size_four():
    log = {"click": [0, 1, 0, 1, 1], "ad": ["a", "b", "a", "b", "a"], "site": ["x", "x", "y", "y", "x"]}
    for name in ("deepfm", "auto"):
        scores = clickwise.train(pd.DataFrame(log), model=name, config={"train.batch_size": 4}).predict(
            [{"ad": "a", "site": "z"}]
        )
        assert 0 < scores[0] < 1


def test_columns_with_many_unknown_ids_are_named(model, caplog):
    assert np.isfinite(model.predict(LATER.assign(site="new.example"))).all()
    assert "'site' (100%)" in caplog.text


@pytest.mark.parametrize("how", ["negative_rate", "weight"])
def test_down_sampled_negatives_predict_the_true_rate(how):
    rng = np.random.default_rng(0)
    ad = rng.integers(20, size=60_000)
    log = pd.DataFrame({"ad": [f"ad{i}" for i in ad], "click": rng.random(60_000) < 0.001 * (ad + 0.5)})
    sample = log[log.click | (rng.random(60_000) < 0.1)]
    settings = {"data.negative_rate": 0.1}
    if how == "weight":
        sample, settings = sample.assign(w=np.where(sample.click, 1, 10)), {"data.weight": "w"}
    predicted = clickwise.train(sample, model="lr", config=settings).predict(log)
    assert predicted.mean() == pytest.approx(log.click.mean(), rel=0.1)


def test_validation_rows_must_weigh_something():
    with pytest.raises(UserError, match="valid data, column 'w' is 0 on every row"):
        clickwise.train(LOG.assign(w=1), valid=LATER.assign(w=0), model="lr", config={"data.weight": "w"})
    log = LOG[:40].assign(w=[1] * 30 + [0] * 10, at=range(40), click=[0, 1] * 20)
    model = clickwise.train(log, model="lr", config={"data": {"weight": "w", "time": "at"}})
    assert np.isfinite(model.predict(log)).all()


def test_an_unknown_id_scores_like_a_rare_one_and_not_like_the_average():
    rare = np.arange(6000) % 3 == 0
    clicks = np.random.default_rng(0).random(6000) < np.where(rare, 0.05, 0.6)
    log = pd.DataFrame({"ad": [f"ad{i if rare[i] else -(i % 10)}" for i in range(6000)], "click": clicks})
    assert clickwise.train(log, model="lr").predict([{"ad": "new"}])[0] < 0.12


def test_growth_alone_changes_no_score(model):
    day = LATER.assign(ad_id=LATER.ad_id + 100)
    encoder = prepare(day, model.encoder.config, base=model.encoder).encoder
    old = model.members[0]
    network = Network(old.network.config, encoder.fields)
    grow(old.network, network)
    assert len(network.embedding.table) > len(old.network.embedding.table)
    grown = Model(encoder, [Member("grown", network, old.weight)], model.bias)
    for log in (LOG, day):
        np.testing.assert_array_equal(grown.predict(log), model.predict(log))


@pytest.mark.parametrize("counted", [False, True])
def test_a_warm_start_learns_new_ids_and_remembers_absent_ones(counted):
    def day(first, seed):
        rng = np.random.default_rng(seed)
        ad = rng.integers(first, first + 40, 3000)
        return pd.DataFrame({"ad": [f"ad{i}" for i in ad], "click": rng.random(3000) < 0.1 + 0.7 * (ad % 2)})

    settings = {"model.hidden": [16], "counts.enabled": counted}
    monday = clickwise.train(day(0, 0), model="deepfm", config=settings)
    before = monday.predict(day(0, 2))
    tuesday = clickwise.train(day(40, 1), warm_start=monday)
    assert monday.evaluate(day(40, 2))["auc"] == 0.5
    assert tuesday.evaluate(day(40, 2))["auc"] > 0.8
    assert tuesday.evaluate(day(0, 2))["auc"] > 0.8
    np.testing.assert_array_equal(monday.predict(day(0, 2)), before)


def test_a_warm_start_refuses_another_architecture(model):
    with pytest.raises(UserError, match=r"model\.embedding_dim"):
        clickwise.train(LATER, warm_start=model, config={"model.embedding_dim": 32})


def test_an_unfinished_run_is_kept_from_another_and_can_be_resumed(model, tmp_path):
    def stop(event):
        if isinstance(event, Progressed) and event.step > 8:
            raise KeyboardInterrupt

    settings = small.TINY | {"train.checkpoint_seconds": 0}
    run = {"model": "deepfm", "test": LATER, "config": settings, "out": tmp_path / "model"}
    with pytest.raises(KeyboardInterrupt):
        clickwise.train(LOG, callbacks=[stop], **run)
    assert not (tmp_path / "model").exists()
    with pytest.raises(UserError, match="unfinished run"):
        clickwise.train(LOG, seed=1, resume=True, **run)
    for _ in range(2):
        assert small.same_weights(clickwise.train(LOG, resume=True, **run).scorer, model.scorer)
    assert [entry.name for entry in tmp_path.iterdir()] == ["model"]


def test_a_diverged_model_is_not_saved(tmp_path):
    with pytest.raises(UserError, match=r"train\.lr"):
        clickwise.train(LOG, model="deepfm", config={"train.lr": 1e30}, out=tmp_path / "model")
    assert not list(tmp_path.iterdir())
