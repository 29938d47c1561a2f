"""Trained networks, blended and calibrated, as one module."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.models import Network


@dataclass(frozen=True)
class Member:
    """One network of a model. It reads the encoder's fields and, if it has more, the count fields."""

    name: str
    network: Network
    weight: float = 1.0

    def has_counts(self, encoded: Sequence[Field]) -> bool:
        return len(self.network.fields) > len(encoded)


class Scorer(nn.Module):
    """(ids, values) -> sigmoid(sum of weight x the member's logit + bias), in float64."""

    def __init__(self, members: Sequence[Member], bias: float) -> None:
        super().__init__()
        self.networks = nn.ModuleList(member.network for member in members)
        self.weights, self.bias = [member.weight for member in members], bias
        self.fields = max((member.network.fields for member in members), key=len)
        """What the input holds. A network without count features reads only the start of it."""
        self.eval()

    def forward(self, ids: Tensor, values: Tensor) -> Tensor:
        logits = torch.stack([network(ids, values) for network in self.networks], dim=1)
        # In float32, probabilities near 1 would tie.
        return (logits @ logits.new_tensor(self.weights) + self.bias).double().sigmoid()
