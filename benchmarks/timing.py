"""Timing that is fair on a noisy machine, and the way results are printed."""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path


def median_ms(contenders, rounds=7, repeats=3):
    """Median milliseconds per call of each function in a dict. They take turns, so noise hits all alike."""
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            call()
            for _ in range(repeats):
                start = time.perf_counter()
                call()
                samples[name].append((time.perf_counter() - start) * 1e3)
    return {name: statistics.median(times) for name, times in samples.items()}


def run_command(*arguments):
    """Run a clickwise command as a process of its own. Returns its wall seconds and standard output."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "clickwise", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def private_mb(process="self"):
    """A process's memory that no file backs, on Linux. Zero once it has ended."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def print_race(title, times, unit="ms"):
    """One line: every contender's time, and how many times faster clickwise is than the fastest peer."""
    fastest_peer = min(time for name, time in times.items() if name != "clickwise")
    cells = "  ".join(f"{name} {time:.3g} {unit}" for name, time in times.items())
    print(f"{title:44} {cells}  ->  {fastest_peer / times['clickwise']:.1f}x", flush=True)


def describe_machine():
    import torch

    from clickwise.training.hardware import choose_device, choose_precision

    device = choose_device("auto")
    name = torch.cuda.get_device_name() if device.type == "cuda" else f"{os.cpu_count()} CPU cores"
    return f"{name}, PyTorch {torch.__version__}, clickwise trains in {choose_precision('auto', device)}"
