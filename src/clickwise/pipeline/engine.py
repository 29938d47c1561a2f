"""Running a trained model on a CPU, in the form that is fastest for the number of rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from clickwise.errors import UserError
from clickwise.fields import Field
from clickwise.pipeline import folding
from clickwise.pipeline.scorer import Scorer
from clickwise.pipeline.tracing import Function, traced

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16}
FEW_ROWS = 48
"""From here on, oneDNN's faster products repay its cost for each call."""
REQUEST_ROWS = 256
"""Up to here, a trace saves a share of the time that is worth having."""
BATCH_ROWS = 1024
"""Any more, and the allocator hands a layer's output back to the system after each batch."""
CALLS_BEFORE_TRACING = 3


class Form:
    """A scoring copy that is traced once requests keep coming, so a one-off batch never pays for that."""

    def __init__(
        self, module: torch.nn.Module, fields: Sequence[Field] | None, tolerance: float = 1e-6
    ) -> None:
        self.module, self.fields, self.tolerance = module, fields, tolerance
        self.calls = 0
        self.trace: Function | None = None

    def for_request(self) -> Function:
        self.calls += 1
        if self.calls >= CALLS_BEFORE_TRACING and self.fields is not None:
            self.record()
        return self.trace or self.module

    def record(self) -> None:
        fields, self.fields = self.fields, None
        if fields is not None:
            self.trace = traced(self.module, fields, self.tolerance)


class Engine:
    """(ids, values) -> probabilities. It works on copies, so the networks can still be saved and trained."""

    def __init__(self, scorer: Scorer, precision: str = "fp32") -> None:
        if precision not in PRECISIONS:
            raise UserError(f"The precision must be {' or '.join(PRECISIONS)}, not '{precision}'.")
        self.scorer, self.precision = scorer, precision

    def __reduce__(self) -> tuple:
        return Engine, (self.scorer, self.precision)

    @cached_property
    def few(self) -> Form:
        """Always fp32: on so few rows bf16 is slower."""
        return Form(folding.for_few_rows(self.scorer), self._fields_to_trace)

    @cached_property
    def many(self) -> Form:
        module = folding.for_many_rows(self.scorer, PRECISIONS[self.precision])
        return Form(module, self._fields_to_trace, 1e-6 if self.precision == "fp32" else 1e-2)

    @property
    def _fields_to_trace(self) -> Sequence[Field] | None:
        """A trace freezes every `if`, so an architecture from elsewhere always runs as it was written."""
        ours = all(
            type(part).__module__.startswith(("clickwise.", "torch.")) for part in self.scorer.modules()
        )
        return self.scorer.fields if ours else None

    def warm_up(self) -> None:
        self.few.record()
        self.many.record()

    def request(self, ids: np.ndarray, values: np.ndarray) -> np.ndarray:
        """With the least delay."""
        rows = len(ids)
        if not 0 < rows <= REQUEST_ROWS:
            return self.batch(ids, values)
        if rows < FEW_ROWS:
            return _run(self.few.for_request(), ids, values, 1)
        return _run(self.many.for_request(), ids, values, 4)

    def batch(self, ids: np.ndarray, values: np.ndarray) -> np.ndarray:
        """In whole CPU vectors of rows: those left over at the end would be rounded differently."""
        scores = np.empty(len(ids))
        for start in range(0, len(ids), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            scores[part] = _run(self.many.module, ids[part], values[part], 32)
        return scores


def _run(function: Function, ids: np.ndarray, values: np.ndarray, multiple: int) -> np.ndarray:
    """Repeats rows up to a `multiple`, which also bounds the kernels that oneDNN keeps: one for each size."""
    rows = len(ids)
    if rows % multiple or not (ids.flags.writeable and values.flags.writeable):
        places = np.arange(rows + -rows % multiple) % rows
        ids, values = ids[places], values[places]
    with torch.inference_mode():
        return function(torch.from_numpy(ids), torch.from_numpy(values)).numpy()[:rows]
