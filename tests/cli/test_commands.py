import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import small
import yaml

import clickwise
from clickwise.data.synthetic import synthetic_log

TINY = [part for key, value in small.TINY.items() for part in ("--set", f"{key}={value}")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    for seed, name in enumerate(["train", "test"]):
        synthetic_log(2000, seed).to_pandas().to_csv(folder / f"{name}.csv", index=False)
    clickwise.train(folder / "train.csv", model="deepfm", config=small.TINY, out=folder / "model")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_train_prints_one_object_that_evaluate_confirms(cli, tmp_path):
    result = cli(
        "train", "train.csv", "--test", "test.csv", "--model", "dcn", "--out", tmp_path, "--json", *TINY
    )
    summary = json.loads(result.out)
    assert (summary["model"], summary["epochs"]) == ("dcn", 2)
    assert min(summary["seconds"], summary["parameters"], summary["flops"]) > 0
    assert "rows/s" in result.err
    measured = json.loads(cli("evaluate", tmp_path, "test.csv", "--group", "site", "--json").out)
    assert 0.4 < measured.pop("group_auc") < 1
    assert measured == pytest.approx(summary["metrics"]["test"])


def test_a_new_process_scores_raw_rows_in_order(tmp_path):
    log = pd.read_csv("test.csv")
    log.drop(columns="click").iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "rows.parquet")
    arguments = [
        "predict",
        "model",
        tmp_path / "rows.parquet",
        "--out",
        tmp_path / "scores.csv",
        "--keep",
        "AD_ID",
    ]
    subprocess.run([sys.executable, "-m", "clickwise", *arguments], check=True)
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores.AD_ID.tolist() == log.ad_id.tolist()
    np.testing.assert_allclose(scores.ctr, clickwise.load("model").predict(log), atol=1e-6)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv --out new", "absent.csv"),
        ("train train.csv --out new --label clik", "Did you mean 'click'"),
        ("train train.csv --out new --model deepfn", "Did you mean 'deepfm'"),
        ("train train.csv --out new --set epochs", "KEY=VALUE"),
        ("train train.csv --out new --config absent.yaml", "absent.yaml"),
        ("train train.csv --out new --time-budget -1", "positive"),
        ("train train.csv --out new --model fm --set model.embedding_dim=10000000000", "GiB"),
        ("train train.csv --out model", "--overwrite"),
        ("train train.csv --out model --resume --seed 4", "--overwrite"),
        ("train train.csv --out . --overwrite", "not a model"),
        ("train train.csv --out test.csv --overwrite", "is a file"),
        ("train train.csv --out test.csv/model", "is a file"),
        ("predict absent test.csv --out new", "not a saved model"),
        ("predict model test.csv --out test.csv", "would replace"),
        ("predict model test.csv --out model/model.json", "would replace"),
        ("predict model test.csv --out new --keep nothing", "nothing"),
        ("evaluate model test.csv --group nothing", "nothing"),
        ("tune train.csv --out new", "Name the model"),
        ("tune train.csv --model lr --out test.csv", "not written by"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(cli, folder, command, message):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before, result = contents(), cli(*command.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err.splitlines()[-1]
    assert contents() == before


def test_an_option_takes_several_values_and_a_log_several_files(cli, tmp_path):
    assert (
        cli(
            "predict", "model", "train.csv", "test.csv", "--keep", "site", "age", "--out", tmp_path / "s.csv"
        ).code
        == 0
    )
    scores = pd.read_csv(tmp_path / "s.csv")
    assert (list(scores), len(scores)) == (["site", "age", "ctr"], 4000)


def test_models_lists_every_name(cli):
    names = {model["name"] for model in json.loads(cli("models", "--json").out)}
    assert {"auto", "lr", "deepfm", "adaensemble", "dsin"} < names
    assert len(names) >= 27
    assert "deepfm" in cli("models").out


def test_tune_resumes_and_writes_the_settings_of_its_best_trial(cli, tmp_path):
    best = tmp_path / "a b?%.yaml"
    command = ["tune", "train.csv", "--model", "fm", "--out", best, "--set", "train.epochs=2", "--json"]
    first, second = cli(*command, "--trials", 2), cli(*command, "--trials", 3)
    assert [result.err.count("trial ") for result in (first, second)] == [2, 1]
    assert yaml.safe_load(best.read_text())["train"]["epochs"] == 2
    again = json.loads(cli("train", "train.csv", "--config", best, "--out", tmp_path / "model", "--json").out)
    assert again["metrics"]["valid"] == json.loads(second.out)["metrics"]


def test_the_demo_says_that_it_is_synthetic_and_writes_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("clickwise.cli.demo.TRAIN_ROWS", 1500)
    result = cli("demo", "--out", tmp_path)
    assert result.code == 0
    assert "synthetic log: test AUC 0." in result.out
    assert "best possible 0." in result.out
    assert (tmp_path / "report.html").stat().st_size > 10_000


def test_help_imports_nothing_heavy():
    code = "import sys, clickwise.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "numpy", "pyarrow", "pydantic"} & set(loaded.split())
