"""Time every command and every model through each interface, on a small and a large synthetic log.

python benchmarks/sweep.py commands [NAME ...]
python benchmarks/sweep.py models [NAME ...]
"""

import argparse
import contextlib
import json
import logging
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from logs import write_log
from pyarrow import parquet
from serving import drive, message, serving
from timing import describe_machine, median_ms, run_command

import clickwise
from clickwise.models import model_names

SMALL, LARGE, LARGE_FOR_MODELS = 2_000, 300_000, 50_000
ONE_EPOCH = {"train.epochs": 1}
STUDY = {
    "datasets": {"log": "log.tsv"},
    "base": ONE_EPOCH,
    "grid": {"model.name": ["lr", "dnn"]},
    "seeds": [0],
}
DEEPFM = "--model deepfm --set train.epochs=1"
COMMANDS = {
    "help": ("--help", None),
    "models": ("models", None),
    "datasets": ("datasets", None),
    "inspect": ("inspect log.tsv", None),
    "train": ("train log.tsv --out auto", lambda: clickwise.train("log.tsv")),
    "train deepfm": (
        f"train log.tsv {DEEPFM} --out deepfm",
        lambda: clickwise.train("log.tsv", model="deepfm", config=ONE_EPOCH),
    ),
    "predict": ("predict auto next.tsv --out scores.csv", lambda: clickwise.load("auto").predict("next.tsv")),
    "evaluate": ("evaluate auto next.tsv", lambda: clickwise.load("auto").evaluate("next.tsv")),
    "compare": ("compare auto deepfm next.tsv", lambda: clickwise.compare("auto", "deepfm", "next.tsv")),
    "report": ("report auto --out model.html", lambda: clickwise.write_report("auto", "model.html")),
    "export": ("export auto --out a.onnx", lambda: clickwise.export_onnx(clickwise.load("auto"), "b.onnx")),
    "tune": (
        f"tune log.tsv {DEEPFM} --trials 2 --out a.yaml",
        lambda: clickwise.tune("log.tsv", model="deepfm", config=ONE_EPOCH, trials=2, out="b.yaml"),
    ),
    "study": ("study study.yaml --out study", lambda: clickwise.run_study(STUDY, "again")),
    "report on a study": ("report study --out a.html", lambda: clickwise.write_report("study", "b.html")),
}


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@contextlib.contextmanager
def fresh_logs(rows):
    """Work in a folder with an empty cache, a log and the next day's."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["CLICKWISE_CACHE"] = f"{folder}/cache"
        for seed, name in enumerate(["log.tsv", "next.tsv"], start=11):
            write_log(name, rows, ids=100_000, seed=seed)
        yield


def commands(names):
    """Commands are timed as whole processes. `inspect` encodes the log, and the rest find it cached."""
    for rows in (SMALL, LARGE):
        with fresh_logs(rows):
            Path("study.yaml").write_text(json.dumps(STUDY))
            for name, (line, call) in COMMANDS.items():
                if not names or name in names:
                    command = run_command(*line.split())[0]
                    python = f"{seconds(call):6.2f} s in Python" if call else ""
                    print(f"{rows:>7,} rows  {name:18} {command:6.2f} s as a command  {python}", flush=True)
            if not names or "serve" in names:
                start = time.perf_counter()
                with serving("auto"):
                    print(
                        f"{rows:>7,} rows  {'serve':18} {time.perf_counter() - start:6.2f} s until it listens"
                    )


def with_history(path):
    """The log, and for each row the previous eight rows' C1."""
    log = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))
    earlier = (np.arange(len(log))[:, None] - np.arange(8, 0, -1)).ravel() % len(log)
    items = log["C1"].combine_chunks().take(earlier)
    return log.append_column("C1_history", pa.FixedSizeListArray.from_arrays(items, 8))


def http_ms(port, records, version):
    """The median for one row and for 100, once the server has switched away from `version`."""
    requests = [[message("/predict", {"rows": records[:count]})] for count in (1, 100)]
    for _ in range(600):
        if (current := drive(port, requests[0], 1, 0.05)[0][-1][1]) != version:
            break
    return current, [np.median([ms for ms, _ in drive(port, one, 1, 0.2)[0]]) for one in requests]


def models(names):
    """One epoch each, at the default sizes for that many rows."""
    with fresh_logs(LARGE_FOR_MODELS):
        large = with_history("log.tsv")
        records = large[:100].to_pylist()
        parquet.write_table(large[:SMALL], "small.parquet")
        parquet.write_table(large, "large.parquet")
        for log in ("small.parquet", "large.parquet"):
            clickwise.train(log, model="lr", config=ONE_EPOCH, out="live", overwrite=True, seed=1)
        print("model: train and predict as commands (small) and in Python (large), s; ms for 1 and 100 rows")
        with serving("live") as (port, _):
            version = http_ms(port, records, None)[0]
            for name in names or model_names():
                one_epoch = ["--model", name, "--set", "train.epochs=1"]
                times = [
                    run_command("train", "small.parquet", *one_epoch, "--out", name)[0],
                    run_command("predict", name, "small.parquet", "--out", "scores.csv")[0],
                ]
                model = clickwise.train("large.parquet", model=name, config=ONE_EPOCH)
                times += [
                    model.summary["seconds"],
                    seconds(lambda model=model: model.predict("large.parquet")),
                ]
                model.warm_up()
                calls = {n: lambda model=model, n=n: model.predict(records[:n]) for n in (1, 100)}
                times += median_ms(calls, rounds=2, repeats=5).values()
                model.save("live", overwrite=True)
                version, over_http = http_ms(port, records, version)
                cells = "  ".join(f"{value:6.2f}" for value in times)
                print(f"{name:14} {cells}  HTTP {over_http[0]:6.2f} {over_http[1]:6.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["commands", "models"])
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(describe_machine())
    {"commands": commands, "models": models}[options.part](options.names)
