"""A log as people really save it gives the rows of the clean file, or a message that names the cause."""

import bz2
import gzip
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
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

from clickwise.data.limits import MAX_COLUMNS, MAX_ID_LENGTH, MAX_LINE_BYTES
from clickwise.errors import UserError

LOG = small_log()
CLEAN = csv_text(LOG)
HEADER, *LINES = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


def with_prices(spell, separator):
    return csv_text({**LOG, "price": [spell(price) for price in LOG["price"]]}, separator)


MESSY = {
    "tabs": csv_text(LOG, "\t"),
    "semicolons": csv_text(LOG, ";"),
    "pipes": csv_text(LOG, "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "no last line end": CLEAN.rstrip("\n"),
    "blank rows": lines("", HEADER, "", *LINES[:9], "  ", ",,,,", *LINES[9:], ",,,,", ""),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": lines(HEADER, *(line + "," for line in LINES)),
    "trailing separator in the header": lines(HEADER + ",", *LINES),
    "spaces": csv_text(LOG, " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "title": "Clicks, by site\n\n" + CLEAN,
    "padded title": "Report,,,,\nExported,today,,,\n,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + csv_text(LOG, ";"),
    "upper-case header": lines(HEADER.upper(), *LINES),
    "decimal commas": with_prices(lambda price: str(price).replace(".", ","), ";"),
    "thousands commas": with_prices(lambda price: f'"{price:,.2f}"', ","),
    "thousands points": with_prices(lambda price: f"{price:,.2f}".translate({44: 46, 46: 44}), ";"),
    "exponents": with_prices(lambda price: f"{price:.6E}", ","),
    "whole numbers as floats": csv_text({**LOG, "user": [float(user) for user in LOG["user"]]}),
    "NA for empty": CLEAN.replace(",\n", ",NA\n"),
    "separate accents": CLEAN.replace("é", "e\u0301", 3),
    "row numbers": lines("," + HEADER, *(f"{row},{line}" for row, line in enumerate(LINES))),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), compresslevel=1),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "JSON Lines": lines(*map(json.dumps, records(LOG))),
    "JSON Lines without nulls, of mixed types": lines(
        *(
            json.dumps({k: str(v) if n % 2 else v for k, v in row.items() if v is not None})
            for n, row in enumerate(records(LOG))
        )
    ),
    "gzipped JSON Lines": gzip.compress(lines(*map(json.dumps, records(LOG))).encode()),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return prepared(written(tmp_path_factory.mktemp("clean") / "log.csv", CLEAN))


def assert_like_clean(data, clean):
    assert_same_log(prepared(data), clean)
    assert_same_rows(encoded(clean.encoder, data), encoded(clean.encoder, LOG))


@pytest.mark.parametrize("name", MESSY)
def test_messy_file(name, clean, tmp_path):
    assert_like_clean(written(tmp_path / "it's [a] log.dat", MESSY[name]), clean)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda log: pd.DataFrame(log).convert_dtypes(),
        lambda log: pd.DataFrame(log).astype({"site": "category", "user": "category", "visits": object}),
        pl.DataFrame,
        lambda log: pl.LazyFrame(log).cast({"site": pl.Categorical}),
        pa.table,
        lambda log: pa.concat_tables([pa.table(log)[:7], pa.table(log)[7:]]),
        records,
    ],
)
def test_frames(convert, clean):
    assert_like_clean(convert(LOG), clean)


