"""Time `clickwise serve` over loopback: one row at a time, then 32 clients with model switches under way.

python benchmarks/serving.py [--model NAME | --folder DIR --data LOG] [--seconds N]
"""

import argparse
import contextlib
import itertools
import json
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.csv
from raw_shapes import raw_values, untrained_deepfm
from shapes import SHAPES, random_rows
from timing import private_mb

import clickwise
from clickwise.data.synthetic import synthetic_log

CLIENTS, SWITCHES = 32, 5


def message(path, content):
    body = json.dumps(content, default=str).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Client:
    """One kept-alive connection. It is bare, so that the times are the server's and not a library's."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def send(self, request):
        self.started, self.received = time.perf_counter(), b""
        self.socket.sendall(request)

    def receive(self):
        """(milliseconds, the model's version or None for a failure), once the answer is complete."""
        if not (data := self.socket.recv(1 << 20)):
            sys.exit("The server dropped a connection.")
        self.received += data
        head, ended, body = self.received.partition(b"\r\n\r\n")
        if not ended or len(body) < int(re.search(rb"content-length: (\d+)", head)[1]):
            return None
        version = re.match(rb"HTTP/1.1 200 .*x-model-version: (\w+)", head, re.DOTALL)
        return (time.perf_counter() - self.started) * 1e3, version and version[1]


@contextlib.contextmanager
def serving(folder):
    command = [sys.executable, "-m", "clickwise", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            if not (port := re.search(r"127\.0\.0\.1:(\d+)", line)):
                sys.exit(line + process.stderr.read())
            yield int(port[1]), process.pid
        finally:
            process.terminate()


def drive(port, requests, clients, seconds, events=()):
    """Each client asks again as soon as it has its answer. `events` are called at even intervals."""
    answers, requests, events = [], itertools.cycle(requests), list(events)
    started, interval = time.perf_counter(), seconds / (len(events) + 1)
    due = interval
    with selectors.DefaultSelector() as selector:
        for client in [Client(port) for _ in range(clients)]:
            selector.register(client.socket, selectors.EVENT_READ, client)
            client.send(next(requests))
        while selector.get_map():
            if not (ready := selector.select(30)):
                sys.exit("The server gave no answer for 30 seconds.")
            elapsed = time.perf_counter() - started
            for key, _ in ready:
                if answer := key.data.receive():
                    answers.append(answer)
                    if elapsed < seconds:
                        key.data.send(next(requests))
                    else:
                        selector.unregister(key.fileobj).fileobj.close()
            if events and elapsed > due:
                events.pop(0)()
                due += interval
    return answers, time.perf_counter() - started


def report(title, answers, seconds):
    times, versions = zip(*answers, strict=True)
    p50, p99, worst = np.percentile(times, [50, 99, 100])
    switches = len(set(versions) - {None}) - 1
    print(
        f"{title:28} {len(times) / seconds:7,.0f} requests/s  p50 {p50:.2f} ms  p99 {p99:.2f} ms  "
        f"max {worst:.0f} ms  {versions.count(None)} of {len(times):,} failed  {switches} switches",
        flush=True,
    )


def measure(model, records, seconds):
    with tempfile.TemporaryDirectory() as name:
        versions = [Path(name, str(number)) for number in range(SWITCHES + 1)]
        for number, folder in enumerate(versions):
            model.summary["copy"] = number  # Enough to make it another model, which is loaded in full.
            model.save(folder)
        live, memory = versions.pop(), []
        with serving(live) as (port, pid):

            def note_memory():
                memory.append(f"{private_mb(pid):.0f}")

            def switch():
                note_memory()
                (versions.pop() / "model.json").replace(live / "model.json")

            singles = [message("/predict", {"rows": [record]}) for record in records]
            hundreds = [
                message("/predict", {"rows": records[i : i + 100]}) for i in range(0, len(records) - 99, 100)
            ]
            drive(port, singles, 1, 0.5)
            report("1 client, 1 row", *drive(port, singles, 1, 2))
            report("1 client, 100 rows", *drive(port, hundreds, 1, 1))
            report(f"{CLIENTS} clients, 1 row", *drive(port, singles, CLIENTS, 2))
            report("the same, with switches", *drive(port, singles, CLIENTS, seconds, [switch] * SWITCHES))
            note_memory()
    print(f"Private MB before each switch, and at the end: {', '.join(memory)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="train this on the synthetic log, not DeepFM on the Criteo shape")
    parser.add_argument("--folder", help="a saved model to serve instead")
    parser.add_argument("--data", help="a small CSV file with the rows to send it")
    parser.add_argument("--seconds", type=float, default=18, help="of the load test")
    options = parser.parse_args()
    if options.folder:
        log, model = pyarrow.csv.read_csv(options.data), clickwise.load(options.folder)
    elif options.model:
        log = synthetic_log(30_000)
        model = clickwise.train(log, model=options.model)
    else:
        log, model = raw_values("Criteo", random_rows(SHAPES["Criteo"]).ids), untrained_deepfm("Criteo")
    print(model)
    measure(model, log[:2000].to_pylist(), options.seconds)
