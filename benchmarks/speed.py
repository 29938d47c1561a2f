"""Time a DeepFM training step, scoring and a whole fit beside FuxiCTR and Torch-RecHub.

python benchmarks/speed.py [step] [scoring] [fit] [--frappe FOLDER]
"""

import argparse
import itertools
import json
import os
import tempfile
import time
from pathlib import Path

import peers
import torch
from raw_shapes import raw_values, untrained_deepfm
from shapes import BATCH, SHAPES, clickwise_step, random_rows
from timing import describe_machine, median_ms, print_race, run_command

import clickwise
from clickwise.data.config import DataConfig
from clickwise.data.prepare import prepare
from clickwise.training.hardware import choose_device, choose_precision
from clickwise.training.metrics import auc

DEVICE, CPU = choose_device("auto"), torch.device("cpu")
SPLITS = ("train", "valid", "test")


def step(shape, sizes):
    rows = random_rows(sizes)
    ready = [{k: v.to(DEVICE) for k, v in batch.items()} for batch in peers.ShuffledBatches(rows, False)]
    batches = itertools.cycle(ready)
    fuxictr = peers.FuxiDeepFM(sizes, 1e-5, DEVICE)
    rechub = peers.rechub_stepper(peers.rechub_deepfm(sizes, DEVICE), 1e-5)
    contenders = {
        "clickwise": clickwise_step(sizes, rows),
        "FuxiCTR": lambda: fuxictr.train_step(next(batches)).item(),
        "Torch-RecHub": lambda: rechub(next(batches)).item(),
    }
    print_race(f"step, {shape} shape", median_ms(contenders, rounds=3, repeats=12))


def scoring(shape, sizes):
    """clickwise starts from raw values; the peers from encoded ids. Each call has new rows."""
    ids, model = random_rows(sizes, batches=4).ids, untrained_deepfm(shape)
    raw = raw_values(shape, ids)
    fuxictr, rechub = peers.FuxiDeepFM(sizes, 0, CPU).eval(), peers.rechub_deepfm(sizes, CPU).eval()

    def in_turn(function, batches):
        batches = itertools.cycle(batches)
        return lambda: function(next(batches))

    for count in (1, 100, BATCH):
        parts = [slice(start, start + count) for start in range(0, min(len(ids), 64 * count), count)]
        given = [raw[part] if count == BATCH else raw[part].to_pylist() for part in parts]
        ready = [peers.as_columns(torch.tensor(ids[part])) for part in parts]
        ours = {"fp32": model}
        if count > 1 and choose_precision("auto", CPU) == "bf16":
            ours["bf16"] = clickwise.Model(model.encoder, model.members, model.bias, precision="bf16")
        for precision, own in ours.items():
            contenders = {
                "clickwise": in_turn(own.predict, given),
                "FuxiCTR": torch.inference_mode()(in_turn(fuxictr, ready)),
                "Torch-RecHub": torch.inference_mode()(in_turn(rechub, ready)),
            }
            times = median_ms(contenders, repeats=3 if count == BATCH else 30)
            print_race(f"scoring {count} rows, {shape} shape, {precision}", times)


def fit(frappe, seed):
    """The whole clickwise process, on its defaults and a cold cache, against FuxiCTR's `fit` call alone."""
    train, valid, test = (frappe / f"{split}.csv" for split in SPLITS)
    with tempfile.TemporaryDirectory() as folder:
        arguments, ours = ["train", train, "--valid", valid, "--test", test, "--seed", seed, "--json"], {}
        for name in ("deepfm", "adaensemble"):
            os.environ["CLICKWISE_CACHE"] = f"{folder}/{name}.cache"
            ours[name] = run_command(*arguments, "--model", name, "--out", f"{folder}/{name}")
        data = prepare(train, DataConfig(), valid, test)
        torch.manual_seed(seed)
        fuxictr = peers.FuxiDeepFM([field.size for field in data.encoder.fields], 0.05, DEVICE)
        start = time.perf_counter()
        fuxictr.fit(peers.ShuffledBatches(data.train, True), 100, peers.ShuffledBatches(data.valid, False))
        theirs = time.perf_counter() - start
        their_auc = auc(data.test.labels, fuxictr.predict(peers.ShuffledBatches(data.test, False)))
    for name, (seconds, printed) in ours.items():
        print_race(f"fit of {name} on Frappe, seed {seed}", {"clickwise": seconds, "FuxiCTR": theirs}, "s")
        own_auc = json.loads(printed)["metrics"]["test"]["auc"]
        print(f"  test AUC: clickwise {own_auc:.4f}, FuxiCTR's DeepFM {their_auc:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["step", "scoring", "fit"])
    parser.add_argument("--frappe", type=Path, help="folder with Frappe's train.csv, valid.csv and test.csv")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    print(describe_machine())
    for part in (step, scoring):
        for shape, sizes in SHAPES.items() if part.__name__ in options.parts else ():
            part(shape, sizes)
    if "fit" in options.parts:
        frappe = options.frappe or Path(os.environ.get("CLICKWISE_DATA", "data")) / "frappe"
        if not frappe.is_dir():
            parser.error("the fit needs Frappe: give its folder with --frappe")
        for seed in range(options.seeds):
            fit(frappe, seed)
