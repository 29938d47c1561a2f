"""Track a run, and keep its model, in MLflow. Needs `pip install mlflow-skinny sqlalchemy alembic`.

python examples/mlflow_callback.py sqlite:///mlflow.db
"""

import sys
import tempfile

import mlflow

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.training.events import Notice, Validated


def record(event):
    match event:
        case Validated():
            network = event.model.replace("+", ".")  # MLflow allows no plus sign, which `auto` uses.
            names = ("train_loss", "valid_auc", "valid_logloss")
            mlflow.log_metrics({f"{network}/{name}": getattr(event, name) for name in names}, event.step)
        case Notice():
            print(event.text, file=sys.stderr)


def main(tracking_uri):
    mlflow.set_tracking_uri(tracking_uri)
    mlflow.set_experiment("clickwise")
    with mlflow.start_run() as run, tempfile.TemporaryDirectory() as folder:
        model = clickwise.train(synthetic_log(5_000), model="deepfm", callbacks=[record])
        for section, settings in model.summary["config"].items():
            mlflow.log_params({f"{section}.{key}": value for key, value in settings.items()})
        mlflow.log_metrics(model.summary["metrics"]["valid"])
        model.save(folder)
        mlflow.log_artifacts(folder, "model")
    print(f"Logged run {run.info.run_id} to {tracking_uri}.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "sqlite:///mlflow.db")
