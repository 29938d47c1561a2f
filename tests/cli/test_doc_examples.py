"""The manual's examples, run on small logs under the names that they use."""

import re
from pathlib import Path

import numpy as np
import pytest
from manual import PAGES, ROOT, blocks, commands
from pyarrow import csv, parquet

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.models import model_names, registry

LOGS = ["clicks.csv", "next_day.csv", "next_day.parquet", "tomorrow.parquet", "today.csv", "tuesday.csv"]
LOGS += ["april.parquet", "march/train.csv", "march/valid.csv", "march/test.csv"]
ELSEWHERE = re.compile(r"^serve |--scheduler|benchmarks/studies|SOURCE|MODEL_A")
"""Commands that do not end, need a cluster or the real data sets, or only show a form."""


def runnable(page):
    return [command for command in commands(page) if not ELSEWHERE.search(" ".join(command))]


def log(seed):
    table = synthetic_log(120, seed).select(["click", "device", "category", "price"])
    return table.rename_columns(["click", "user", "ad", "price"])


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("march").mkdir()
    Path("benchmarks").symlink_to(ROOT / "benchmarks")
    for seed, name in enumerate(LOGS):
        (csv.write_csv if name.endswith(".csv") else parquet.write_table)(log(seed), name)
    model_names()
    monkeypatch.setattr(registry, "_ARCHITECTURES", dict(registry._ARCHITECTURES))


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_commands(cli, page):
    for study in (code for code in blocks(page, "yaml") if code.startswith("# attention.yaml")):
        Path("attention.yaml").write_text(study.replace("seeds: [0, 1, 2]", "seeds: [0]"))
    for command in runnable(page):
        if "--warm-start" in command:
            clickwise.train("clicks.csv", model="fm", out=command[command.index("--warm-start") + 1])
        redirected = command[-2] == ">"
        result = cli(*(command[:-2] if redirected else command))
        assert result.code == 0, result.err
        if redirected:
            Path(command[-1]).write_text(result.out)
        if "--out" in command:
            assert Path(command[command.index("--out") + 1]).exists()


def run_python(page, **names):
    for code in blocks(ROOT / page, "python"):
        exec(code, names)
    return names


def test_readme_in_python():
    assert len(run_python("README.md")["probabilities"]) == 120
    assert clickwise.load("saved").summary["model"] == "auto"


def test_python_page(capsys):
    frame = log(0).to_pandas()
    names = run_python("docs/python.md", X=frame.drop(columns="click"), y=frame["click"])
    assert "deepfm 1.0 0." in capsys.readouterr().out
    assert clickwise.load("best").summary["model"] == names["search"].best_params_["model"]


def test_onnx_example():
    model = clickwise.train(log(0).drop_columns("ad"), model="fm")
    clickwise.export_onnx(model, "model.onnx")
    expected = model.predict([{"user": 204, "price": 1.5}, {"user": None, "price": None}])
    np.testing.assert_allclose(run_python("docs/deployment.md")["ctr"], expected, atol=1e-5)


def test_adding_a_model():
    run_python("docs/adding-a-model.md", __name__="squares")
    assert clickwise.train("clicks.csv", model="squares").summary["model"] == "squares"
