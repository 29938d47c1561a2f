import runpy
from pathlib import Path

import pytest

import clickwise

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_tensorboard(tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    runpy.run_path(EXAMPLES / "tensorboard_callback.py")["main"](tmp_path)
    curve = reading.EventAccumulator(str(tmp_path)).Reload().Scalars("deepfm/valid_auc")
    assert len(curve) > 1 and max(point.value for point in curve) > 0.55


@pytest.mark.filterwarnings("ignore")
def test_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow")
    runpy.run_path(EXAMPLES / "mlflow_callback.py")["main"](f"sqlite:///{tmp_path}/mlflow.db")
    run = mlflow.last_active_run()
    assert len(mlflow.MlflowClient().get_metric_history(run.info.run_id, "deepfm/valid_auc")) > 1
    model = clickwise.load(next(tmp_path.rglob("model.json")).parent)
    assert run.data.metrics["auc"] == model.summary["metrics"]["valid"]["auc"]
