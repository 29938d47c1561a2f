"""Studies end to end. Processes are slow to start, so most tests run their jobs in a thread."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch
import yaml
from pyarrow.csv import write_csv

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.study import pools, runner, worker
from clickwise.study.folder import StudyFolder

GRID = {"model.name": ["dnn", "deepfm"], "model.attention.kind": ["none", "mean"]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for seed, split in enumerate(("train", "valid", "test")):
        write_csv(synthetic_log(1500, seed=seed), folder / f"{split}.csv")
    return {
        "datasets": {"logs": {split: str(folder / f"{split}.csv") for split in ("train", "valid", "test")}},
        "base": {"model.hidden": [8], "model.embedding_dim": 4, "train.epochs": 2, "train.batch_size": 256},
        "grid": GRID,
        "seeds": [0, 1, 2],
    }


@pytest.fixture(scope="module")
def local(study, tmp_path_factory):
    """The scores of an undisturbed study, run in this process."""
    out = tmp_path_factory.mktemp("local")
    with pytest.MonkeyPatch.context() as patch:
        run_in_thread(patch)
        run(study, out)
    return scores(out)


@pytest.fixture
def in_thread(monkeypatch):
    run_in_thread(monkeypatch)


@pytest.fixture(autouse=True, scope="module")
def restore_threads():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def run_in_thread(patch):
    patch.setattr(runner, "open_pool", lambda *_: ThreadPoolExecutor(1))


def run(study, out, scheduler=None, retry_failed=False, say=print):
    return runner.run_grid(study, out, scheduler, None, retry_failed, say)


def rows(out):
    with (out / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def scores(out):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in rows(out)]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_run_is_what_train_gives(study, local):
    (row,) = (row for row in local if list(row.values())[1:4] == ["deepfm", "mean", "1"])
    files, config = study["datasets"]["logs"], study["base"] | {"model.attention.kind": "mean"}
    summary = clickwise.train(
        files["train"], valid=files["valid"], test=files["test"], model="deepfm", seed=1, config=config
    ).summary
    assert float(row["auc"]) == pytest.approx(summary["metrics"]["test"]["auc"], abs=1e-4)
    assert [float(row[key]) for key in ("parameters", "flops", "epochs")] == [
        summary[key] for key in ("parameters", "flops", "epochs")
    ]


def test_a_larger_grid_does_only_what_is_missing(study, local, tmp_path, in_thread):
    assert run(study | {"grid": {"model.name": "dnn"}, "seeds": [0, 1]}, tmp_path).trained == 2
    lines = []
    assert run(study, tmp_path, say=lines.append).trained == 10
    assert "[10/10, 0:00:00 left]" in lines[-1]
    assert run(study, tmp_path).trained == 0
    assert scores(tmp_path) == local


def test_a_release_repeats_only_runs_of_models_that_it_changed(study, tmp_path, in_thread, monkeypatch):
    study = study | {"grid": {"model.name": ["dnn", "deepfm"]}, "seeds": [0]}
    before = run(study, tmp_path) and rows(tmp_path)
    monkeypatch.setitem(runner._TRAINING_CHANGED, "deepfm", "9.0.0")
    assert run(study, tmp_path).trained == 1
    assert rows(tmp_path)[0] == before[0]


def test_edited_data_are_trained_on_again_and_a_lone_file_still_has_unseen_test_rows(
    study, tmp_path, in_thread
):
    small = study | {"datasets": {"one": tmp_path / "log.csv"}, "grid": {"model.name": "dnn"}, "seeds": [0]}
    for seed, trained in ((0, 1), (0, 0), (1, 1)):
        write_csv(synthetic_log(3000, seed=seed), tmp_path / "log.csv")
        assert run(small, tmp_path / "out").trained == trained
    (row,) = rows(tmp_path / "out")
    assert row["status"] == "ok" and row["auc"] != row["valid_auc"]


def test_a_diverged_run_is_recorded_shown_and_kept(study, tmp_path, in_thread, cli):
    risky = study | {"grid": {"model.name": "deepfm", "train.lr": [0.01, 1e30]}, "seeds": [0]}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(risky))
    result = cli("study", tmp_path / "s.yaml", "--out", out := tmp_path / "out")
    good, bad = rows(out)
    assert (result.code, good["status"], bad["status"], bad["auc"]) == (0, "ok", "failed", "")
    assert "train.lr" in bad["error"] and "1 of 2 runs failed" in result.out
    assert "Failed runs</h3>" in (out / "report.html").read_text()
    assert [run(risky, out, retry_failed=again).trained for again in (False, True)] == [0, 1]


def test_a_fault_of_the_machine_is_tried_again_at_the_next_start(study, tmp_path, in_thread):
    def out_of_memory(*_):
        raise MemoryError

    small = study | {"grid": {"model.name": "dnn"}, "seeds": [0]}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(clickwise.UserError, match="Every run failed"):
        patch.setattr(worker, "_train", out_of_memory)
        clickwise.run_study(small, tmp_path)
    assert run(small, tmp_path).errors == []


def test_the_studys_questions_and_selection_reach_the_report(study, tmp_path, in_thread, cli):
    question = {"factor": "model.attention.kind", "baseline": "mean", "where": {"model.name": "dnn"}}
    run(
        study | {"select": {"model.attention.ratio": [1, 3]}, "seeds": [0], "questions": [question]}, tmp_path
    )
    valid = {row["model.attention.ratio"]: row for row in rows(tmp_path) if row["model.name"] == "dnn"}
    chosen = max(valid["1"], valid["3"], key=lambda row: float(row["valid_auc"]))
    (paired,) = json.loads(cli("report", tmp_path, "--json").out)["paired"]
    assert paired["differences"] == [pytest.approx(float(valid[""]["auc"]) - float(chosen["auc"]), abs=1e-8)]
    (ratio,) = clickwise.write_report(tmp_path / "results.csv", factor="model.attention.ratio")["paired"]
    assert (ratio["level"], ratio["pairs"]) == ("3", 2)


def test_nothing_is_written_unless_the_whole_study_is_valid(study, tmp_path, in_thread):
    for change in (
        {"grid": GRID | {"model.dropout": [0, 2]}},
        {"datasets": study["datasets"] | {"b": "no.csv"}},
    ):
        with pytest.raises(clickwise.UserError):
            run(study | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_that_is_foreign_newer_or_busy_is_refused(study, tmp_path, in_thread):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(clickwise.UserError, match="not a study"):
        run(study, tmp_path)
    with StudyFolder(tmp_path).writing({}), pytest.raises(clickwise.UserError, match="Another study"):
        run(study, tmp_path)
    (tmp_path / "study.json").write_text('{"clickwise_study": 99}')
    with pytest.raises(clickwise.UserError, match="newer"):
        run(study, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_run_that_kills_its_process_fails_alone(monkeypatch):
    monkeypatch.setattr(pools, "warm_up", os.getpid)
    with pools.LocalPool(2, threads=1) as pool:
        fatal, others = pool.submit(os._exit, 1), [pool.submit(abs, -number) for number in range(5)]
        assert [future.result() for future in others] == list(range(5))
        assert "died 3 times" in str(fatal.exception())


def test_a_killed_study_leaves_no_worker_and_resumes(study, local, tmp_path, in_thread):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    out = tmp_path / "out"
    command = [
        sys.executable,
        "-m",
        "clickwise",
        "study",
        tmp_path / "s.yaml",
        "--out",
        out,
        "--workers",
        "1",
    ]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: len(list(out.glob("runs/[!.]*.json"))) >= 3)
            children = process.children(recursive=True)
        finally:
            process.send_signal(signal.SIGKILL)

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, children)), seconds=20)
    assert "The study is not finished" in clickwise.write_report(out)["findings"][0]["text"]
    assert 0 < run(study, out).trained <= 9
    assert scores(out) == local


def test_a_cluster_that_loses_a_worker_gives_the_same_results(study, local, tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50, "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        victim, killed = cluster.workers[0].pid, []

        def kill_midway(line):
            if line.startswith("[2/"):
                os.kill(victim, signal.SIGKILL)
                killed.append(victim)

        outcome = run(study, tmp_path, cluster.scheduler_address, say=kill_midway)
    assert killed and outcome.errors == []
    assert scores(tmp_path) == local
