"""Which role a column gets with no settings."""

import numpy as np
import pandas as pd
import pytest
import yaml
from data_helpers import assert_same_log, csv_text, fitted, kinds, prepared, small_log, written

from clickwise.data.config import DataConfig
from clickwise.data.sample import SAMPLE_ROWS
from clickwise.errors import UserError

ROWS = 5000
QUANTITIES = {
    "poisson": lambda random: random.poisson(1.2, ROWS),
    "wide poisson": lambda random: random.poisson(30, ROWS),
    "geometric": lambda random: random.geometric(0.05, ROWS),
    "bell": lambda random: random.normal(40, 12, ROWS).astype(int),
    "heavy tail": lambda random: random.lognormal(7, 2, ROWS).astype(int),
    "mostly zero": lambda random: random.geometric(0.02, ROWS) * (random.random(ROWS) < 0.2),
    "multiples of five": lambda random: random.poisson(20, ROWS) * 5,
    "with an outlier": lambda random: np.r_[random.poisson(30, ROWS - 1), 1e30],
    "large floats": lambda random: random.choice([1e8, 2e8, 3e8], ROWS).astype(np.float32),
    "few with an outlier": lambda random: np.r_[random.integers(3, size=ROWS - 1), 1e30],
    "fractions": lambda random: random.choice([0.5, 1, 2], ROWS),
}
IDS = {
    "uniform": lambda random: random.integers(0, 500, ROWS),
    "popular and rare": lambda random: random.permutation(10_000)[random.zipf(1.3, ROWS) % 10_000],
    "dense and shuffled": lambda random: random.permutation(100)[random.zipf(1.3, ROWS) % 100],
    "hashes": lambda random: random.integers(2**62, size=3000)[random.integers(3000, size=ROWS)],
    "a few codes": lambda random: random.choice([200, 301, 404], ROWS),
    "ranks after an offset": lambda random: 5000 + random.geometric(0.1, ROWS),
    "postcodes": lambda random: [f"{code:05}" for code in random.poisson(300, ROWS)],
    "hexadecimal": lambda random: [
        f"{code * 2654435761 % 2**32:08x}" for code in random.zipf(1.5, ROWS) % 99
    ],
}


@pytest.mark.parametrize("shape", [*QUANTITIES, *IDS])
def test_unnamed_integers(shape):
    values = (QUANTITIES | IDS)[shape](np.random.default_rng(0))
    assert kinds(fitted({"x": values})) == {"x": "categorical" if shape in IDS else "numeric"}


@pytest.mark.parametrize(("jumps", "kind"), [(True, "categorical"), (False, "numeric")])
def test_clicks_tell_ranked_ids_from_counts(jumps, kind):
    random = np.random.default_rng(0)
    values = random.geometric(0.05, ROWS)
    rates = random.uniform(0.1, 0.7, values.max() + 1)[values] if jumps else 0.7 / np.sqrt(values)
    assert kinds(prepared({"click": random.random(ROWS) < rates, "x": values}).encoder) == {"x": kind}


def test_names_count_and_settings_overrule():
    values = np.random.default_rng(0).poisson(30, 300)
    log = dict.fromkeys(["userId", "adid", "campaign", "age_group", "bid", "num_items", "user_age"], values)
    assert list(kinds(fitted(log)).values()) == ["categorical"] * 4 + ["numeric"] * 3
    found = kinds(fitted(log, numeric="USERID", categorical=["bid"], ignore="adid"))
    assert (found["userId"], found["bid"], "adid" in found) == ("numeric", "categorical", False)
    with pytest.raises(UserError, match=r"data\.ignore names 'campain'.*Did you mean 'campaign'"):
        fitted(log, ignore="campain")


def test_useless_columns_are_left_out_and_named():
    useless = {"request": [f"r{row}" for row in range(60)], "row": range(60), "same": ["x"] * 60}
    useless |= {"flat": [1.5] * 60, "blank": [None] * 60, "nested": [{"a": 1}] * 60, "none": [[]] * 60}
    found = prepared(small_log() | useless)
    assert list(kinds(found.encoder)) == ["user", "site", "price", "visits"]
    assert sorted(notice.split("'")[1] for notice in found.notices) == sorted(useless)
    assert "Column 'request' is left out: it is unique on every row." in found.notices
    assert len(prepared(small_log() | useless, categorical="same", numeric="flat").encoder.fields) == 6


