"""Small trained models, and awkward rows for them, for the tests of scoring, serving and export."""

from functools import cache

import numpy as np
import pyarrow as pa

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.pipeline.scorer import Member

ROWS = 2000
SMALL = {"model.embedding_dim": 4, "train.epochs": 2}


def trained(log, model, seed=0, **settings):
    config = {"train.epochs": 2} if model == "lr" else SMALL
    return clickwise.train(log, model=model, config=config | settings, seed=seed, callbacks=())


@cache
def deepfm(seed=0):
    return trained(synthetic_log(ROWS), "deepfm", seed, **{"model.hidden": [64, 32]})


@cache
def blend():
    """Of the kind that `auto` makes: a linear model, and networks with and without count features."""
    log = synthetic_log(ROWS)
    counts = {"counts.enabled": True, "counts.combinations": [["ad_id"], ["site", "category", "position"]]}
    counted = trained(log, "dcn_v2", **{"model.hidden": [32], "model.attention.kind": "max"}, **counts)
    parts = [trained(log, "lr"), counted, trained(log, "adaensemble", **{"model.layers": 2})]
    members = [Member(part.members[0].name, part.members[0].network, 0.4) for part in parts]
    return clickwise.Model(counted.encoder, members, 0.3, counted.counts)


def awkward_rows(count=120):
    """Rows of the synthetic log, some with unknown, missing, oddly spelled or extreme values."""
    rows = synthetic_log(count, seed=1).drop_columns("click").to_pylist()
    changes = [
        {"user_id": 999_999, "site": "never.seen"},
        {"device": None, "price": None},
        {"country": "NA", "category": ""},
        {"ad_id": f"{rows[3]['ad_id']}.0", "device": f" {rows[3]['device']} "},
        {"price": 1e30, "age": -5},
        {"site": "größe"},
        dict.fromkeys(rows[0]),
    ]
    return [row | change for row, change in zip(rows, changes, strict=False)] + rows[len(changes) :]


def rich_log(count, seed=0):
    """The synthetic log with a time, a timed history and a vector."""
    rng, log = np.random.default_rng(seed), synthetic_log(count, seed)
    lengths = rng.integers(0, 7, count)
    columns = {
        "seen_at": pa.array(rng.integers(1_700_000_000, 1_702_000_000, count)).cast(pa.timestamp("s")),
        "history": [[str(ad) for ad in rng.integers(500, 720, length)] for length in lengths],
        "history_times": [sorted((1.7e9 + rng.integers(0, 9000, length)).tolist()) for length in lengths],
        "taste": rng.normal(size=(count, 3)).tolist(),
    }
    return pa.table(dict(zip(log.column_names, log.columns, strict=True)) | columns)


@cache
def rich(model="din"):
    """A model with every kind of column."""
    data = {
        "lists": {"history": {"shares": "ad_id", "times": "history_times", "limit": 4}},
        "vectors": ["taste"],
        "hash": {"site": 31},
        "crosses": [["device", "country"]],
        "numbers": "value",
    }
    return trained(rich_log(600), model, data=data, **{"model.hidden": [32]})
