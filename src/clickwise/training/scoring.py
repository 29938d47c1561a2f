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
    # One array for all: small results kept between large temporaries would fragment the heap.
    outputs = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), SCORING_BATCH):
        part = slice(start, start + SCORING_BATCH)
        ids, values = (torch.tensor(array[part], device=device) for array in (rows.ids, rows.values))
        outputs[part] = network(ids, values).cpu().numpy()
    return outputs