def test_parquet_and_shards(clean, tmp_path):
    pq.write_table(pa.table(LOG), tmp_path / "log.parquet")
    assert_like_clean(tmp_path / "log.parquet", clean)
    (folder := tmp_path / "shards").mkdir()
    written(folder / "_SUCCESS", "")
    written(folder / "part-2.csv", lines(HEADER, *LINES[:20]))
    written(folder / "part-9.csv", lines(HEADER))
    pq.write_table(pa.table(LOG)[20:].select([4, 3, 2, 1, 0]), folder / "part-10.parquet")
    assert_like_clean(folder, clean)
    assert_like_clean(folder / "part-*", clean)
    written(folder / "part-11.csv", "click,user\n1,100\n")
    with pytest.raises(UserError, match=r"no column 'site'.*part-11\.csv"):
        prepared(folder)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_setting(encoding, clean, tmp_path):
    path = written(tmp_path / "log.csv", CLEAN.encode(encoding))
    with pytest.raises(UserError, match=r"data\.encoding"):
        prepared(path)
    assert_same_log(prepared(path, encoding=encoding), clean)


def test_bad_byte_far_down(tmp_path):
    path = written(tmp_path / "log.csv", (CLEAN + lines(*LINES) * 40).encode() + b"1,100,caf\xe9,1.5,2\n")
    with pytest.raises(UserError, match=r"data\.encoding"):
        prepared(path)


BROKEN = {
    "": r"log\.csv is empty",
    HEADER: r"log\.csv has a header on line 1.*no rows",
    lines(HEADER, *LINES[:5], "", LINES[5] + ",9", *LINES): r"log\.csv, line 8 has 6 cells",
    lines(HEADER, LINES[0] + ",9", *LINES): r"line 2 has 6 cells",
    lines(HEADER, *(line + ",9" for line in LINES)): r"line 2 has 6 cells",
    lines(HEADER, *LINES, "1,100"): r"line 62 has 2 cells",
    lines(HEADER, *LINES[:3], '1,100,mail,2.5,"4', *LINES): r"line 5 opens a quote",
    lines(HEADER, '1,100,"mail,2.5,4', *LINES[:3], '1,100,mail",2.5,4', *LINES): r"line 2 opens a quote",
    lines(HEADER, '1,100,"mail,2.5,4', *LINES): r"line 2 .*quote",
    lines(*LINES): r"no header.*data\.columns",
    lines("click,user,USER", "1,2,3"): r"Two columns",
    lines("bought,flag", "1,y", "0,n", "1,y"): r"--label.*bought, flag",
    lines("click,label,a", "1,0,a", "0,1,a"): r"Both 'label' and 'click'",
    lines("click", "1", "0"): r"no column to learn from",
    lines("click;price", "1;1,234", "0;2,500"): r"'1,234'.*data\.decimal",
    lines("click,day", "1,01/02/2024", "0,03/02/2024"): r"'01/02/2024'.*data\.time_format",
    lines('{"click": 1, "a": 1}', '{"click": 0, "a'): r"JSON Lines",
    "PK\x03\x04...": r"zip archive or a workbook",
    "PAR1 cut short": r"Cannot read .*log\.csv",
    gzip.compress(CLEAN.encode())[:200]: r"Cannot read .*log\.csv",
    lines(",".join(["click", *map("c{}".format, range(MAX_COLUMNS))])): r"limit is 4,096",
    lines(HEADER, *LINES, f"1,100,{'x' * (MAX_ID_LENGTH + 1)},1,1"): r"line 62\), column 'site'.*limit",
    lines(HEADER, "x" * (MAX_LINE_BYTES + 1)): r"line over the limit",
}


