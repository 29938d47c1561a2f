"""Small tasks and networks for the tests of training."""

import numpy as np
import torch

from clickwise.fields import FIRST_ID, Field
from clickwise.models import Network
from clickwise.models.registry import parse_model_config
from clickwise.rows import Rows

FIELDS = (Field("a", size=12), Field("b", size=12), Field("c", size=300))
TINY = {"model.embedding_dim": 4, "model.hidden": [16], "train.epochs": 2}


def rows(count, seed=0):
    """Clicks depend on whether a and b have the same parity, and a little on a."""
    rng = np.random.default_rng(seed)
    ids = rng.integers(FIRST_ID, [field.size for field in FIELDS], (count, 3), dtype=np.int32)
    chance = np.where((ids[:, 0] + ids[:, 1]) % 2, 0.7, 0.1) + 0.015 * ids[:, 0]
    return Rows(ids, np.empty((count, 0), np.float32), (rng.random(count) < chance).astype(np.float32))


def network(name="deepfm", **settings):
    torch.manual_seed(0)
    given = {"name": name, "embedding_dim": 4, "hidden": [16], "init_std": 0.05} | settings
    return Network(parse_model_config(given), FIELDS)


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)
