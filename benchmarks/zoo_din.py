"""`din` and `dsin` beside Torch-RecHub's DIN: a training step, and AUC on a log with histories.

python benchmarks/zoo_din.py [FOLDER]     FOLDER holds train.parquet, valid.parquet and test.parquet
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import torch
from shapes import BATCH, random_rows
from timing import describe_machine, median_ms, print_race
from zoo import DEVICE, peer_step
from zoo_peers import rechub_din

from clickwise.data.config import DataConfig
from clickwise.data.prepare import prepare
from clickwise.fields import MISSING, Field, spans
from clickwise.models import Network
from clickwise.models.recipes import DataShape
from clickwise.models.registry import parse_model_config
from clickwise.pipeline.config import build_config
from clickwise.pipeline.fit import fit
from clickwise.training import metrics, schedules
from clickwise.training.batches import Batches
from clickwise.training.config import TrainConfig
from clickwise.training.step import Stepper

LENGTH, MEAN_LENGTH = 20, 8
FIELDS = [
    Field("item", size=12_000),
    Field("category", size=230),
    Field("item_history", "list", width=LENGTH, shares="item"),
    Field("category_history", "list", width=LENGTH, shares="category"),
]


def by_field(rows, fields):
    ids = torch.tensor(rows.ids).long()
    columns = {f.name: ids[:, span].squeeze(1) for f, (span, _) in zip(fields, spans(fields), strict=True)}
    return columns | {"label": torch.tensor(rows.labels)}


def step():
    """On random rows in the shape of Amazon Beauty: up to 20 earlier items and their categories."""
    sizes = {field.name: field.size for field in FIELDS}
    rows = random_rows([sizes[f.shares or f.name] for f in FIELDS for _ in range(f.width)])
    lengths = np.random.default_rng(0).geometric(1 / MEAN_LENGTH, (len(rows), 1))
    rows.ids[:, 2:][np.tile(np.arange(LENGTH, 0, -1) > lengths, 2)] = MISSING
    model = parse_model_config({"name": "din", "embedding_dim": 16, "hidden": [256, 128], "dropout": 0.2})
    stepper = Stepper(Network(model, FIELDS).to(DEVICE), TrainConfig(embedding_l2=1e-5))
    batches, steps = Batches(rows, BATCH, 0, DEVICE), itertools.count()
    contenders = {
        "clickwise": lambda: stepper.step(batches[next(steps)], 0.001).item(),
        "Torch-RecHub": peer_step(
            rechub_din(FIELDS, model), [by_field(b, FIELDS) for b in rows.chunks(BATCH)]
        ),
    }
    print_race("din, Amazon Beauty shape", median_ms(contenders, 3, 2))


def rechub_accuracy(data):
    """Torch-RecHub's DIN with the sizes, schedule and L2 of clickwise's recipe, at its best epoch."""
    fields = data.encoder.fields
    config = build_config(None, model="din").for_data(DataShape.of(data.train, fields))
    torch.manual_seed(0)
    model, plan = rechub_din(fields, config.model), config.train
    layers = [p for name, p in model.named_parameters() if not name.startswith("embedding.")]
    tables = {"params": model.embedding.parameters(), "weight_decay": plan.embedding_l2}
    adam = torch.optim.Adam([tables, {"params": layers}], plan.lr)
    batches = Batches(data.train, plan.batch_size, 0, torch.device("cpu"))
    steps = plan.epochs * batches.per_epoch
    schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda n: schedules.planned(n, n / steps))

    @torch.no_grad()
    def auc(rows):
        scores = torch.cat([model.eval()(by_field(part, fields)) for part in rows.chunks(BATCH)])
        return metrics.auc(rows.labels, scores.numpy())

    results = []
    for n in range(steps):
        batch = by_field(data.train[batches.positions(n)], fields)
        adam.zero_grad()
        torch.nn.functional.binary_cross_entropy(model.train()(batch), batch["label"]).backward()
        adam.step()
        schedule.step()
        if (n + 1) % batches.per_epoch == 0:
            results.append((auc(data.valid), auc(data.test)))
    return max(results)


def read(folder):
    train, valid, test = (folder / f"{split}.parquet" for split in ("train", "valid", "test"))
    return prepare(train, DataConfig(), valid, test)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    print(describe_machine())
    step()
    if folder:
        data = read(folder)
        for name in ("din", "dsin"):
            scores = fit(data, build_config(None, model=name)).summary["metrics"]
            print(f"{name}: valid AUC {scores['valid']['auc']:.4f}, test AUC {scores['test']['auc']:.4f}")
        print("Torch-RecHub's DIN: valid AUC {:.4f}, test AUC {:.4f}".format(*rechub_accuracy(data)))
