"""Random encoded rows in the shapes of two public data sets, and a clickwise step on them."""

import itertools

import numpy as np

from clickwise.fields import FIRST_ID, Field
from clickwise.models import Network
from clickwise.models.registry import parse_model_config
from clickwise.rows import Rows
from clickwise.training.batches import Batches
from clickwise.training.config import TrainConfig
from clickwise.training.hardware import choose_device
from clickwise.training.step import Stepper

BATCH = 4096
BARS_DEEPFM = {"name": "deepfm", "embedding_dim": 10, "hidden": [400] * 3, "dropout": 0.2, "batch_norm": True}


def criteo_sizes(ids=2_100_000):
    """39 fields: 13 of bins, and 26 vocabularies that grow geometrically."""
    shares = np.geomspace(1, 100_000, 26)
    return [50] * 13 + [int(size) + 4 for size in shares / shares.sum() * ids]


SHAPES = {"Frappe": [957, 4082, 9, 9, 4, 5, 4, 11, 82, 235], "Criteo": criteo_sizes()}


def random_rows(sizes, batches=8, seed=0):
    """Ids are uniform within each field, which is the worst case for caches."""
    rng, count = np.random.default_rng(seed), batches * BATCH
    ids = rng.integers(FIRST_ID, sizes, (count, len(sizes)), dtype=np.int32)
    return Rows(ids, np.empty((count, 0), np.float32), (rng.random(count) < 0.3).astype(np.float32))


def clickwise_step(sizes, rows, model=BARS_DEEPFM, **train):
    """A function that takes the next training step, drawing its batch included."""
    config, device = TrainConfig(embedding_l2=1e-5, **train), choose_device("auto")
    fields = [Field(f"f{i}", size=size) for i, size in enumerate(sizes)]
    stepper = Stepper(Network(parse_model_config(model), fields).to(device), config)
    batches, steps = Batches(rows, BATCH, 0, device), itertools.count()
    return lambda: stepper.step(batches[next(steps)], config.lr).item()
