"""`clickwise demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from clickwise.cli.output import note
from clickwise.cli.train import print_summary
from clickwise.errors import UserError

TRAIN_ROWS, TEST_ROWS = 100_000, 20_000
_MARK = "SYNTHETIC.txt"


def demo(
    out: Annotated[Path, Option(help="The folder for the logs, model and report.")] = Path("clickwise-demo"),
) -> None:
    """Train on a synthetic log, score another, and write a report."""
    from pyarrow import csv

    from clickwise.cli.progress import training_progress
    from clickwise.cli.score import predict
    from clickwise.data import arrow
    from clickwise.data.synthetic import synthetic_log, synthetic_log_with_truth
    from clickwise.pipeline.train import train
    from clickwise.report.write import write_report
    from clickwise.training.metrics import auc

    if out.exists() and not (out / _MARK).exists() and any(out.iterdir()):
        raise UserError(f"{out} holds files that are not the demo's. Choose another folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).write_text("Written by 'clickwise demo', which replaces it all. The logs are synthetic.\n")
    note(f"Writing a synthetic click log of {TRAIN_ROWS:,} rows, with planted interactions, to {out}")
    test, truth = synthetic_log_with_truth(TEST_ROWS, seed=1)
    csv.write_csv(synthetic_log(TRAIN_ROWS, seed=0), out / "train.csv")
    csv.write_csv(test, out / "test.csv")
    with training_progress() as callback:
        model = train(
            out / "train.csv", test=out / "test.csv", out=out / "model", overwrite=True, callbacks=[callback]
        )
    predict(out / "model", [str(out / "test.csv")], out / "scores.csv", keep=["user_id", "ad_id"])
    write_report(out / "model", out / "report.html")
    print_summary(model.summary)
    best = auc(arrow.floats(arrow.plain(test["click"])), truth)
    reached = model.summary["metrics"]["test"]["auc"]
    print(f"\nOn this synthetic log: test AUC {reached:.4f}, best possible {best:.4f}")
    print(f"Model: {out / 'model'}\nScores: {out / 'scores.csv'}\nReport: {out / 'report.html'}")
