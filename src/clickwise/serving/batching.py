"""Scoring together the small requests that arrive together."""

import asyncio

import numpy as np

from clickwise.pipeline.model import Model
from clickwise.rows import Rows


class Batcher:
    """Gathers what one turn of the event loop brings. Nothing waits for a batch to fill.

    Thirty rows take about twice as long as one, so this multiplies the throughput under load.
    """

    def __init__(self) -> None:
        self._waiting: dict[Model, list[tuple[Rows, asyncio.Future[np.ndarray]]]] = {}

    def score(self, model: Model, rows: Rows) -> asyncio.Future[np.ndarray]:
        loop = asyncio.get_running_loop()
        if model not in self._waiting:
            self._waiting[model] = []
            loop.call_soon(self._score_waiting, model)
        future = loop.create_future()
        self._waiting[model].append((rows, future))
        return future

    def _score_waiting(self, model: Model) -> None:
        waiting = [(rows, future) for rows, future in self._waiting.pop(model) if not future.cancelled()]
        if not waiting:
            return
        parts, futures = zip(*waiting, strict=True)
        try:
            scores = model.score_request(parts[0] if len(parts) == 1 else Rows.concatenate(parts))
        except Exception as error:
            for future in futures:
                future.set_exception(error)
            return
        for rows, future in waiting:
            future.set_result(scores[: len(rows)])
            scores = scores[len(rows) :]
