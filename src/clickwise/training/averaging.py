"""A moving average of a network's weights."""

import copy

import torch

from clickwise.models import Network

_EVERY = 4


class WeightAverage:
    """Keeps `self.network` at the mean of another network over about the last `horizon` steps."""

    def __init__(self, source: Network, horizon: float) -> None:
        self.network, self.horizon = copy.deepcopy(source).eval(), horizon
        self._pairs = list(zip(self.network.state_dict().values(), source.state_dict().values(), strict=True))

    @torch.no_grad()
    def update(self, steps: int) -> None:
        """Call after each step. Early in training the average is shorter, to forget the random start."""
        if steps % _EVERY and steps > _EVERY:
            return
        share = min(1.0, _EVERY / min(self.horizon, steps / 4))
        for mean, latest in self._pairs:
            if mean.is_floating_point():
                mean.lerp_(latest, share)
            else:
                mean.copy_(latest)
