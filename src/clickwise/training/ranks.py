"""Data-parallel training: what the processes that `torchrun` starts exchange."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Ranks:
    """This process's place among those that train one model. Alone, every exchange is a no-op."""

    rank: int = 0
    size: int = 1

    @staticmethod
    def from_environment() -> "Ranks":
        """The place that `torchrun` gave this process."""
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return Ranks()
        return Ranks(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    @property
    def leads(self) -> bool:
        """Whether this is the one process that prints and writes."""
        return self.rank == 0

    def connect(self, device: torch.device) -> None:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if self.size > 1 and not distributed.is_initialized():
            distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its sum over ranks, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(total.view(tensor.shape))

    def gather(self, tensor: Tensor) -> Tensor:
        """All ranks' tensors, concatenated in rank order. Their lengths may differ."""
        if self.size == 1:
            return tensor
        lengths = torch.zeros(self.size, dtype=torch.int64)
        lengths[self.rank] = len(tensor)
        distributed.all_reduce(lengths)
        padded = tensor.new_zeros(int(lengths.max()), *tensor.shape[1:])
        padded[: len(tensor)] = tensor
        parts = [torch.empty_like(padded) for _ in range(self.size)]
        distributed.all_gather(parts, padded)
        return torch.cat([part[:length] for part, length in zip(parts, lengths.tolist(), strict=True)])

    def follow_leader(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite each tensor with the leader's."""
        if self.size > 1:
            for tensor in tensors:
                distributed.broadcast(tensor, 0)

    def agree(self, value: Any) -> Any:
        """The leader's value, which JSON must be able to hold, so that all ranks decide alike."""
        if self.size == 1:
            return value
        text = json.dumps(value).encode() if self.leads else b""
        return json.loads(bytes(self.gather(torch.tensor(list(text), dtype=torch.uint8)).tolist()))


ALONE = Ranks()
