"""One training step."""

import torch
from torch import Tensor
from torch.nn import functional

from clickwise.models import Network
from clickwise.training.adam import Adam
from clickwise.training.batches import Batch
from clickwise.training.config import TrainConfig
from clickwise.training.hardware import autocast, choose_precision, reuse_freed_memory
from clickwise.training.ranks import ALONE, Ranks
from clickwise.training.table_updates import RowGradient, choose_updates


class Stepper:
    """Updates a network from batches: Adam for the layers, and the table's own updates."""

    def __init__(self, network: Network, config: TrainConfig, ranks: Ranks = ALONE) -> None:
        self.network, self.config, self.ranks = network, config, ranks
        reuse_freed_memory()
        self.table = network.embedding.table
        self.precision = choose_precision(config.precision, self.table.device)
        self.adam = Adam([p for p in network.parameters() if p is not self.table])
        updates = choose_updates(config.table_updates, self.table.numel())
        self.table_updates = updates(self.table, config.embedding_l2)

    def step(self, batch: Batch, lr: float) -> Tensor:
        """Train on one batch. Returns its log loss."""
        self.table_updates.catch_up(lambda: self.ranks.gather(self.network.embedding.table_rows(batch.ids)))
        loss = self.backward(batch)
        self.adam.step(self.gradients(self.adam.parameters, loss), lr)
        self.table_updates.step(self.table_gradient(), lr)
        return loss

    def backward(self, batch: Batch) -> Tensor:
        """Replace the network's gradients with this batch's. Returns this rank's share of its log loss."""
        self.network.zero_grad()
        with autocast(self.precision, self.table.device):
            logits = self.network(batch.ids, batch.values)
        loss = functional.binary_cross_entropy_with_logits(
            logits, batch.labels, batch.weights, reduction="sum"
        )
        penalty = self.network.architecture.penalty()
        (loss if penalty is None else loss + penalty / self.ranks.size).backward()
        return loss.detach()

    def gradients(self, parameters: list[Tensor], loss: Tensor) -> list[Tensor | None]:
        """The clipped gradients of `parameters`. They and `loss` are summed over ranks."""
        gradients = [p.grad for p in parameters]
        if self.ranks.size > 1:
            filled = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
            self.ranks.add_up([loss, *filled])
            gradients = [*filled]
        present = [g for g in gradients if g is not None]
        if present:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(present)))
            torch._foreach_mul_(present, (self.config.clip_norm / norm).clamp(max=1))
        return gradients

    def table_gradient(self) -> RowGradient:
        """The gradient of the rows that any rank touched. Ranks exchange only those."""
        own = RowGradient.of(self.table)
        return own if self.ranks.size == 1 else RowGradient(*map(self.ranks.gather, own.summed()))

    def state(self) -> list[Tensor]:
        return [*self.adam.state(), *self.table_updates.state()]
