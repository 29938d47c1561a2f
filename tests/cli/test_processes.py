"""Training as real processes: killed and resumed, and as two ranks on loopback."""

import json
import subprocess
import sys
import time

import psutil
import pytest
import small

import clickwise
from clickwise.data.synthetic import synthetic_log

SETTINGS = {"model.hidden": [16], "train.batch_size": 101, "train.epochs": 4, "train.checkpoint_seconds": 0}
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
LOOPBACK = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "--rdzv-conf=is_host=1"]


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    synthetic_log(10_001).to_pandas().to_csv("log.csv", index=False)
    started = []

    def run(launcher, out, *more):
        settings = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]
        arguments = ["train", "log.csv", "--model", "deepfm", "--out", out, "--json", *settings, *more]
        command = [sys.executable, *launcher, "-m", "clickwise", *arguments]
        started.append(psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield run
    for process in started:
        if process.poll() is None:
            for one in [*process.children(recursive=True), process]:
                one.kill()


def finish(process):
    out, err = process.communicate(timeout=180)
    assert process.returncode == 0, err
    return json.loads(out)


def wait_for_checkpoint(folder, process):
    for _ in range(12_000):
        if any(folder.glob(".*.checkpoints/*/deepfm.safetensors")):
            return
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.01)
    pytest.fail("No checkpoint was written.")


def test_a_killed_run_resumes_to_the_same_weights(start, tmp_path):
    process = start([], "killed")
    wait_for_checkpoint(tmp_path, process)
    process.kill()
    process.communicate()
    assert not (tmp_path / "killed").exists()
    finish(start([], "killed", "--resume"))
    whole = clickwise.train("log.csv", model="deepfm", config=SETTINGS)
    assert small.same_weights(clickwise.load("killed").scorer, whole.scorer)


def test_two_ranks_match_one_process_and_survive_the_loss_of_one(start, tmp_path):
    together = finish(start(TORCHRUN + LOOPBACK, "together"))
    alone = clickwise.train("log.csv", model="deepfm", config=SETTINGS).summary
    assert together["metrics"]["valid"]["auc"] == pytest.approx(alone["metrics"]["valid"]["auc"], abs=0.015)

    launcher = start(TORCHRUN + LOOPBACK, "killed")
    wait_for_checkpoint(tmp_path, launcher)
    launcher.children()[-1].kill()
    launcher.communicate(timeout=120)
    assert launcher.returncode != 0
    assert not (tmp_path / "killed").exists()
    finish(start(TORCHRUN + LOOPBACK, "killed", "--resume"))
    assert small.same_weights(clickwise.load("killed").scorer, clickwise.load("together").scorer)
