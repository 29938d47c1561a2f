"""Measuring batch normalisation's statistics for the weights as they are now."""

import numpy as np
import torch

from clickwise.models import Network
from clickwise.rows import Rows
from clickwise.training.scoring import SCORING_BATCH, run_in_batches

SETTLED_STEPS = 300
"""After this many steps, a network's own running statistics are as good as measured ones."""
_BATCHES = 2


def running_statistics(network: Network) -> list[torch.Tensor]:
    return [buffer for name, buffer in network.named_buffers() if ".running_" in name]


def measure_statistics(network: Network, train: Rows, device: torch.device) -> None:
    """Replace the running means and variances with those of some training rows, without dropout.

    The running values lag behind the weights, badly in a short run, and do not fit averaged weights.
    The network is left in evaluation mode.
    """
    norms: list = [module for module in network.eval().modules() if hasattr(module, "running_var")]
    if not norms:
        return
    momenta = [norm.momentum for norm in norms]
    count = min(len(train), _BATCHES * SCORING_BATCH)
    drawn = np.random.default_rng(0).choice(len(train), count, replace=False)
    for done, places in enumerate(np.array_split(drawn, -(-count // SCORING_BATCH))):
        for norm in norms:
            norm.training, norm.momentum = True, 1 / (done + 1)
        run_in_batches(network, train[places], device)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.training, norm.momentum = False, momentum
