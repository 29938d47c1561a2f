"""Times the data layer on a synthetic Criteo-shaped log, beside a bare DuckDB scan of the same file.

    python benchmarks/encoding.py --rows 1000000 --ids 2500000

The scan parses and types every column, and keeps nothing. Memory is read from /proc, so it needs Linux.
"""

import argparse
import os
import statistics
import tempfile
import threading
import time
from itertools import cycle
from pathlib import Path

import duckdb
import pyarrow.csv
from logs import write_log
from timing import median_ms, private_mb

from clickwise.data.config import DataConfig
from clickwise.data.prepare import prepare


def measured(call):
    """The result, the seconds taken, and the peak of the process's private memory in MB."""
    peak, done = 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.02):
            peak = max(peak, private_mb())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        return call(), time.perf_counter() - start, peak
    finally:
        done.set()
        watcher.join()


def scan(path):
    with duckdb.connect() as connection:
        return connection.execute("SELECT count(COLUMNS(*)) FROM read_csv(?)", [str(path)]).fetchall()


def time_training_log(folder, log, rounds):
    scans, firsts, peaks = [], [], []
    for index in range(rounds):
        os.environ["CLICKWISE_CACHE"] = str(folder / f"cache{index}")
        prepared, seconds, peak = measured(lambda: prepare(log, DataConfig()))
        firsts.append(seconds)
        peaks.append(peak)
        scans.append(measured(lambda: scan(log))[1])
    again = measured(lambda: prepare(log, DataConfig()))[1]
    bare, first = statistics.median(scans), statistics.median(firsts)
    ids = sum(field.size for field in prepared.encoder.fields)
    print(f"{len(prepared.train) + len(prepared.valid):,} rows, {ids:,} ids, {os.cpu_count()} cores")
    print(f"bare DuckDB scan       {bare:8.2f} s")
    print(f"raw text to cache      {first:8.2f} s   {first / bare:.1f}x the scan, {peaks[0]:.0f} MB private")
    print(f"again, from the cache  {again:8.2f} s")
    return prepared.encoder


def time_scoring(encoder, log):
    """Calls get different rows each time, so that look-ups are not all in the processor's cache."""
    table = pyarrow.csv.read_csv(log, parse_options=pyarrow.csv.ParseOptions(delimiter="\t")).combine_chunks()
    records, frame = table[:5000].to_pylist(), table.to_pandas()
    ones, hundreds = (cycle([records[at : at + size] for at in range(0, 5000, size)]) for size in (1, 100))
    tables = cycle([table[at : at + 4096] for at in range(0, len(table) - 4096, 4096)])
    calls = {
        "1 dict": (1000, lambda: encoder.encode_records(next(ones))),
        "100 dicts": (50, lambda: encoder.encode_records(next(hundreds))),
        "4,096 Arrow rows": (10, lambda: list(encoder.encode(next(tables)))),
        f"{len(frame):,} pandas rows": (2, lambda: list(encoder.encode(frame))),
    }
    for name, (repeats, call) in calls.items():
        print(f"{name:22} {median_ms({name: call}, rounds=3, repeats=repeats)[name]:8.3f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--ids", type=int, default=2_500_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["CLICKWISE_CACHE"] = str(folder / "cache")
        write_log(folder / "train.tsv", options.rows, options.ids)
        write_log(folder / "score.tsv", 100_000, options.ids, seed=1)
        prepare(folder / "score.tsv", DataConfig())  # Loads the compiled kernels.
        time_scoring(time_training_log(folder, folder / "train.tsv", options.rounds), folder / "score.tsv")


if __name__ == "__main__":
    main()