@pytest.mark.parametrize(("text", "message"), BROKEN.items(), ids=range(len(BROKEN)))
def test_broken_file(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        prepared(written(tmp_path / "log.csv", text))


@pytest.mark.parametrize(
    "data", ["absent.csv", "absent-*.csv", 7, {"click": 1}, [], [[1, 2]], np.zeros((2, 2))]
)
def test_not_a_log(data):
    with pytest.raises(UserError):
        prepared(data)


def test_cells_may_hold_separators_and_line_breaks(tmp_path):
    texts = ["one,\ntwo, three", 'a "b"', "=1+1", "<script>'; DROP TABLE x;--"] * 3
    frame = pd.DataFrame({"click": [0, 1] * 6, 'the "text"; --': texts})
    frame.to_csv(tmp_path / "log.csv", index=False)
    encoder = prepared(tmp_path / "log.csv", categorical='the "text"; --').encoder
    assert set(encoder.vocabularies['the "text"; --'].texts.to_pylist()) == set(texts)


def test_a_row_of_missing_values_is_scored(clean, tmp_path):
    path = written(tmp_path / "rows.csv", "user,site,price,visits\n,,,\n100,mail,1,1\n,,,\n")
    assert (encoded(clean.encoder, path).ids == 0).all(axis=1).tolist() == [True, False, True]


def test_scoring_columns_in_any_order_and_case(clean, tmp_path):
    shuffled = {name.upper(): LOG[name] for name in ("visits", "price", "site", "user")} | {"x": LOG["user"]}
    for data in (shuffled, records(shuffled), written(tmp_path / "rows.csv", csv_text(shuffled))):
        assert_same_rows(encoded(clean.encoder, data), encoded(clean.encoder, LOG))
    del shuffled["SITE"]
    for data in (shuffled, records(shuffled), written(tmp_path / "rows.csv", csv_text(shuffled))):
        with pytest.raises(UserError, match="no column 'site'"):
            encoded(clean.encoder, data)


def test_headerless_file_with_named_columns(clean, tmp_path):
    found = prepared(written(tmp_path / "log.csv", lines(*LINES)), columns=list(LOG))
    assert_same_log(found, clean)
    unlabelled = written(tmp_path / "rows.csv", lines(*(line[2:] for line in LINES)))
    for path in (unlabelled, written(tmp_path / "headed.csv", CLEAN)):
        assert_same_rows(encoded(found.encoder, path), encoded(clean.encoder, LOG))


def test_criteo_layout_suggests_its_preset(tmp_path):
    rows = ["\t".join([str(row % 2), *[str(row % 3)] * 13, *[f"{row % 4:08x}"] * 26]) for row in range(24)]
    path = written(tmp_path / "train.txt", lines(*rows))
    with pytest.raises(UserError, match=r"data\.preset=criteo"):
        prepared(path)
    found = kinds(prepared(path, preset="criteo", categorical="I1", ignore="I2").encoder)
    assert (found["I1"], found["I3"], found["C26"], len(found)) == (
        "categorical",
        "numeric",
        "categorical",
        38,
    )


def test_libfm_with_one_index_per_field(tmp_path):
    rows = [f"{row % 2 * 2 - 1} {row % 3}:1 {10 + row // 4}:1 # note" for row in range(12)]
    path = written(tmp_path / "log.libfm", lines(*rows))
    found = prepared(path, path)
    assert kinds(found.encoder) == {"field_1": "categorical", "field_2": "categorical"}
    assert found.train.labels.tolist() == [0, 1] * 6
    assert_same_rows(
        encoded(found.encoder, [{"field_1": 2, "field_2": 11}]), encoded(found.encoder, path)[5:6]
    )
    for line, message in (
        ("1 2:1", "2 entries"),
        ("1 2:1 x", "not of the form"),
        ("1 2:1 11:3", "other than 1"),
    ):
        with pytest.raises(UserError, match=f"line 2 .*{message}"):
            encoded(found.encoder, written(tmp_path / "bad", lines(rows[0], line)))


def test_libsvm_with_values_or_bags(tmp_path):
    path = written(tmp_path / "values", lines("1 1:0.5 3:2.5", "0 3:1.5 4:1", "1 1:0.25", "0"))
    encoder = prepared(path, path, ignore="feature_4").encoder
    dense = {"feature_1": [0.5, 0, 0.25, 0], "feature_3": [2.5, 1.5, 0, 0]}
    assert_same_rows(encoded(encoder, path), encoded(fitted(dense), dense))
    path = written(tmp_path / "bags", lines("1 1:1 3:1", "0 3:1", "0"))
    assert encoded(prepared(path, path).encoder, path).ids.tolist() == [[3, 2], [0, 2], [0, 0]]
