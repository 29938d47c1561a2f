"""Large logs and large tables.

python benchmarks/scale.py rows 1000000 10000000 45000000   raw text -> one DeepFM epoch -> scores
python benchmarks/scale.py table 2000000 30000000           a training step, by the number of ids

`rows` needs Linux, and about 550 bytes of temporary disk space for each row.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from logs import write_log
from timing import describe_machine, median_ms, private_mb

# One network for every size, where the defaults would grow with the log.
SETTINGS = [
    "--model",
    "deepfm",
    "--set",
    "train.epochs=1",
    "model.embedding_dim=10",
    "model.hidden=[256,128]",
]


def watched(*arguments):
    """Run a clickwise command. Returns its seconds, its peak private memory in MB, and what it printed."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as printed:
        process = subprocess.Popen([sys.executable, "-m", "clickwise", *map(str, arguments)], stdout=printed)
        while process.poll() is None:
            peak = max(peak, private_mb(process.pid))
            time.sleep(0.05)
        if process.returncode:
            sys.exit(process.returncode)
        printed.seek(0)
        return time.perf_counter() - start, peak, printed.read()


def end_to_end(rows, ids):
    with tempfile.TemporaryDirectory() as name:
        log, model, scores = (Path(name) / part for part in ("log.tsv", "model", "scores.csv"))
        os.environ["CLICKWISE_CACHE"] = f"{name}/cache"
        write_log(log, rows, ids)
        training, training_mb, printed = watched("train", log, "--out", model, "--json", *SETTINGS)
        scoring, scoring_mb, _ = watched("predict", model, log, "--out", scores)
        seen = sum(
            count for _, count in json.loads((model / "model.json").read_text())["encoder"]["vocabularies"]
        )
    auc = json.loads(printed)["metrics"]["valid"]["auc"]
    print(
        f"{rows:,} rows, {seen:,} ids: train {training:.0f} s, {training_mb:,.0f} MB; "
        f"predict {scoring:.0f} s, {scoring_mb:,.0f} MB; valid AUC {auc:.4f}",
        flush=True,
    )


def table_steps(counts):
    from shapes import clickwise_step, criteo_sizes, random_rows

    steps = {}
    for ids in counts:
        sizes = criteo_sizes(ids)
        for updates in ("auto", "touched") if ids == counts[0] else ("auto",):
            steps[f"{ids:,} ids, table_updates {updates}"] = clickwise_step(
                sizes, random_rows(sizes), table_updates=updates
            )
    for name, milliseconds in median_ms(steps).items():
        print(f"{name:42} {milliseconds:6.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["rows", "table"])
    parser.add_argument("counts", nargs="+", type=int)
    parser.add_argument(
        "--ids", type=int, default=2_500_000, help="for rows: the ids that the log draws from"
    )
    options = parser.parse_args()
    print(describe_machine())
    if options.what == "table":
        table_steps(options.counts)
    else:
        for count in options.counts:
            end_to_end(count, options.ids)
