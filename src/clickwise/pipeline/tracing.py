"""Recording a module's operations once, to replay them without Python in between."""

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from clickwise.fields import Field
from clickwise.random_rows import random_batch

Function = Callable[[Tensor, Tensor], Tensor]

_ONE_AT_A_TIME = threading.Lock()


def traced(module: nn.Module, fields: Sequence[Field], tolerance: float) -> Function | None:
    """`module` as a TorchScript trace, or None unless that agrees with it on other rows and row counts.

    On one row, half of a network's time is Python. `torch.compile` would need a compiler and many seconds;
    a trace takes hundredths of one. The trace refers to the module's tensors and copies none.
    """
    opaque = [buffer for buffer in module.buffers() if buffer.is_mkldnn]  # These cannot be constants.
    with _ONE_AT_A_TIME, warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad():
        warnings.simplefilter("ignore")
        try:
            trace = _record(module, (*random_batch(fields, 5), *opaque))

            def replay(ids: Tensor, values: Tensor) -> Tensor:
                with torch.jit.optimized_execution(False):  # Optimising stalls some later call.
                    return trace(ids, values, *opaque)

            for inputs in (random_batch(fields, 1, seed=1), random_batch(fields, 32, seed=2)):
                expected, found = module(*inputs), replay(*inputs)
                if found.shape != expected.shape or not torch.allclose(found, expected, 0, tolerance):
                    return None
        except Exception:  # TorchScript raises many kinds, and the module itself still works.
            return None
    return replay


def _record(module: nn.Module, example: tuple[Tensor, ...]) -> Callable[..., Tensor]:
    """As `torch.jit.trace`, whose result is never freed and would keep each replaced model's tables."""
    compiler: Any = torch._C
    graph, _ = compiler._create_graph_by_tracing(
        lambda *given: module(*given[:2]), example, lambda tensor: "", True, False
    )
    compiler._jit_pass_constant_propagation(graph)
    compiler._jit_pass_dce(graph)
    return compiler._create_function_from_graph("score", graph)
