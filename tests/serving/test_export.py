import csv
import os

import numpy as np
import onnx
import onnxruntime
import pytest
import shipped

import clickwise
from clickwise.errors import UserError
from clickwise.serving import export, onnx_encoding
from clickwise.serving.onnx_inputs import feeds


def test_command_line_python_http_and_onnx_agree(cli, serve, tmp_path):
    model, rows = shipped.blend(), shipped.awkward_rows()
    over_http = serve(model).post("/predict", json={"rows": rows}).json()["ctr"]
    folder, log, file = tmp_path / "served", tmp_path / "rows.csv", tmp_path / "model.onnx"
    with log.open("w", newline="", encoding="utf-8") as opened:
        writer = csv.DictWriter(opened, ["id", *rows[0]])
        writer.writeheader()
        writer.writerows(row | {"id": number} for number, row in enumerate(rows))
    assert cli("predict", folder, log, "--out", tmp_path / "scores.csv").code == 0
    exported = cli("export", folder, "--out", file)
    assert exported.code == 0 and "past_clicks" in exported.out

    session, cells = (
        onnxruntime.InferenceSession(file),
        list(csv.DictReader(log.read_text("utf-8").splitlines())),
    )
    assert [(one.name, one.shape) for one in session.get_inputs()] == [(name, ["N"]) for name in rows[0]]
    given = {
        one.name: np.array([row[one.name] for row in cells], object)
        if one.type == "tensor(string)"
        else np.array([row[one.name] or "nan" for row in cells], np.float32)
        for one in session.get_inputs()
    }
    expected = model.predict(rows)
    assert expected.std() > 0.02
    for found in (over_http, np.loadtxt(tmp_path / "scores.csv", skiprows=1), session.run(None, given)[0]):
        np.testing.assert_allclose(found, expected, atol=1e-5, rtol=0)
    onnx.checker.check_model(file, full_check=True)
    assert {opset.domain for opset in onnx.load(file).opset_import} == {"", "ai.onnx.ml"}
    assert os.fsencode(clickwise.__path__[0]) not in file.read_bytes()


def test_times_histories_vectors_hashes_and_crosses(tmp_path):
    model, log = shipped.rich(), shipped.rich_log(200, seed=4)
    exported = clickwise.export_onnx(model, tmp_path / "model.onnx")
    described = {one.name: (one.type, one.shape) for one in exported.inputs}
    assert described["history"] == ("string", ["N", 4]) and described["history_times"] == ("double", ["N", 4])
    assert described["seen_at"] == ("double", ["N"]) and described["taste"] == ("float", ["N", 3])
    ids = [one.name for one in exported.inputs if one.type == "string" and one.width is None]
    records = [
        row | {name: str(row[name]) for name in ids} | {"seen_at": seconds}
        for row, seconds in zip(log.to_pylist(), log["seen_at"].cast("int64").to_pylist(), strict=True)
    ]
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feeds(exported.inputs, records))[
        0
    ]
    np.testing.assert_allclose(found, model.predict(log), atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def oddly_named():
    """Only numbers, in columns that are named like the graph's own tensors."""
    rng = np.random.default_rng(0)
    log = {name: rng.normal(size=400) for name in ("ctr", "~0", "ids", "a b/ü")}
    return shipped.trained(log | {"click": log["ctr"] + rng.normal(size=400) > 0}, "lr")


def test_any_column_name_is_kept(oddly_named, tmp_path):
    clickwise.export_onnx(oddly_named, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert [one.name for one in session.get_inputs()] == ["ctr", "~0", "ids", "a b/ü"]
    assert [one.name for one in session.get_outputs()] == ["ctr_"]


def test_a_file_that_disagrees_never_replaces_the_earlier_one(oddly_named, monkeypatch, tmp_path):
    (tmp_path / "model.onnx").write_text("earlier")
    monkeypatch.setattr(onnx_encoding, "MISSING", 3)
    with pytest.raises(UserError, match="differ from the model's"):
        clickwise.export_onnx(oddly_named, tmp_path / "model.onnx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_model_too_large_for_one_file_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(export, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="2 GiB"):
        clickwise.export_onnx(shipped.deepfm(), tmp_path / "model.onnx")


def test_out_never_replaces_another_kind_of_file(cli, tmp_path):
    shipped.deepfm().save(tmp_path / "model")
    (tmp_path / "log.csv").write_text("precious")
    for out in (tmp_path / "log.csv", tmp_path / "model" / "model.json", tmp_path):
        before = out.is_file() and out.read_bytes()
        assert cli("export", tmp_path / "model", "--out", out).code == 2
        assert before == (out.is_file() and out.read_bytes())
