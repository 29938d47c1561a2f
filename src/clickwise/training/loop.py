"""The one training loop."""

import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clickwise.errors import UserError
from clickwise.models import Network
from clickwise.rows import Rows
from clickwise.training import metrics, schedules
from clickwise.training.averaging import WeightAverage
from clickwise.training.bilevel import plan_steps
from clickwise.training.checkpoint import load_checkpoint, save_checkpoint
from clickwise.training.config import TrainConfig
from clickwise.training.events import Callback, Progressed, Validated, ignore
from clickwise.training.hardware import autocast, choose_device
from clickwise.training.jitter import BinJitter
from clickwise.training.ranks import ALONE, Ranks
from clickwise.training.scoring import run_in_batches
from clickwise.training.statistics import SETTLED_STEPS, measure_statistics, running_statistics
from clickwise.training.table_updates import ExactUpdates
from clickwise.training.unknowns import Unknowns

_REPORT_EVERY = 8
_CHECKPOINT_SHARE = 0.05
"""Checkpoints are spaced so that writing them takes at most this share of the time."""


class Diverged(UserError):
    """Training went wrong in a way that a setting causes."""


@dataclass
class Progress:
    """All of a run's state that is not a tensor."""

    step: int = 0
    finished: bool = False
    best_score: float = -math.inf
    best_step: int = 0
    checks_since_best: int = 0
    setbacks: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)


