"""What single cells become."""

import copy
import json
import math
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from data_helpers import (
    assert_same_log,
    assert_same_rows,
    csv_text,
    encoded,
    fitted,
    kinds,
    prepared,
    records,
    small_log,
    written,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from clickwise.data import arrow
from clickwise.data.cells import SPELLINGS, BadCell, id_text
from clickwise.data.encoder import Encoder
from clickwise.data.numbers import cell_numbers, numbers
from clickwise.data.vocabulary import TextTable
from clickwise.errors import UserError
from clickwise.fields import FIRST_ID, MISSING, UNKNOWN

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
TEXTS = st.one_of(
    st.text(max_size=20),
    st.text("01.,- e\t\0aé", max_size=10),
    st.sampled_from([*SPELLINGS, "inf", "1e30", "7.0", " 7", "1_0", "0x1F", "+7", "１２"]),  # noqa: RUF001
)
CELLS = st.one_of(
    TEXTS,
    st.none(),
    st.booleans(),
    st.integers(-9, 2**64),
    st.floats(-1e9, 1e9).map(lambda value: round(value, 3)),
    st.just(math.nan),
)


def test_ids_never_pass_through_a_float(tmp_path):
    ids = ["16777216", "16777217", "18446744073709551614", "18446744073709551615", "007", "7"]
    path = written(tmp_path / "log.csv", csv_text({"click": [0, 1] * 6, "user": ids * 2}))
    encoder = prepared(path, path).encoder
    found = encoded(encoder, path).ids[:6, 0]
    assert sorted(found) == list(range(FIRST_ID, FIRST_ID + 6))
    unsigned = pa.table({"user": pa.array(map(int, ids[:4]), pa.uint64())})
    assert encoded(encoder, unsigned).ids[:, 0].tolist() == found[:4].tolist()
    for rounded in (np.array([1.0, 2.0**60]), np.array([1, 2**24], np.float32)):
        with pytest.raises(BadCell, match=r"Row 2, column 'user'.*stored as a float"):
            encoded(encoder, {"user": rounded})


def test_unknown_and_missing_have_their_own_ids_and_are_counted():
    encoder = fitted({"site": ["a", "b", "a", "a"], "price": [1.5, 2.5, 3.5, 4.5]})
    log = {"site": ["a", "new", None, "", "b"], "price": ["1.5", "oops", None, "n/a", "9"]}
    for data in (log, records(log)):
        (chunk,) = encoder.encode(data)
        assert chunk.rows.ids.T.tolist() == [
            [2, UNKNOWN, MISSING, MISSING, 3],
            [2, MISSING, MISSING, MISSING, 5],
        ]
        assert (chunk.unknown, chunk.stray) == ({"site": 1}, {"price": 1})


@quick
@given(st.lists(st.lists(TEXTS, max_size=30), max_size=4))
def test_text_table_agrees_with_a_dict(batches):
    table, seen = TextTable(), {"": MISSING}
    for texts in batches:
        ids = table.add(arrow.from_texts(["skipped", *texts])[1:])
        assert [
            seen.setdefault(id_text(text), found) for text, found in zip(texts, ids, strict=True)
        ] == ids.tolist()
    assert [seen[text] for text in table.texts.to_pylist()] == list(range(FIRST_ID, len(seen) + 1))


@pytest.fixture(scope="module", params=["bins", "value"])
def every_kind(request):
    log = {
        "id": [7, "007", "true", "é", 0.5, "a" * 20],
        "hashed": list("abcdef"),
        "amount": [-1, 0, 0.1, 7, 12, 1e6],
        "at": [f"2024-03-0{day}T0{day}:00:00" for day in range(1, 7)],
    }
    return fitted(
        log,
        categorical="id",
        hash={"hashed": 97},
        numeric="amount",
        numbers=request.param,
        decimal=".",
        crosses=[["id", "hashed"]],
    )


@quick
@given(CELLS)
def test_dicts_typed_columns_and_text_agree(every_kind, cell):
    names = kinds(every_kind)
    typed = (
        pa.array([cell], pa.uint64() if type(cell) is int and 2**63 <= cell < 2**64 else None)
        if cell != 2**64
        else [cell]
    )
    text = "" if cell is None else str(cell)
    expected = every_kind.encode_records([dict.fromkeys(names, cell)])
    assert np.isfinite(expected.rows.values).all()
    for column in (typed, [text]):
        (chunk,) = every_kind.encode(dict.fromkeys(names, column))
        assert_same_rows(chunk.rows, expected.rows)
        assert chunk[2:] == expected[2:]


@quick
@given(st.lists(CELLS.filter(lambda cell: "," not in str(cell)), min_size=2, max_size=8))
def test_a_row_does_not_depend_on_its_batch(every_kind, cells):
    log = dict.fromkeys(kinds(every_kind), cells)
    for together in (encoded(every_kind, records(log)), encoded(every_kind, log)):
        for row, record in enumerate(records(log)):
            assert_same_rows(together[row : row + 1], encoded(every_kind, [record]))


def test_numpy_and_pandas_scalars_in_dicts(every_kind):
    plain = {"id": 7, "hashed": None, "amount": None, "at": "2024-03-01 05:00"}
    for odd in (
        {"id": np.int16(7), "hashed": pd.NA, "amount": pd.NA, "at": pd.Timestamp("2024-03-01 05:00")},
        {"id": np.float32(7), "hashed": np.nan, "amount": np.nan, "at": np.datetime64("2024-03-01T05", "ns")},
    ):
        assert_same_rows(encoded(every_kind, [odd]), encoded(every_kind, [plain]))


@pytest.mark.parametrize("column", ["id", "hashed", "amount", "at"])
@pytest.mark.parametrize("cell", [[1], {"a": 1}])
def test_bad_cell_in_a_dict_names_its_place(every_kind, column, cell):
    good = dict.fromkeys(kinds(every_kind), 1)
    with pytest.raises(BadCell) as caught:
        every_kind.encode_records([good, good | {column: cell}])
    assert (caught.value.row, caught.value.column) == (1, column)


def test_saved_and_copied_encoders_encode_alike(every_kind, tmp_path):
    every_kind.write_vocabularies(path := tmp_path / "vocabularies.parquet")
    saved = json.loads(json.dumps(every_kind.to_json(), allow_nan=False, sort_keys=True))
    log = dict.fromkeys(kinds(every_kind), ("7", "é", "1709270000", None))
    for other in (Encoder.restore(saved, path), copy.deepcopy(every_kind)):
        assert (other.fields, other.digest()) == (every_kind.fields, every_kind.digest())
        assert_same_rows(encoded(other, log), encoded(every_kind, log))
    written(path, path.read_bytes()[:-9])
    with pytest.raises(UserError, match="damaged"):
        Encoder.restore(saved, path)


def test_hashing_is_murmur3():
    texts = ["a", "ab", "abc", "abcd", "abcde", "héllo wörld, 123"]
    ids = encoded(fitted({"ip": texts}, hash={"ip": 1000}), {"ip": texts}).ids[:, 0]
    assert ids.tolist() == [FIRST_ID + murmurhash3_32(text, positive=True) % 1000 for text in texts]


@pytest.mark.parametrize(
    ("texts", "decimal", "values"),
    [
        (["12,5", "1.234", "1 234,5", "3,25"], None, [12.5, 1234, 1234.5, 3.25]),
        (["1,234", "12.5", "-1,234,567.5"], None, [1234, 12.5, -1234567.5]),
        (["1,234", "0,125"], None, [1.234, 0.125]),
        (["1.234", "2.345", "3.456", "12,5"], None, [1.234, 2.345, 3.456, 12.5]),
        (["1,234", "1.234"], ",", [1.234, 1234]),
        (["1.234", "12.5"], ",", [1.234, 12.5]),
        ([" 2 ", "NA", "inf", "TRUE"], None, [2, math.nan, math.inf, 1]),
    ],
)
def test_written_numbers(texts, decimal, values):
    found, stray = numbers(arrow.from_texts(texts), decimal)
    np.testing.assert_array_equal(found, values)
    assert not stray.any()


def test_bins_are_quantiles_compared_in_float32():
    values = np.random.default_rng(0).lognormal(size=2000)
    encoder = fitted({"x": values}, bins=10)
    ids = encoded(encoder, {"x": values}).ids[:, 0]
    assert np.bincount(ids)[FIRST_ID:].tolist() == [200] * 10
    assert ids.tolist() == encoded(encoder, {"x": values.astype(np.float32)}).ids[:, 0].tolist()
    assert (
        ids.tolist()
        == (FIRST_ID + np.searchsorted(encoder.inputs[0].edges, values.astype(np.float32))).tolist()
    )


def test_a_common_value_gets_its_own_bin_and_bins_follow_size():
    values = np.r_[np.linspace(-1, -0.5, 7), np.zeros(986), np.linspace(0.5, 1, 7)]
    assert len(set(encoded(fitted({"x": values}), {"x": [-0.5, 0, 0.5]}).ids[:, 0])) == 3
    sizes = [fitted({"x": np.arange(rows) / 3}).fields[0].size for rows in (100, 64_000)]
    assert sizes == [FIRST_ID + 8, FIRST_ID + 20]


def test_extreme_numbers_give_values_between_0_and_1():
    values = [*np.linspace(0, 1, 101).tolist(), 1e30, -1e300, math.inf, -math.inf, math.nan]
    rows = encoded(fitted({"x": values}, numbers="value"), {"x": values})
    assert 0 <= rows.values.min() < rows.values.max() <= 1
    assert rows.ids[-2:, 0].tolist() == [FIRST_ID, MISSING]
    unit = np.repeat(np.linspace(0, 1, 11), 10)
    np.testing.assert_allclose(encoded(fitted({"x": unit}, numbers="value"), {"x": unit}).values[:, 0], unit)


def test_a_stray_word_leaves_a_column_numeric():
    log = small_log()
    log["price"][4], log["visits"][7] = "unknown", "many"
    found = prepared(log)
    assert kinds(found.encoder)["price"] == kinds(found.encoder)["visits"] == "numeric"
    assert "Column 'price' of the training log has 1 stray cell" in found.notices[0]
    with pytest.raises(UserError, match=r"column 'price': '\$"):
        encoded(found.encoder, log | {"price": [f"${price}" for price in log["price"]]})


@pytest.mark.parametrize(
    "spelling",
    [(-1, 1), (0.0, 1.0), (False, True), ("FALSE", "True"), ("no", "YES"), (" 0", "+1"), ("0,0", "1,0")],
)
def test_label_spellings(spelling):
    log = small_log()
    assert_same_log(prepared(log | {"click": [spelling[label] for label in log["click"]]}), prepared(log))


@pytest.mark.parametrize(
    ("cell", "problem"), [(2, "'2' is not a label"), (None, "empty"), (0.5, "'0.5'"), (-1, "is -1")]
)
def test_bad_label_names_column_value_and_row(cell, problem, tmp_path):
    log = small_log()
    log["click"][16] = cell
    with pytest.raises(UserError, match=rf"log\.csv, row 17 \(line 18\), column 'click': .*{problem}"):
        prepared(written(tmp_path / "log.csv", csv_text(log)))


def test_one_class():
    with pytest.raises(UserError, match="'click' has only one class: it is 0 from row 1 to row 60"):
        prepared(small_log() | {"click": [0] * 60})


MOMENTS = [datetime(2024, 2, 10, tzinfo=UTC) + timedelta(hours=7 * step) for step in range(40)]
TIME_FORMS = [
    lambda moment: moment,
    lambda moment: moment.replace(tzinfo=None),
    lambda moment: moment.astimezone(timezone(timedelta(hours=5))).isoformat(),
    lambda moment: int(moment.timestamp()),
    lambda moment: moment.timestamp() + 0.25,
    lambda moment: str(int(moment.timestamp()) * 1000),
    lambda moment: int(moment.timestamp()) * 10**9,
    lambda moment: round(moment.timestamp() / 86400 + 25569, 8),
    lambda moment: int(moment.strftime("%y%m%d%H")),
    *(
        lambda moment, form=form: moment.strftime(form)
        for form in (
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%MZ",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%Y%m%d%H%M%S",
        )
    ),
]


@pytest.mark.parametrize("spell", TIME_FORMS)
def test_times_give_hour_and_weekday(spell):
    log = {"time": [*map(spell, MOMENTS), None]}
    encoder = fitted(log)
    assert [field.name for field in encoder.fields] == ["time.hour", "time.weekday"]
    expected = [[FIRST_ID + moment.hour, FIRST_ID + moment.weekday()] for moment in MOMENTS] + [[MISSING] * 2]
    for data in (log, records(log), {"time": [*MOMENTS, None]}):
        assert encoded(encoder, data).ids.tolist() == expected


@pytest.mark.parametrize("spell", [lambda day: day, str, lambda day: int(day.strftime("%Y%m%d"))])
def test_dates_give_only_a_weekday(spell):
    log = {"date": [spell(date(2024, 1, day)) for day in range(1, 15)]}
    assert encoded(fitted(log), log).ids.tolist() == [[FIRST_ID + day % 7] for day in range(14)]


def test_time_format_settles_day_or_month():
    log = {"day": ["01/02/2024", "03/02/2024"]}
    assert encoded(fitted(log, time_format="%d/%m/%Y"), log).ids[:, 0].tolist() == [
        FIRST_ID + 3,
        FIRST_ID + 5,
    ]


def test_pandas_intervals_and_durations():
    frame = pd.DataFrame({"band": pd.cut([1, 5, 9, 5], 3), "wait": pd.to_timedelta([1.5, 2, 90, 2], "s")})
    encoder = fitted(dict(frame.items()))
    assert kinds(encoder) == {"band": "categorical", "wait": "numeric"}
    assert_same_rows(encoded(encoder, frame.to_dict("records")), encoded(encoder, frame))


def test_a_float_is_not_reread_under_a_decimal_comma():
    values, stray = cell_numbers([1.234, "1,5", "1.234", float("nan")], ",")
    np.testing.assert_array_equal(values, [1.234, 1.5, 1234, np.nan])
    assert not stray.any()
