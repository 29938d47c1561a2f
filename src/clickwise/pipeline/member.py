"""Training one network of a model."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from clickwise.fields import Field
from clickwise.models import Network
from clickwise.models.recipes import DataShape
from clickwise.models.registry import architecture_of
from clickwise.pipeline.config import Config
from clickwise.pipeline.growth import grow
from clickwise.rows import Rows
from clickwise.training import metrics
from clickwise.training.events import Callback, ignore
from clickwise.training.hardware import check_table_fits, choose_device
from clickwise.training.loop import Progress, Trainer
from clickwise.training.ranks import ALONE, Ranks
from clickwise.training.table_updates import choose_updates


@dataclass(frozen=True)
class Run:
    """The circumstances of a training run, as opposed to its settings."""

    callback: Callback = ignore
    checkpoints: Path | None = None
    """A folder for checkpoints. Training continues from those that it finds there."""
    deadline: float | None = None
    """When to be finished, on the clock of `time.monotonic`."""
    ranks: Ranks = ALONE

    def seconds_left(self, share: float = 1.0) -> float | None:
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic()) * share


@dataclass(frozen=True)
class Task:
    """Encoded rows to learn from."""

    fields: Sequence[Field]
    train: Rows
    valid: Rows


@dataclass(frozen=True)
class Trained:
    """A network with its best weights, and how it got them."""

    name: str
    network: Network
    config: Config
    progress: Progress
    valid_logits: np.ndarray
    precision: str


def train_member(
    name: str,
    task: Task,
    config: Config,
    run: Run,
    *,
    seconds: float | None = None,
    base: Network | None = None,
) -> Trained:
    """Train the network that `config` names, from scratch or on from `base`."""
    config = config.for_data(DataShape.of(task.train, task.fields, counted=config.counts.enabled))
    _check_memory(config, task.fields)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.train.seed)
        network = Network(config.model, task.fields)
    if base is not None:
        grow(base, network)
        network.embedding.hold_as_prior()
    elif config.train.schedule == "planned":
        # The BARS recipes need a bias of zero: its error is what moves an FM's vectors away from zero.
        rate = min(max(metrics.click_rate(task.train.clicks, task.train.weights), 1e-6), 1 - 1e-6)
        torch.nn.init.constant_(network.bias, math.log(rate / (1 - rate)))
    trainer = Trainer(
        network,
        task.train,
        task.valid,
        config.train,
        name=name,
        callback=run.callback,
        checkpoint=run.checkpoints / f"{name}.safetensors" if run.checkpoints else None,
        ranks=run.ranks,
    )
    progress = trainer.run(seconds)
    network.embedding.merge_prior()
    return Trained(name, network, config, progress, trainer.valid_logits.numpy(), trainer.stepper.precision)


def _check_memory(config: Config, fields: Sequence[Field]) -> None:
    rows = sum(field.size for field in fields)
    width = config.model.vector_size(len(fields)) + architecture_of(config.model.name).uses_linear
    copies = (
        choose_updates(config.train.table_updates, rows * width).copies + 1
    )  # One holds the best weights.
    check_table_fits(rows, width, copies, choose_device(config.train.device))
