"""Running a network over many rows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from clickwise.rows import Rows

SCORING_BATCH = 4096
CPU = torch.device("cpu")


@torch.inference_mode()
def run_in_batches(
    network: Callable[[Tensor, Tensor], Tensor], rows: Rows, device: torch.device = CPU
) -> np.ndarray:
    """The network's output for each row. The caller has put it in evaluation mode."""
    outputs = [
        network(torch.tensor(chunk.ids, device=device), torch.tensor(chunk.values, device=device))
        for chunk in rows.chunks(SCORING_BATCH)
    ]
    return torch.cat(outputs).cpu().numpy() if outputs else np.empty(0, np.float32)
