import gc
import logging
import pickle
import weakref

import numpy as np
import pyarrow as pa
import pytest
import shipped
import torch
from small import FIELDS, network

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.errors import UserError
from clickwise.models import Network
from clickwise.models.registry import model_names, parse_model_config
from clickwise.pipeline.engine import CALLS_BEFORE_TRACING, Engine
from clickwise.pipeline.scorer import Member, Scorer
from clickwise.pipeline.tracing import traced
from clickwise.random_rows import random_batch
from clickwise.training.metrics import auc


def unused(model, **options):
    return clickwise.Model(model.encoder, model.members, model.bias, model.counts, **options)


def plain_scores(scorer, ids, values):
    with torch.no_grad():
        return scorer(torch.as_tensor(ids), torch.as_tensor(values)).numpy()


@pytest.mark.parametrize("name", model_names())
def test_every_architecture_scores_as_written_once_folded_and_traced(name):
    fields = shipped.rich().encoder.fields
    torch.manual_seed(0)
    built = Network(parse_model_config({"name": name, "init_std": 0.1}), fields)
    ids, values = random_batch(fields, 300)
    with torch.no_grad():
        for _ in range(30):  # Until batch normalisation's statistics, which are folded, fit the rows.
            built(ids, values)
    scorer = Scorer([Member(name, built, 0.9)], -0.2)
    expected, engine = plain_scores(scorer, ids, values), Engine(scorer)
    engine.warm_up()
    if type(built.architecture).__module__.startswith("clickwise."):
        assert engine.few.trace and engine.many.trace
    assert expected.std() > 1e-3
    for rows in (1, 7, 101, 300):
        found = engine.request(ids[:rows].numpy(), values[:rows].numpy())
        np.testing.assert_allclose(found, expected[:rows], atol=5e-6)


def test_a_row_scores_alike_alone_in_a_request_and_in_a_large_frame():
    model, log = unused(shipped.blend()), synthetic_log(2500, seed=3)
    rows = model.inputs(next(model.encoder.encode(log)).rows)
    expected, records = plain_scores(model.scorer, rows.ids, rows.values), log[:101].to_pylist()
    np.testing.assert_allclose(model.predict(log), expected, atol=1e-6)
    np.testing.assert_allclose([model.predict([row])[0] for row in records[:20]], expected[:20], atol=1e-6)
    np.testing.assert_allclose(model.predict(records), expected[:101], atol=1e-6)
    assert model.predict([]).shape == (0,)


def test_the_order_of_a_frames_rows_changes_no_digit():
    log, order = synthetic_log(21, seed=5), np.arange(21)[::-1]
    for model in (shipped.deepfm(), shipped.blend()):
        np.testing.assert_array_equal(model.predict(log.take(order)), model.predict(log)[order])


def test_only_repeated_requests_pay_for_a_trace():
    model, rows = unused(shipped.deepfm()), shipped.awkward_rows()
    model.predict(synthetic_log(3000))
    for _ in range(CALLS_BEFORE_TRACING - 1):
        model.predict(rows[:1])
    assert model.engine.few.trace is None and model.engine.many.trace is None
    model.predict(rows[:1])
    assert model.engine.few.trace is not None


def test_scoring_shares_the_table_and_leaves_the_saved_weights_alone():
    model = unused(shipped.deepfm())
    own = model.members[0].network
    before = {name: tensor.clone() for name, tensor in own.state_dict().items()}
    model.warm_up()
    assert before.keys() == own.state_dict().keys() and any("norm" in name for name in before)
    assert all(torch.equal(before[name], tensor) for name, tensor in own.state_dict().items())
    assert all(weight.requires_grad and weight.is_contiguous() for weight in own.parameters())
    for form in (model.engine.few, model.engine.many):
        assert not any(isinstance(part, torch.nn.BatchNorm1d) for part in form.module.modules())
        assert form.module.networks[0].embedding.table.data_ptr() == own.embedding.table.data_ptr()


def test_a_traced_model_gives_its_table_back():
    scorer = Scorer([Member("deepfm", network())], 0.0)
    table = np.zeros(scorer.networks[0].embedding.table.shape, np.float32)
    scorer.networks[0].embedding.table.data = torch.from_numpy(table)
    engine, alive = Engine(scorer), weakref.ref(table)
    engine.warm_up()
    assert engine.few.trace
    del scorer, engine, table
    gc.collect()
    assert alive() is None


def test_a_trace_that_froze_the_number_of_rows_is_not_used():
    class Frozen(torch.nn.Module):
        def forward(self, ids, values):
            return ids[:, 0] / len(ids)

    assert traced(Frozen(), FIELDS, 1e-6) is None


def test_an_architecture_from_elsewhere_is_never_traced():
    class Clipped(torch.nn.Module):
        def forward(self, x):
            return x.linear if x.linear.max() < 50 else x.linear.clamp(max=0)

    built = network()
    built.architecture = Clipped()
    engine = Engine(Scorer([Member("clipped", built)], 0.0))
    engine.warm_up()
    assert engine.few.trace is None


def test_scoring_works_without_onednn(monkeypatch):
    model, log = shipped.deepfm(), synthetic_log(400)
    expected = model.predict(log)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    np.testing.assert_allclose(unused(model).predict(log), expected, atol=1e-6)


@pytest.mark.parametrize("make", [shipped.deepfm, shipped.blend])
def test_bf16_stays_within_its_stated_bound(make):
    log = synthetic_log(20_000, seed=2)
    exact, reduced = make().predict(log), unused(make(), precision="bf16").predict(log)
    labels = log["click"].to_numpy()
    assert 1e-6 < np.abs(exact - reduced).max() < 0.02
    assert abs(auc(labels, exact) - auc(labels, reduced)) < 1e-4
    with pytest.raises(UserError, match="fp32 or bf16"):
        unused(make(), precision="int4")


def test_a_warm_model_can_be_sent_to_another_process():
    model, rows = unused(shipped.deepfm()), shipped.awkward_rows()
    model.warm_up()
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).predict(rows), model.predict(rows), atol=1e-6
    )


def test_requests_report_a_column_once_and_frames_every_time(caplog):
    model = unused(shipped.deepfm())
    rows = [row | {"site": "new"} for row in synthetic_log(20).to_pylist()]
    with caplog.at_level(logging.WARNING, "clickwise"):
        for data in (rows[:1], rows, rows, pa.Table.from_pylist(rows)):
            model.predict(data)
    assert sum("'site' (100%)" in message for message in caplog.messages) == 2