def test_the_first_rows_of_a_sorted_log_do_not_decide():
    rows = SAMPLE_ROWS + 20_000
    late = np.arange(rows) >= rows - 500
    log = {
        "day": late.astype(int),
        "user": np.arange(rows) % 30_000,
        "x": np.where(late, np.arange(rows) / 7, np.nan),
    }
    assert kinds(fitted(log)) == {"day": "categorical", "user": "categorical", "x": "numeric"}


@pytest.mark.parametrize("numbers", ["bins", "value"])
def test_a_column_that_gives_away_the_label(numbers):
    log = small_log(400)
    clicks = np.array(log["click"])
    log |= {"dwell": clicks * np.linspace(0.5, 9, 400), "landing": np.where(clicks, "page", "")}
    warnings = [notice for notice in prepared(log, numbers=numbers).notices if notice.startswith("WARNING")]
    assert [warning.split("'")[1] for warning in warnings] == ["dwell", "landing"]


def test_slips_of_spelling_and_units_are_pointed_out():
    log = small_log()
    log["site"][:2], log["price"] = ["MAIL"] * 2, [f"{price} kg" for price in log["price"]]
    notices = "\n".join(prepared(log).notices)
    assert "both 'mail' and 'MAIL'" in notices
    assert "'price' is read as categorical, because its numbers have a unit" in notices


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"catgorical": []}, "Did you mean 'categorical'"),
        ({"numeric": "a", "ignore": "A"}, "in both 'numeric' and 'ignore'"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"preset": "criteu"}, "Did you mean 'criteo'"),
        ({"negative_rate": 0}, "data.negative_rate"),
        ({"crosses": [["a"]]}, "data.crosses"),
    ],
)
def test_bad_settings(given, message):
    with pytest.raises(UserError, match=message):
        DataConfig.parse(given, "data")


def test_inspect_prints_a_config_that_gives_the_same_rows(cli, tmp_path):
    log = small_log() | {
        "no": ["x"] * 60,
        "a: 'b' #\n😀": ["p", "q", "r"] * 20,
        "1e3": [f"2024-01-{1 + row // 3:02} {row % 24:02}:00" for row in range(60)],
        "user_history": ["100|101", "", "102"] * 20,
        "user_history_ts": ["5|9", "", "7"] * 20,
        "text": ["0.5 0.25 1", "1 2.5 0"] * 30,
    }
    pd.DataFrame(log).to_csv(path := tmp_path / "log.csv", index=False)
    result = cli("inspect", path, "--set", "data.bins=4")
    assert result.code == 0
    assert "# integers, named like an id; 12 ids" in result.out
    settings = yaml.safe_load(result.out)["data"]
    assert (settings["ignore"], settings["numeric"], settings["vectors"]) == (
        ["no"],
        ["price", "visits"],
        ["text"],
    )
    assert settings["lists"]["user_history"] == {
        "separator": "|",
        "shares": "user",
        "times": "user_history_ts",
    }
    assert_same_log(prepared(path, **settings), prepared(path, bins=4))
    again = cli("inspect", path, "--config", written(tmp_path / "config.yaml", result.out))
    assert yaml.safe_load(again.out) == {"data": settings}


def test_inspect_refuses_clearly(cli, tmp_path):
    result = cli("inspect", written(tmp_path / "log.csv", csv_text(small_log())), "--label", "clik")
    assert (result.code, result.out) == (2, "")
    assert "Did you mean 'click'" in result.err


@pytest.mark.parametrize(
    ("path", "preset", "numeric"),
    [
        ("frappe/valid.csv", None, 0),
        ("movielens/valid.csv", None, 0),
        ("avazu/train.csv", None, 0),
        ("criteo/train.csv", None, 13),
        ("ipinyou/train.libfm", None, 0),
        ("native/frappe.libfm", None, 0),
        ("native/avazu_train.csv", None, 0),
        ("native/avazu_train.csv", "avazu", 0),
        ("native/criteo_train.txt", "criteo", 13),
    ],
)
def test_real_logs(real_data, path, preset, numeric):
    found = prepared(real_data / path, preset=preset)
    quantities = [name for name, kind in kinds(found.encoder).items() if kind != "categorical"]
    assert quantities == [f"I{number + 1}" for number in range(numeric)]
    assert not any(notice.startswith("WARNING") for notice in found.notices)
