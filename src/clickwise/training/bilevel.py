"""Bi-level training: routers learn on held-out rows, and all other weights on the training rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from clickwise.models import Network
from clickwise.rows import Rows
from clickwise.training.adam import Adam
from clickwise.training.batches import Batch, Batches
from clickwise.training.config import TrainConfig
from clickwise.training.ranks import ALONE, Ranks
from clickwise.training.statistics import running_statistics
from clickwise.training.step import Stepper

MOST_HELD_OUT = 1 << 18
_FEWEST_HELD_OUT = 256
_NUDGE = 0.01


def plan_steps(
    network: Network, rows: Rows, config: TrainConfig, device: torch.device, ranks: Ranks = ALONE
) -> tuple[Batches, Stepper]:
    """The training batches and what learns from them: bi-level if there are routers and rows to spare."""
    size = max(config.batch_size, ranks.size)
    held = held_out_positions(len(rows), config.router_share, config.seed)
    if (
        config.router_training == "joint"
        or not network.architecture.router_parameters()
        or len(held) < ranks.size
    ):
        return Batches(rows, size, config.seed, device, ranks), Stepper(network, config, ranks)
    held_out = Batches(rows[held], max(size // 2, ranks.size), config.seed, device, ranks)
    stepper = BilevelStepper(network, config, held_out, ranks)
    return BatchesWithout(held, rows, size, config.seed, device, ranks), stepper


def held_out_positions(rows: int, share: float, seed: int) -> np.ndarray:
    """The routers' rows, in order: `share` of all, or up to a twentieth of a small log."""
    count = min(max(int(rows * share), min(_FEWEST_HELD_OUT, rows // 20)), MOST_HELD_OUT)
    return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False))


class BatchesWithout(Batches):
    """Batches that step over the sorted positions `held`. The rows are not copied."""

    def __init__(
        self, held: np.ndarray, rows: Rows, size: int, seed: int, device: torch.device, ranks: Ranks = ALONE
    ) -> None:
        self._shorter = Batches(rows[len(held) :], size, seed, device, ranks)
        super().__init__(rows, self._shorter.size, seed, device, ranks)
        self.per_epoch = self._shorter.per_epoch
        self._others_before = held - np.arange(len(held))

    def positions(self, step: int) -> np.ndarray:
        places = self._shorter.positions(step)
        return places + np.searchsorted(self._others_before, places, side="right")


class BilevelStepper(Stepper):
    """Before every `router_every` steps on the weights W, takes one on the routers a (Yan and Li 2023).

    That step descends L_held(W - xi * grad_W L_train(W, a), a). In the first-order form, xi is 0.
    """

    def __init__(
        self, network: Network, config: TrainConfig, held_out: Batches, ranks: Ranks = ALONE
    ) -> None:
        super().__init__(network, config, ranks)
        self.held_out = held_out
        self.routers = network.architecture.router_parameters()
        routers = set(self.routers)
        self.adam = Adam([p for p in self.adam.parameters if p not in routers])
        self.router_adam = Adam(self.routers)
        self.layers: list[Tensor] = [p for p in network.architecture.parameters() if p not in routers]
        self.steps = torch.zeros((), dtype=torch.int64)

    def step(self, batch: Batch, lr: float) -> Tensor:
        turn, since = divmod(int(self.steps), self.config.router_every)
        self.steps += 1
        if since == 0:
            self.step_routers(self.held_out[turn], batch, lr)
        return self.step_weights(batch, lr)

    def step_weights(self, batch: Batch, lr: float) -> Tensor:
        with self._learning_only([self.table, *self.adam.parameters]):
            return super().step(batch, lr)

    def step_routers(self, held_out: Batch, batch: Batch, lr: float) -> None:
        """Update the routers and nothing else. Only the unrolled form reads the training `batch`."""
        unrolled = self.config.router_training == "unrolled"
        ids = torch.cat([held_out.ids, batch.ids]) if unrolled else held_out.ids
        self.table_updates.catch_up(lambda: self.ranks.gather(self.network.embedding.table_rows(ids)))
        with _restoring(running_statistics(self.network)):
            if unrolled:
                self.unroll(held_out, batch, self.config.router_xi or lr)
            else:
                with self._learning_only(self.routers):
                    self.backward(held_out)
            gradients = self.gradients(self.routers, self.table.new_zeros(()))
        self.router_adam.step(gradients, lr)

    def unroll(self, held_out: Batch, batch: Batch, xi: float) -> None:
        """Leave in the routers this rank's part of the gradient of L_held(W - xi * grad_W L_train, a).

        W is the architecture's layers: a trial step on the table would have to copy it. The second derivative
        is a central difference (Liu et al. 2019), which needs fp32 and the same noise in every pass.
        """
        precision, self.precision = self.precision, "fp32"
        with _restoring(self.layers):
            descent = self._gradient(batch, self.layers)
            self.ranks.add_up(descent)
            self._move(descent, -xi)
            gradient = self._gradient(held_out, [*self.routers, *self.layers])
        direct, direction = gradient[: len(self.routers)], gradient[len(self.routers) :]
        self.ranks.add_up(direction)
        nudge = _NUDGE / max(math.hypot(*(part.norm().item() for part in direction)), 1e-12)
        for sign in (1, -1):
            with _restoring(self.layers):
                self._move(direction, sign * nudge)
                torch._foreach_add_(
                    direct, self._gradient(batch, self.routers), alpha=-sign * xi / (2 * nudge)
                )
        for router, total in zip(self.routers, direct, strict=True):
            router.grad = total
        self.precision = precision

    def state(self) -> list[Tensor]:
        return [*super().state(), *self.router_adam.state(), self.steps]

    def _gradient(self, batch: Batch, parameters: list[Tensor]) -> list[Tensor]:
        """The batch's gradient, under noise that is the same on every call within a step."""
        devices = [self.table.device] if self.table.is_cuda else []
        with self._learning_only(parameters), torch.random.fork_rng(devices):
            self.backward(batch)
        return [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]

    @torch.no_grad()
    def _move(self, direction: list[Tensor], distance: float) -> None:
        torch._foreach_add_(self.layers, direction, alpha=distance)

    @contextmanager
    def _learning_only(self, parameters: Sequence[Tensor]) -> Iterator[None]:
        """Spares the backward pass the gradients of all other parameters."""
        learning = set(parameters)
        everything = (self.table, *self.adam.parameters, *self.routers)
        frozen = [p for p in everything if p.requires_grad and p not in learning]
        for parameter in frozen:
            parameter.requires_grad = False
        try:
            yield
        finally:
            for parameter in frozen:
                parameter.requires_grad = True


@contextmanager
def _restoring(tensors: Sequence[Tensor]) -> Iterator[None]:
    saved = [tensor.detach().clone() for tensor in tensors]
    yield
    for tensor, before in zip(tensors, saved, strict=True):
        tensor.detach().copy_(before)
