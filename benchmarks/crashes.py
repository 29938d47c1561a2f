"""Kill training at random moments, resume it, and compare the weights with those of an undisturbed run.

python benchmarks/crashes.py [--kills 20] [--model deepfm]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.csv
from timing import run_command

import clickwise
from clickwise.data.synthetic import synthetic_log


def weights(folder):
    """Loading verifies every file, and the name of the weights' file is a checksum of its contents."""
    clickwise.load(folder)
    return [file.name for file in folder.glob("weights-*")]


def main(kills, model, folder):
    pyarrow.csv.write_csv(synthetic_log(30_000), folder / "log.csv")
    command = ["train", str(folder / "log.csv"), "--model", model, "--set", "train.checkpoint_seconds=0"]
    seconds, _ = run_command(*command, "--out", folder / "whole")
    expected, chance = weights(folder / "whole"), random.Random(0)
    same = resumed = done = 0
    for attempt in range(3 * kills):
        out = folder / f"killed{attempt}"
        arguments = [sys.executable, "-m", "clickwise", *command, "--out", out]
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(chance.uniform(0.2, 1) * seconds)
        process.kill()
        if process.wait() == 0:
            continue
        if out.exists() and weights(out) != expected:
            sys.exit(f"{out} holds a model that training never finished.")
        resumed += any(folder.glob(f".{out.name}.checkpoints/*/[!.]*"))
        run_command(*command, "--out", out, "--resume")
        same, done = same + (weights(out) == expected), done + 1
        if done == kills:
            break
    print(f"{same} of {done} killed runs ended with identical weights; {resumed} had a checkpoint")
    sys.exit(same != kills)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--model", default="deepfm")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(options.kills, options.model, Path(name))
