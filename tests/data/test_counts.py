from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import small

from clickwise.data import counts as module
from clickwise.data.counts import LEVEL_STARTS, LEVELS, Counts, Folds, fit_counts
from clickwise.data.counts_config import CountConfig
from clickwise.data.counts_search import choose_combinations
from clickwise.errors import UserError
from clickwise.fields import FIRST_ID

PAIRS = [("a", "b"), ("c",), ("a", "b", "c")]


def fit(rows, combinations=PAIRS, earlier=None, **settings):
    return fit_counts(rows, small.FIELDS, combinations, CountConfig(**settings), seed=0, earlier=earlier)


def expected_ids(row, visible):
    """By plain counting among the rows that may be seen."""
    result = []
    for names in PAIRS:
        columns = ["abc".index(name) for name in names]
        seen = Counter(visible.labels[(visible.ids[:, columns] == row[columns]).all(axis=1)])
        others, clicks = (int((seen[label] >= LEVEL_STARTS).sum()) for label in (0, 1))
        result.append(FIRST_ID + others * LEVELS + clicks)
    return result


def test_a_training_row_counts_the_other_folds_and_a_new_row_counts_all(monkeypatch):
    monkeypatch.setattr(module, "CHUNK_ROWS", 128)
    rows, new = small.rows(600), small.rows(100, seed=1)
    counts, counted = fit(rows)
    for members in Folds(rows, 10, seed=0).members:
        others = rows[np.setdiff1d(np.arange(600), members)]
        assert counted.ids[members, 3:].tolist() == [expected_ids(row, others) for row in rows.ids[members]]
    assert counts.append_on_disk(new).ids[:, 3:].tolist() == [expected_ids(row, rows) for row in new.ids]


def test_with_a_time_column_a_row_counts_earlier_rows_only():
    rows = replace(small.rows(500), times=np.random.default_rng(0).permutation(np.arange(500) // 50))
    _, counted = fit(rows)
    expected = [
        expected_ids(row, rows[rows.times < time]) for row, time in zip(rows.ids, rows.times, strict=True)
    ]
    assert counted.ids[:, 3:].tolist() == expected


@pytest.mark.parametrize("max_keys", [20, 10_000])
def test_a_row_never_sees_its_own_label(max_keys):
    rows = small.rows(400)
    counts, counted = fit(rows, max_keys=max_keys)
    assert len(counts.keys) <= len(PAIRS) * max_keys
    for row in range(0, 400, 40):
        labels = rows.labels.copy()
        labels[row] = 1 - labels[row]
        assert np.array_equal(
            fit(replace(rows, labels=labels), max_keys=max_keys)[1].ids[row], counted.ids[row]
        )


def test_counting_on_equals_counting_all_at_once(tmp_path):
    rows = small.rows(600)
    grown, _ = fit(rows[400:], earlier=fit(rows[:400])[0])
    grown.write(tmp_path / "counts.parquet")
    read, whole = Counts.read(tmp_path / "counts.parquet", PAIRS, small.FIELDS), fit(rows)[0]
    assert np.array_equal(read.keys, whole.keys)
    assert np.array_equal(read.tallies, whole.tallies)


def test_the_search_finds_the_planted_pair():
    assert choose_combinations(small.rows(4000), small.FIELDS, CountConfig())[0] == ("a", "b")


def test_an_unknown_field_is_named():
    with pytest.raises(UserError, match=r"'aa'.*Did you mean 'a'"):
        fit(small.rows(50), [("aa",)])
