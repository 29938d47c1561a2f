"""Small logs and comparisons for the tests of the data layer."""

import numpy as np

from clickwise.data.config import DataConfig
from clickwise.data.prepare import prepare
from clickwise.rows import Rows


def prepared(data, valid=None, test=None, base=None, **settings):
    return prepare(data, DataConfig.parse(settings), valid, test, base=base)


def fitted(columns, **settings):
    """An encoder that has seen every row of a dict of columns. The labels alternate."""
    rows = len(next(iter(columns.values())))
    log = {"click": np.arange(rows) % 2, **columns}
    return prepared(log, log, **settings).encoder


def encoded(encoder, data, **options):
    return Rows.concatenate([chunk.rows for chunk in encoder.encode(data, **options)])


def kinds(encoder):
    return {column.name: column.kind for column in encoder.columns}


def assert_same_rows(found, expected):
    for name, array in vars(expected).items():
        np.testing.assert_array_equal(getattr(found, name), array, err_msg=name)


def assert_same_log(found, expected):
    assert_same_rows(found.train, expected.train)
    assert_same_rows(found.valid, expected.valid)


def small_log(rows=60, seed=0):
    """A dict of columns: a label, integer ids, words, prices and a count with gaps."""
    random = np.random.default_rng(seed)
    return {
        "click": (random.random(rows) < 0.4).astype(int).tolist(),
        "user": random.integers(100, 112, rows).tolist(),
        "site": random.choice(["news", "café bar", "Sport", "mail"], rows).tolist(),
        "price": (random.random(rows) * 3000).round(2).tolist(),
        "visits": [None if count == 3 else count for count in random.integers(0, 30, rows).tolist()],
    }


def records(columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def csv_text(columns, separator=","):
    lines = [columns, *zip(*columns.values(), strict=True)]
    return "".join(separator.join("" if c is None else str(c) for c in line) + "\n" for line in lines)


def written(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
