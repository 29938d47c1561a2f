import csv

import numpy as np
import pyarrow as pa
import pytest

from clickwise.data.scores import write_scores
from clickwise.errors import UserError


def test_text_stays_text_and_scores_stay_exact(tmp_path):
    texts = ["=1+1", "@x", "-2+3", " +cmd", "\tx", "-2.5", "007", 'a,"b"\n', "a;=1", None]
    kept = pa.table({"=name": texts, "n": range(-1, 9), "tags": [["=a", "b"]] * 10})
    scores = np.random.default_rng(0).random(10, np.float32)
    chunks = [(scores[:7], kept[:7]), (scores[7:], kept[7:])]
    assert write_scores(tmp_path / "scores.csv", chunks, kept.column_names) == 10
    with (tmp_path / "scores.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n", "tags", "ctr"]
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:5]), *texts[5:9], ""]
    assert rows[0][1:3] == ["-1", "'=a|b"]
    assert np.array([row[3] for row in rows], np.float32).tolist() == scores.tolist()


def test_a_failure_leaves_the_earlier_file(tmp_path):
    def failing():
        yield np.zeros(1), None
        raise UserError("bad row")

    write_scores(path := tmp_path / "scores.csv", [(np.array([0.5]), None)])
    with pytest.raises(UserError, match="bad row"):
        write_scores(path, failing())
    with pytest.raises(UserError, match="name of the scores"):
        write_scores(path, [], ["CTR"])
    assert (path.read_text(), list(tmp_path.iterdir())) == ("ctr\n0.5\n", [path])
