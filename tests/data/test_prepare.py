"""Hold-out, vocabularies, weights, warm starts and the cache."""

import os
import stat
import subprocess
import sys
import time

import numpy as np
import pyarrow.csv
import pytest
from data_helpers import (
    assert_same_log,
    assert_same_rows,
    csv_text,
    encoded,
    fitted,
    prepared,
    small_log,
    written,
)

from clickwise.data import prepare, scratch
from clickwise.data.cache import cache_folder
from clickwise.data.holdout import hold_out
from clickwise.data.synthetic import synthetic_log, synthetic_log_with_truth
from clickwise.errors import UserError
from clickwise.fields import FIRST_ID, UNKNOWN
from clickwise.training.metrics import auc


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLICKWISE_CACHE", str(tmp_path / "cache"))
    return lambda: sorted(path.name for path in cache_folder().iterdir() if path.is_dir())


@pytest.mark.parametrize(("rows", "clicks"), [(5, 2), (1000, 2), (1000, 300), (3_000_000, 50)])
def test_hold_out_has_both_classes_on_both_sides(rows, clicks):
    labels = np.arange(rows) < clicks
    held, _ = hold_out(labels, None, None)
    assert labels[held].sum() == max(1, round(clicks / 10))
    assert (~labels[held]).sum() == max(1, round((rows - clicks) / 10))
    assert rows < 1000 or 0.45 < np.flatnonzero(held & ~labels).mean() / rows - clicks / rows / 2 < 0.55


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 1], [0, 1, 0, 1, 0]])
def test_a_few_rows(labels):
    found = prepared({"click": labels, "x": np.arange(len(labels)) / 2, "same": ["a"] * len(labels)})
    assert set(found.train.labels) == {0, 1}
    assert len(found.valid) > 0
    assert len(prepared({"click": labels, "same": [1.5] * len(labels)}).encoder.fields) == 1


def test_vocabulary_and_bins_see_training_rows_only():
    log = {
        "click": np.arange(100) % 2,
        "user": np.arange(100),
        "day": np.arange(100),
        "x": np.arange(100) + 0.5,
    }
    found = prepared(log, categorical="user", time="day")
    assert set(found.valid.ids[:, 0]) == {UNKNOWN}
    assert sorted(found.train.ids[:, 0]) == list(range(FIRST_ID, FIRST_ID + 90))
    assert max(found.encoder.inputs[1].edges) < 80


def test_the_latest_rows_validate():
    hours = np.random.default_rng(0).permutation(200) // 4
    log = small_log(200) | {"at": 1_700_000_000 + 3600 * hours}
    found = prepared(log, time="at", valid_fraction=0.25)
    assert (len(found.valid), found.valid.times.min()) == (50, found.train.times.max())
    assert [field.name for field in found.encoder.fields[-2:]] == ["at.hour", "at.weekday"]
    assert "drawn at random" in prepared(log | {"click": hours < 9}, time="at").notices[-1]
    with pytest.raises(UserError, match=r"Row 200, column 'at'.*not a time"):
        prepared(log | {"at": [*log["at"][1:].tolist(), None]}, time="at")


def test_rare_ids():
    log = {"a": list("xxxxyyyzzw"), "b": list("pppppqqqqr")}

    def kept(**settings):
        return ["".join(own.texts.to_pylist()) for own in fitted(log, **settings).vocabularies.values()]

    assert kept() == ["xyzw", "pqr"]
    assert kept(min_count=2) == ["xyz", "pq"]
    assert kept(max_ids=4) == ["xy", "pq"]
    assert kept(min_count=9) == ["", ""]


def test_negative_rate_restores_the_click_rate_unless_a_log_is_unsampled():
    sampled = {"click": np.arange(1090) < 100, "site": np.arange(1090) % 7}
    full = {"click": np.arange(1000) < 10, "site": np.arange(1000) % 7}
    found = prepared(sampled, test=full, negative_rate=0.1)
    for rows in (found.train, found.valid, found.test, encoded(found.encoder, sampled, labels=True)):
        assert np.average(rows.labels, weights=rows.weights) == pytest.approx(0.01)
    assert "negative_rate is not applied" in found.notices[-1]


def test_weights():
    log = small_log() | {"w": np.arange(60) / 4}
    found = prepared(log, log, small_log(), weight="w", negative_rate=0.5)
    expected = log["w"] * np.where(log["click"], 1, 2)
    assert found.train.weights.tolist() == found.valid.weights.tolist() == expected.tolist()
    assert "has no column 'w'" in found.notices[-1]
    for bad in (-1, np.nan, np.inf):
        with pytest.raises(UserError, match=r"Row 60, column 'w'.*not a weight"):
            prepared(log | {"w": np.r_[np.ones(59), bad]}, weight="w")
    with pytest.raises(UserError, match="0 for all rows of one class"):
        prepared(log | {"w": log["click"]}, weight="w")


def test_crosses_give_each_combination_an_id():
    log = small_log(300)
    found = prepared(log, crosses=[["user", "SITE"]])
    field, ids = found.encoder.fields[-1], found.train.ids
    assert (field.name, field.crossed) == ("user x site", True)
    assert (
        len(np.unique(ids[:, -1]))
        == len(np.unique(ids[:, :2], axis=0))
        == len(np.unique(ids[:, [0, 1, -1]], axis=0))
    )
    assert FIRST_ID <= ids[:, -1].min() < ids[:, -1].max() < field.size
    with pytest.raises(UserError, match=r"data\.crosses names 'sight'"):
        prepared(log, crosses=[["user", "sight"]])


