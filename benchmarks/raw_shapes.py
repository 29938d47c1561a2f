"""DeepFM with its encoder, and raw rows for it, in the shapes of `shapes.py`."""

import os
import tempfile
from unittest import mock

import numpy as np
import pyarrow as pa
from shapes import BARS_DEEPFM, SHAPES

from clickwise import Model
from clickwise.data.config import DataConfig
from clickwise.data.prepare import prepare
from clickwise.fields import FIRST_ID
from clickwise.models import Network
from clickwise.models.registry import parse_model_config
from clickwise.pipeline.scorer import Member

NUMERIC = {"Frappe": 0, "Criteo": 13}


def raw_values(shape, ids):
    """Numbers for the numeric fields, and for the others eight hexadecimal digits, as in Criteo's log."""
    columns = {}
    for i, own in enumerate(ids.T):
        if i < NUMERIC[shape]:
            columns[f"f{i}"] = pa.array(own * 1.5)
        else:
            columns[f"f{i}"] = pa.array([f"{id_:08x}" for id_ in range(own.max() + 1)]).take(pa.array(own))
    return pa.table(columns)


def untrained_deepfm(shape):
    """Its vocabularies hold every id of the shape, so its table is as large as the peers'."""
    sizes, count = np.array(SHAPES[shape]), max(SHAPES[shape])
    log = raw_values(shape, FIRST_ID + np.arange(count)[:, None] % (sizes - FIRST_ID))
    numeric, categorical = log.column_names[: NUMERIC[shape]], log.column_names[NUMERIC[shape] :]
    config = DataConfig(numeric=numeric, categorical=categorical, min_count=1, bins=48)
    log = log.append_column("label", pa.array(np.random.default_rng(0).random(count) < 0.3))
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, CLICKWISE_CACHE=cache):
        encoder = prepare(log, config, valid=log[:100]).encoder
    network = Network(parse_model_config(BARS_DEEPFM | {"init_std": 0.01}), encoder.fields)
    return Model(encoder, [Member("deepfm", network)], 0.0)
