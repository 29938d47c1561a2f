"""Tag sets, histories and vectors."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data_helpers import assert_same_rows, encoded, fitted, kinds, prepared, records

from clickwise.data import arrow
from clickwise.data.cells import BadCell
from clickwise.data.limits import MAX_LIST_LENGTH
from clickwise.errors import UserError
from clickwise.fields import FIRST_ID, MISSING, UNKNOWN, Field

ITEMS = [1, 2, 3, 4, 1, 2]
HISTORIES = [[], [1], [2, 3], [4, 3, 2, 1, 9], None, [1, None, 2]]
LOG = {"item": ITEMS, "item_history": HISTORIES}


def as_text(lists, separator="|", form="{}"):
    return [form.format(separator.join(str(item) for item in cell or () if item)) for cell in lists]


def test_history_shares_its_target_and_keeps_the_latest():
    encoder = fitted(LOG, list_limit=3)
    assert encoder.fields == (Field("item", size=FIRST_ID + 5), Field("item_history", "list", 0, 3, "item"))
    names = np.array(["", "?", *encoder.vocabularies["item"].texts.to_pylist()])
    found = names[encoded(encoder, LOG).ids[:, 1:]].tolist()
    assert found == [[""] * 3, ["", "", "1"], ["", "2", "3"], ["2", "1", "9"], [""] * 3, ["", "1", "2"]]
    (chunk,) = encoder.encode([{"item": 1, "item_history": [77, 78]}])
    assert chunk.rows.ids[0, 1:].tolist() == [MISSING, UNKNOWN, UNKNOWN]
    assert chunk.unknown == {"item_history": 1}


@pytest.mark.parametrize(
    "cells",
    [
        *(as_text(HISTORIES, mark) for mark in "|,;^ "),
        as_text(HISTORIES, ", ", "[{}]"),
        as_text(HISTORIES, "', '", "['{}']"),
    ],
)
def test_text_is_the_same_as_lists(cells):
    text, expected = LOG | {"item_history": cells}, encoded(fitted(LOG), LOG)
    for encoder in (fitted(LOG), fitted(text)):
        for data in (text, records(text), LOG, records(LOG)):
            assert_same_rows(encoded(encoder, data), expected)


def test_frames_and_files_of_lists(tmp_path):
    pl.DataFrame(LOG).write_parquet(tmp_path / "log.parquet")
    pl.DataFrame(LOG).write_ndjson(tmp_path / "log.jsonl")
    encoder = fitted(LOG)
    mixed = [*records(LOG)[:2], {"item": 3, "item_history": "2|3"}, *records(LOG)[3:]]
    for data in (*tmp_path.iterdir(), pd.read_parquet(tmp_path / "log.parquet"), pl.DataFrame(LOG), mixed):
        assert_same_rows(encoded(encoder, data), encoded(encoder, LOG))
    assert not encoded(encoder, [{"item": None, "item_history": []}]).ids.any()


def test_what_is_a_list_and_what_is_just_text():
    log = {
        "labels": ["sci fi|drama", "drama", "", "comedy|drama|sci fi"],
        "city": ["New York", "Paris, France", "Rome", "Los Angeles"],
        "size": ["320 x 50", "728 x 90", "320 x 50", "300 x 250"],
        "hist_ctr": ["0,5", "0,25", "", "1"],
        "hist_item": ["1 2", "3", "", "2"],
        "item_id": [1, 2, 3, 1],
    }
    encoder = fitted(log)
    assert [name for name, kind in kinds(encoder).items() if kind == "list"] == ["labels", "hist_item"]
    assert encoder.vocabularies["labels"].texts.to_pylist() == ["drama", "sci fi", "comedy"]
    assert encoder.fields[4].shares == "item_id"


def test_settings_pair_and_unpair():
    assert fitted(LOG, lists={"item_history": {"shares": False}}).fields[1].size == FIRST_ID + 5
    log = {"ad": ITEMS, "seen": as_text(HISTORIES, "/")}
    options = {"shares": "AD", "separator": "/", "limit": 2}
    assert fitted(log, lists={"seen": options}).fields[1] == Field("seen", "list", 0, 2, "ad")
    with pytest.raises(UserError, match=r"data\.lists\.seen\.shares names 'ads'"):
        fitted(log, lists={"seen": {"shares": "ads"}})


def test_timed_history_gives_seconds_before_the_latest_item():
    start = 1_700_000_000
    stamps = [[start + 10 * place**2 for place in range(len(cell or ()))] for cell in HISTORIES]
    log = LOG | {"item_history_times": stamps}
    encoder = fitted(log, list_limit=3)
    assert encoder.fields[1].timed
    expected = [[0, 0, 0], [0, 0, 0], [0, 10, 0], [120, 70, 0], [0, 0, 0], [0, 40, 0]]
    typed = pa.array(stamps, pa.list_(pa.timestamp("s")))
    for data in (
        log,
        records(log),
        log | {"item_history_times": typed},
        records(log | {"item_history_times": typed.to_pylist()}),
    ):
        assert encoded(encoder, data).values.tolist() == expected
    for times, message in (([start], "1 times for 2 items"), ([start, start - 1], "oldest to latest")):
        with pytest.raises(BadCell, match=f"Row 1, column 'item_history_times'.*{message}"):
            encoder.encode_records([{"item": 1, "item_history": [1, 2], "item_history_times": times}])


def test_list_length_limit():
    with pytest.raises(BadCell, match=r"Row 2, column 'item_history'.*limit"):
        encoded(fitted(LOG), {"item": [1, 1], "item_history": ["1", "1|" * MAX_LIST_LENGTH + "1"]})


def test_vectors():
    matrix = np.random.default_rng(0).normal(0, 0.01, (50, 4)).astype(np.float32)
    log = {"image": [*matrix.tolist(), None, []]}
    encoder = fitted(log)
    assert encoder.fields == (Field("image", "vector", width=4),)
    rows = encoded(encoder, log)
    np.testing.assert_allclose(rows.values[:50] * encoder.inputs[0].scale, matrix, rtol=1e-6)
    assert 0.8 < rows.values[:50].std() < 1.2
    assert not rows.values[50:].any()
    text = {"image": [str(cell or "") for cell in log["image"]]}
    for data in (records(log), text, records(text)):
        assert_same_rows(encoded(encoder, data), rows)
    assert fitted(text).fields == fitted({"image": np.eye(4).tolist()}).fields == encoder.fields
    assert_same_rows(
        encoded(encoder, {"image": pa.FixedSizeListArray.from_arrays(matrix.ravel(), 4)}), rows[:50]
    )
    assert np.isfinite(encoded(encoder, [{"image": [np.nan, np.inf, -1e300, 0]}]).values).all()
    with pytest.raises(BadCell, match="Row 2, column 'image': the vector has 3 numbers, not 4"):
        encoded(encoder, [{"image": matrix[0]}, {"image": [1, 2, 3]}])


def test_real_histories(real_data):
    fields = prepared(real_data / "amazon_beauty/valid.parquet").encoder.fields
    assert [(field.shares, field.width) for field in fields if field.kind == "list"] == [
        ("item", 20),
        ("category", 20),
    ]


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list])
def test_lengths_of_any_slice_agree_with_python(kind):
    rng = np.random.default_rng(0)
    cells = [None if n == 4 else list(range(n)) for n in rng.integers(5, size=40)]
    for start, stop in np.sort(rng.integers(41, size=(30, 2))):
        lengths = arrow.lengths(pa.array(cells, kind(pa.int8()))[start:stop])
        assert lengths.tolist() == [len(cell or ()) for cell in cells[start:stop]]
