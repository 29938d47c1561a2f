"""Choosing the field combinations whose counts are worth having."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from clickwise.data import arrow
from clickwise.data.counts import COUNT_IDS, Combination, Folds, KeyMap
from clickwise.data.counts_config import MAX_ORDER, CountConfig
from clickwise.fields import Field, id_columns
from clickwise.rows import Rows
from clickwise.training.metrics import sigmoid

SAMPLE_ROWS = 250_000
_WORK = 12_000_000
"""Rows x candidates that the pairs may cost, and the longer combinations again."""
_RIDGE = 5.0
_MIN_GAIN = 10.0
"""In nats over the sample, beyond what noise gains."""


def choose_combinations(rows: Rows, fields: Sequence[Field], config: CountConfig) -> list[Combination]:
    """Forward selection: each round takes the counts that best explain what the earlier ones left.

    The candidates are single fields and pairs of the most telling ones; whatever is chosen is then also
    tried with one more field. Counts are out-of-fold, and only training rows are read.
    """
    if len(rows) > SAMPLE_ROWS:
        rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), SAMPLE_ROWS, replace=False))]
    names = list(id_columns(fields))
    if not names:
        return []
    search = _Search(rows, fields, config.folds)
    singles = sorted(names, key=lambda name: -search.consider((name,)))
    allowance = min(_WORK // len(rows), 200)
    telling = sorted(singles[: int((2 * allowance) ** 0.5) + 1], key=names.index)
    for pair in combinations(telling, 2):
        search.consider(pair)
    chosen: list[Combination] = []
    while len(chosen) < config.max_combinations and search.gains:
        best, gain = search.take_best()
        if gain < _MIN_GAIN and chosen:
            break
        chosen.append(best)
        for name in telling if len(best) < MAX_ORDER else ():
            longer = tuple(sorted({*best, name}, key=names.index))
            if allowance and longer not in search.ids:
                search.consider(longer)
                allowance -= 1
    return chosen


def estimate_seconds(rows: int, config: CountConfig, *, searched: bool) -> float:
    """Roughly what choosing, unless `searched`, and counting take on one core, for a time budget."""
    choosing = 0 if searched or config.combinations else 1.5e-7 * min(2 * _WORK, 400 * rows)
    return choosing + 4e-7 * rows * config.max_combinations


class _Search:
    """An additive model over count ids, grown by one Newton step on one combination at a time."""

    def __init__(self, rows: Rows, fields: Sequence[Field], folds: int) -> None:
        self.rows, self.fields, self.folds = rows, fields, Folds(rows, folds, seed=0)
        self.ids: dict[Combination, np.ndarray] = {}
        self.gains: dict[Combination, float] = {}
        clicks = float(rows.clicks.sum())
        self._move_to(np.full(len(rows), np.log((clicks + 1) / (len(rows) - clicks + 1))))

    def consider(self, combination: Combination) -> float:
        keys = KeyMap.of([combination], self.fields).keys(self.rows.ids).ravel()
        coded = arrow.from_numpy(keys).dictionary_encode()
        tallies = np.zeros((len(coded.dictionary), 2), np.int64)
        self.ids[combination] = self.folds.count(arrow.view(coded.indices, np.int32), tallies)
        self.gains[combination] = self._newton(combination)[0]
        return self.gains[combination]

    def take_best(self) -> tuple[Combination, float]:
        """Gains mostly shrink as the model grows, so a stale one is refreshed only while it leads."""
        fresh: set[Combination] = set()
        while (best := max(self.gains, key=self.gains.__getitem__)) not in fresh:
            self.gains[best] = self._newton(best)[0]
            fresh.add(best)
        for _ in range(3):
            self._move_to(self.logits + self._newton(best)[1].clip(-2, 2)[self.ids[best]])
        return best, self.gains.pop(best)

    def _move_to(self, logits: np.ndarray) -> None:
        predicted = sigmoid(logits)
        self.logits, self.residuals = logits, self.rows.clicks - predicted
        self.curvatures = predicted * (1 - predicted)

    def _newton(self, combination: Combination) -> tuple[float, np.ndarray]:
        """One weight for each count id: their gain, less the half nat each of noise, and the weights."""
        ids = self.ids[combination].astype(np.intp)
        residual, curvature = (np.bincount(ids, x, COUNT_IDS) for x in (self.residuals, self.curvatures))
        step = residual / (curvature + _RIDGE)
        return float((step * residual - curvature / (curvature + _RIDGE)).sum() / 2), step
