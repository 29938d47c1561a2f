"""Adam on PyTorch's fused kernel.

`torch.optim` wraps the same kernel, but importing it loads the compiler stack, which takes longer than
training on a small log.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from clickwise.training.fused_rows import adam_on_rows

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
_FLUSH_EVERY = 32


class Adam:
    """Adam (Kingma and Ba 2015). `l2` * parameter is added to each gradient."""

    def __init__(self, parameters: Sequence[Tensor], l2: float = 0.0) -> None:
        self.parameters, self.l2 = list(parameters), l2
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.counts = [p.new_zeros(()) for p in parameters]
        self.steps = torch.zeros((), dtype=torch.int64)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor | None], lr: float) -> None:
        """Update each parameter that has a gradient."""
        columns = zip(self.parameters, gradients, self.means, self.squares, self.counts, strict=True)
        active = [(p, g.contiguous(), m, v, n) for p, g, m, v, n in columns if g is not None]
        if not active:
            return
        parameters, grads, means, squares, counts = (list(column) for column in zip(*active, strict=True))
        torch._foreach_add_(counts, 1)
        torch._fused_adam_(
            *(parameters, grads, means, squares, [], counts),
            lr=lr,
            beta1=BETA1,
            beta2=BETA2,
            weight_decay=self.l2,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )
        self._end_step()

    @torch.no_grad()
    def step_rows(self, rows: Tensor, values: Tensor, lr: float) -> None:
        """The same step on a lone CPU table, whose gradient is the sum of `values` in their `rows`."""
        count = self.counts[0].add_(1).item()
        root = math.sqrt(1 - BETA2**count)
        rates = BETA1, BETA2, self.l2, lr * root / (1 - BETA1**count), EPSILON * root
        adam_on_rows([*self.parameters, *self.means, *self.squares], rows, values, rates)
        self._end_step()

    def state(self) -> list[Tensor]:
        return [*self.means, *self.squares, *self.counts, self.steps]

    def _end_step(self) -> None:
        """Keep idle weights and moments from decaying into subnormal numbers, which CPUs are slow at."""
        self.steps += 1
        if self.steps % _FLUSH_EVERY:
            return
        for parameter, mean, square in zip(self.parameters, self.means, self.squares, strict=True):
            torch.ops.aten.hardshrink.out(mean, 1e-14, out=mean)
            square.clamp_(min=1e-30)
            if self.l2:
                torch.ops.aten.hardshrink.out(parameter, 1e-10, out=parameter)
