import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.csv import write_csv
from statsmodels.stats.proportion import proportion_confint

import clickwise
from clickwise.pipeline.diagnostics import diagnose
from clickwise.report.model_page import _intervals
from clickwise.rows import Rows

SIGNAL = "<script>$x^$"
SMALL = {"model.embedding_dim": 4, "train.epochs": 4, "train.batch_size": 256, "train.lr": 0.02}


def log(rows, seed):
    generator = np.random.default_rng(seed)
    signal, noise = generator.integers(6, size=(2, rows))
    columns = {"noise": [f"secret{n}" for n in noise], SIGNAL: [f"secret{s}" for s in signal]}
    return pa.table({**columns, "click": (generator.random(rows) < 0.05 + signal / 8).astype(int)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "attentive"
    config = SMALL | {"model.hidden": [8], "model.attention.kind": "mean"}
    clickwise.train(log(4000, 0), valid=log(2000, 1), model="deepfm", config=config, out=out)
    return out


def test_the_page_needs_only_the_models_folder(folder, cli, tmp_path):
    result = cli("report", folder, "--out", tmp_path / "m.html", "--json")
    assert any(
        one["text"].startswith(f"It leans most on {SIGNAL}") for one in json.loads(result.out)["findings"]
    )
    drawn = {path.stem for path in (tmp_path / "m_files").glob("*.svg")}
    assert drawn == {"learning-curves", "calibration", "permutation-importance", "attention"}
    page = (tmp_path / "m.html").read_text()
    assert "<script" not in page and "secret" not in page + (folder / "model.json").read_text()


def test_given_rows_show_a_model_that_has_drifted(folder, tmp_path):
    write_csv(
        (fresh := log(3000, 2)).set_column(2, "click", [np.arange(len(fresh)) % 20 == 0]), tmp_path / "d.csv"
    )
    report = clickwise.write_report(folder, data=tmp_path / "d.csv")
    assert report["diagnostics"]["rows"] == report["metrics"]["data"]["rows"] == 3000
    assert any("probabilities are off" in finding["text"] for finding in report["findings"])


def test_diagnostics_match_their_definitions_under_weights(folder):
    model = clickwise.load(folder)
    rows = next(model.encoder.encode(log(4000, 3), labels=True)).rows
    weights = np.where(rows.clicks > 0, 1, 5).astype(np.float32)
    found = diagnose(model, Rows(rows.ids, rows.values, rows.labels, weights), thorough=True)
    assert found["calibration"][-1]["observed"] == pytest.approx(0.675 / (0.675 + 5 * 0.325), abs=0.05)
    signal, noise = found["importance"]["columns"]
    assert signal["column"] == SIGNAL and signal["auc_drop"] == pytest.approx(0.26, abs=0.05)
    assert abs(noise["auc_drop"]) < 0.02
    assert [one["field"] for one in found["attention"]] == ["noise", SIGNAL]


def test_adaensembles_routing_adds_up_and_is_drawn(tmp_path):
    model = clickwise.train(log(2000, 0), model="adaensemble", config=SMALL | {"train.epochs": 1})
    routing = clickwise.write_report(model, tmp_path / "a.html")["diagnostics"]["routing"]
    traffic, flows, exits = (np.array(routing[key]) for key in ("traffic", "flows", "exits"))
    assert traffic.sum(axis=1) == pytest.approx(exits[::-1].cumsum()[::-1], abs=1e-6)
    assert flows.sum(axis=1) == pytest.approx(traffic[1:])
    assert {"alluvial", "expert-load", "exit-depths"} <= {
        path.stem for path in tmp_path.glob("a_files/*.svg")
    }


def test_calibration_intervals_are_clopper_pearson():
    rates = np.array([0, 0.02, 0.5, 1])
    bins = [{"predicted": 0.1, "observed": rate, "effective_rows": 73.5} for rate in rates]
    expected = proportion_confint(rates * 73.5, 73.5, 0.05, method="beta")
    np.testing.assert_allclose(_intervals(bins, 0.05)[2:], expected)