def test_warm_start_appends_to_vocabularies():
    old, new = small_log(), small_log(seed=1)
    new |= {"user": [user + 6 for user in new["user"]], "price": [1.0] * 60, "extra": old["site"]}
    base = prepared(old, old, crosses=[["user", "site"]]).encoder
    grown = prepared(new, base=base)
    assert_same_rows(encoded(grown.encoder, old), encoded(base, old))
    assert grown.encoder.fields[0].size == base.fields[0].size + 6
    assert UNKNOWN not in grown.train.ids[:, 0]
    assert grown.key != prepared(new).key


def test_spilling_to_disk_changes_nothing(cache, tmp_path, monkeypatch):
    log = synthetic_log(70_000)
    expected = prepared(log)
    assert cache() == []
    pyarrow.csv.write_csv(log, tmp_path / "log.csv")
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 1000)
    found = prepared(tmp_path / "log.csv", test=log)
    assert_same_log(found, expected)
    assert_same_rows(found.test, encoded(expected.encoder, log, labels=True))
    assert isinstance(found.train.ids.base, np.memmap)


def test_cache_is_keyed_on_content_and_settings(cache, tmp_path, monkeypatch):
    text = csv_text(small_log())
    path = written(tmp_path / "log.csv", text)
    first, stamp = prepared(path), path.stat()
    assert stat.S_IMODE(cache_folder().stat().st_mode) == 0o700
    with monkeypatch.context() as patch:
        patch.setattr(prepare, "_encode", None)
        assert_same_log(prepared(written(tmp_path / "copy.csv", text)), first)
    written(path, text.replace("mail", "post"))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert "post" in prepared(path).encoder.vocabularies["site"].texts.to_pylist()
    assert len({prepared(path, bins=3).key, prepared(path, path).key, *cache()}) == 4


def test_damaged_entries_and_drafts_are_replaced(cache, tmp_path):
    path = written(tmp_path / "log.csv", csv_text(small_log()))
    key = prepared(path).key
    written(cache_folder() / key / "train.ids", "cut")
    for name in (f"{key}.draft", f"{'0' * 32}.draft", "not ours"):
        (cache_folder() / name).mkdir()
    assert_same_log(prepared(path), prepared(small_log()))
    assert cache() == sorted([key, "not ours"])


def test_least_recently_used_entries_are_pruned(cache, tmp_path, monkeypatch):
    paths = [written(tmp_path / f"{seed}.csv", csv_text(small_log(seed=seed))) for seed in range(3)]
    first, second = prepared(paths[0]), prepared(paths[1])
    size = sum(path.stat().st_size for path in (cache_folder() / first.key).iterdir())
    monkeypatch.setenv("CLICKWISE_CACHE_GB", str(2.5 * size / 1e9))
    for entry in (first, second):
        os.utime(cache_folder() / entry.key, (1, 1))
    prepared(paths[0])
    third = prepared(paths[2])
    assert cache() == sorted([first.key, third.key])
    assert_same_log(second, prepared(small_log(seed=1)))


def test_a_full_disk_is_a_clear_error(cache, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(prepare.RowFiles, "append", full)
    with pytest.raises(UserError, match=r"No space left.*CLICKWISE_CACHE"):
        prepared(written(tmp_path / "log.csv", csv_text(small_log())))
    assert cache() == []


WRITER = """
import sys, time
from clickwise.data import prepare
from clickwise.data.config import DataConfig
finish = prepare.RowFiles.finish
def announce(self):
    print("writing", flush=True)
    time.sleep(float(sys.argv[2]))
    return finish(self)
prepare.RowFiles.finish = announce
found = prepare.prepare(sys.argv[1], DataConfig())
list(found.encoder.encode(sys.argv[1], labels=True))
print(len(found.train), *{"pandas", "torch"} & set(sys.modules))
"""


def test_after_a_kill_one_of_the_waiting_processes_writes_the_entry(cache, tmp_path):
    log = small_log() | {"tags": ["a|b", "c"] * 30, "at": [f"2024-01-{1 + row % 9:02}" for row in range(60)]}
    path = written(tmp_path / "log.csv", csv_text(log))

    def start(pause):
        return subprocess.Popen(
            [sys.executable, "-c", WRITER, path, str(pause)], stdout=subprocess.PIPE, text=True
        )

    with start(60) as killed:
        assert killed.stdout.readline() == "writing\n"
        waiting = [start(0.2), start(0.2)]
        time.sleep(0.3)
        killed.kill()
    outputs = sorted(process.communicate(timeout=120)[0] for process in waiting)
    assert outputs == ["54\n", "writing\n54\n"]
    assert cache() == [prepared(path).key]


def test_synthetic_log_is_seeded_and_true_to_its_probabilities():
    table, truth = synthetic_log_with_truth(20_000, seed=1)
    clicks = table["click"].to_numpy()
    assert table == synthetic_log(20_000, seed=1) != synthetic_log(20_000, seed=2)
    for rows in (truth < 0.2, truth > 0.5):
        assert clicks[rows].mean() == pytest.approx(truth[rows].mean(), abs=0.02)
    assert auc(clicks, truth) > 0.75