class Trainer:
    """Trains a network, and leaves it with the weights that did best on the validation rows.

    Every random choice follows from the seed and the step, so a run that resumes from `checkpoint`
    ends with the weights of one that was never stopped.
    """

    def __init__(
        self,
        network: Network,
        train: Rows,
        valid: Rows,
        config: TrainConfig,
        *,
        name: str = "",
        callback: Callback = ignore,
        checkpoint: Path | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        self.device = choose_device(config.device)
        ranks.connect(self.device)
        self.network, self.valid, self.config = network.to(self.device), valid, config
        self.name = name or network.config.name
        self.callback, self.checkpoint, self.ranks = callback, checkpoint, ranks
        self.batches, self.stepper = plan_steps(network, train, config, self.device, ranks)
        self.jitter = BinJitter(network.fields, config.bin_jitter, self.device)
        self.unknowns = Unknowns(train, network.fields, config.unknown_rate, self.device)
        self.steps = config.epochs * self.batches.per_epoch
        self.progress = Progress()
        averaged = config.average_epochs > 0 and isinstance(self.stepper.table_updates, ExactUpdates)
        horizon = config.average_epochs * self.batches.per_epoch
        self.average = WeightAverage(network, horizon) if averaged else None
        self.best = [torch.empty_like(tensor, device="cpu") for tensor in network.state_dict().values()]
        self.valid_logits = torch.zeros(len(valid))
        """The best weights' logits for the validation rows."""
        self._losses = torch.zeros(2, device=self.device)
        """The sum and number of training losses since the last check."""

    def run(self, seconds: float | None = None) -> Progress:
        """Train to the end of the plan or to an early stop. With `seconds`, shorten the plan to fit."""
        self._resume()
        with torch.random.fork_rng(devices=[self.device] if self.device.type == "cuda" else []):
            self._train(seconds)
        for tensor, best in zip(self.network.state_dict().values(), self.best, strict=True):
            tensor.copy_(best)
        self.network.zero_grad()
        self._refuse_constant_predictions()
        self.network.cpu()
        return self.progress

    def _train(self, seconds: float | None) -> None:
        progress, config = self.progress, self.config
        started, first_step = time.monotonic(), progress.step
        checkpoint_due = started + config.checkpoint_seconds
        if self.network.embedding.prior is not None and not progress.history:
            self._validate(lr=0.0)  # The model that training continues is the one to beat.
        while not progress.finished:
            elapsed = time.monotonic() - started
            share_done = progress.step / self.steps
            if seconds is not None:
                share_done = max(
                    share_done, self._share_of_time(elapsed, seconds, progress.step - first_step)
                )
            lr = config.lr * self._lr_factor(min(share_done, 1 - 1 / self.steps))
            loss = self._step(lr, min(share_done, 1.0))
            if progress.step % _REPORT_EVERY == 0:
                rate = (progress.step - first_step) * self.batches.size / (time.monotonic() - started)
                self.callback(
                    Progressed(self.name, progress.step, self.steps, self._epoch, self._finite(loss), rate)
                )
            out_of_time = share_done >= 1
            if out_of_time or self._check_is_due():
                self._validate(lr)
                exhausted = progress.checks_since_best >= config.patience
                progress.finished = out_of_time or exhausted or progress.step == self.steps
            if self.checkpoint and self.ranks.leads and (now := time.monotonic()) >= checkpoint_due:
                save_checkpoint(self.checkpoint, self._state(), asdict(progress))
                took = time.monotonic() - now
                checkpoint_due = now + max(config.checkpoint_seconds, took / _CHECKPOINT_SHARE)

    def _step(self, lr: float, share_done: float) -> Tensor:
        step = self.progress.step
        seed = int(np.random.SeedSequence([self.config.seed, step, self.ranks.rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if not self.network.training:
            self.network.train()
        self.network.architecture.begin_step(self._epoch, share_done)
        batch = self.batches[step]
        self.jitter.apply_to(batch.ids)
        self.unknowns.show_in(batch.ids, step)
        loss = self.stepper.step(batch, lr)
        self._losses += torch.stack([loss, torch.ones_like(loss)])
        self.progress.step += 1
        if self.average:
            self.average.update(self.progress.step)
        return loss

    @property
    def _epoch(self) -> float:
        return self.progress.step / self.batches.per_epoch

    def _lr_factor(self, share_done: float) -> float:
        if self.config.schedule == "plateau":
            return schedules.plateau(self.progress.setbacks)
        return schedules.planned(self.progress.step, share_done)

    def _share_of_time(self, elapsed: float, seconds: float, steps: int) -> float:
        """The share of the time that is spent, less what the last check will take."""
        last_check = elapsed / max(steps, 1) * (1 + len(self.valid) / self.batches.size / 2)
        return self.ranks.agree(elapsed / max(seconds - last_check, 1e-9))

    def _check_is_due(self) -> bool:
        checks, per_epoch, step = self.config.checks_per_epoch, self.batches.per_epoch, self.progress.step
        return step * checks // per_epoch > (step - 1) * checks // per_epoch

    def _validate(self, lr: float) -> None:
        progress = self.progress
        train_loss = self._finite(self._losses[0]) / (self._losses[1].item() or math.nan)
        self._losses.zero_()
        self.stepper.table_updates.catch_up()
        candidate = self.average.network if self.average else self.network.eval()
        start, stop = (len(self.valid) * (self.ranks.rank + i) // self.ranks.size for i in (0, 1))
        with autocast(self.stepper.precision, self.device):
            if progress.step and (self.average or progress.step < SETTLED_STEPS):
                measure_statistics(candidate, self.batches.rows, self.device)
            self.ranks.follow_leader(running_statistics(candidate))
            own = run_in_batches(candidate, self.valid[start:stop], self.device)
        logits = self.ranks.gather(torch.from_numpy(own))
        self._finite(logits.sum())
        labels, weights = self.valid.clicks, self.valid.weights
        auc = metrics.auc(labels, logits.numpy(), weights)
        logloss = metrics.logloss(labels, metrics.sigmoid(logits.numpy()), weights)
        # Log loss breaks ties in AUC, which are common on few rows, and replaces it with one class.
        score = auc - 1e-9 * logloss if self.config.monitor == "auc" and not math.isnan(auc) else -logloss
        if score > progress.best_score:
            progress.best_score, progress.best_step, progress.checks_since_best = score, progress.step, 0
            self.valid_logits.copy_(logits)
            for best, tensor in zip(self.best, candidate.state_dict().values(), strict=True):
                best.copy_(tensor)
        else:
            progress.checks_since_best += 1
            progress.setbacks += 1
        event = Validated(self.name, progress.step, self._epoch, train_loss, auc, logloss, lr)
        progress.history.append(asdict(event))
        self.callback(event)

    def _finite(self, number: Tensor) -> float:
        if not math.isfinite(value := number.item()):
            raise Diverged(
                f"Training diverged: the loss is not finite after step {self.progress.step}. "
                f"Lower train.lr, which is {self.config.lr:g}."
            )
        return value

    def _refuse_constant_predictions(self) -> None:
        rows = self.batches.rows[self.batches.positions(0)[:256]]
        varied = (rows.ids != rows.ids[0]).any() or (rows.values != rows.values[0]).any()
        if varied and np.ptp(metrics.sigmoid(run_in_batches(self.network.eval(), rows, self.device))) < 1e-9:
            raise Diverged(
                "Training collapsed: every row gets the same prediction. Lower train.lr, which is "
                f"{self.config.lr:g}, or train.embedding_l2, which is {self.config.embedding_l2:g}."
            )

    def _state(self) -> list[Tensor]:
        """Every tensor that the rest of the run depends on."""
        networks = [self.network, self.average.network] if self.average else [self.network]
        weights = [tensor for network in networks for tensor in network.state_dict().values()]
        return [self._losses, self.valid_logits, *weights, *self.stepper.state(), *self.best]

    def _resume(self) -> None:
        if self.checkpoint and self.ranks.agree(self.checkpoint.exists()):
            saved = load_checkpoint(self.checkpoint, self._state()) if self.ranks.leads else None
            self.progress = Progress(**self.ranks.agree(saved))
            self.ranks.follow_leader(self._state())
