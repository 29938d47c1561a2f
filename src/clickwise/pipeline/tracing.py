"""Recording a module's operations once, to replay them without Python in between."""

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from clickwise.fields import Field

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
            trace = _record(module, (*random_inputs(fields, 5), *opaque))

            def replay(ids: Tensor, values: Tensor) -> Tensor:
                with torch.jit.optimized_execution(False):  # Optimising stalls some later call.
                    return trace(ids, values, *opaque)

            for inputs in (random_inputs(fields, 1), random_inputs(fields, 32)):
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


def random_inputs(fields: Sequence[Field], rows: int) -> tuple[Tensor, Tensor]:
    """Ids and values of the right shape and range. The same call gives the same rows."""
    generator = torch.Generator().manual_seed(rows)
    size_of = {field.name: field.size for field in fields}
    sizes = [size_of[field.shares or field.name] for field in fields for _ in range(field.id_count)]
    ids = torch.randint(1 << 40, (rows, len(sizes)), generator=generator) % torch.tensor(
        sizes, dtype=torch.int64
    )
    return ids.int(), torch.rand(rows, sum(field.value_count for field in fields), generator=generator)
