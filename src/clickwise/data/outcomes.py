"""What a row says beside its inputs: the label, the weight and the time."""

import math
from typing import Any

import numpy as np

from clickwise.data.cells import BadCell, as_text, per_distinct, shown
from clickwise.data.config import DataConfig
from clickwise.data.numbers import numbers, single
from clickwise.data.source import Batch
from clickwise.data.times import NO_TIME, times

_WORDS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0}
_FORMS = "Labels are 0/1, -1/1, true/false or yes/no."


def _label(cell: Any) -> int:
    text = as_text(cell).strip()
    try:
        value = _WORDS[text.lower()] if text.lower() in _WORDS else float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if value not in (-1, 0, 1):
        raise BadCell(f"{shown(cell)} is not a label. {_FORMS}" if text else f"the label is empty. {_FORMS}")
    return int(value)


class Outcomes:
    """Reads the batches of one log in order. `config` names columns as the batches do."""

    def __init__(self, config: DataConfig, time_format: str) -> None:
        assert config.label is not None
        self.config, self.label, self.time_format = config, config.label, time_format
        self._negative: int | None = None

    def labels(self, batch: Batch) -> np.ndarray:
        with batch.reading(self.label) as array:
            found, places = per_distinct(array, _label)
            for place, value in enumerate(found):
                if value < 1 and self._negative is None:
                    self._negative = value
                if value < 1 and value != self._negative:
                    problem = f"the label is {value}, but earlier non-clicks are {self._negative}. {_FORMS}"
                    raise BadCell(problem, int((places == place).argmax()))
        return (np.array(found) > 0)[places]

    def weights(self, batch: Batch) -> np.ndarray | None:
        if self.config.weight not in batch.columns:
            return None
        with batch.reading(self.config.weight) as array:
            values, _ = numbers(array, self.config.decimal)
            bad = ~((values >= 0) & (values < 1e30))
            if bad.any():
                cell = array[int(bad.argmax())].as_py()
                raise BadCell(f"{shown(cell)} is not a weight, a number of 0 or more.", int(bad.argmax()))
        return single(values)

    def times(self, batch: Batch) -> np.ndarray | None:
        if self.config.time not in batch.columns:
            return None
        with batch.reading(self.config.time) as array:
            micros, _ = times(array, self.time_format)
            if (micros == NO_TIME).any():
                row = int((micros == NO_TIME).argmax())
                problem = f"{shown(array[row].as_py())} is not a time, and data.time needs one on every row."
                raise BadCell(problem, row)
        return micros


def corrected(weights: np.ndarray | None, labels: np.ndarray, negative_rate: float) -> np.ndarray | None:
    """Weights under which each kept non-click stands for those that were dropped."""
    if negative_rate == 1:
        return weights
    return (np.where(labels, 1, 1 / negative_rate) * (1 if weights is None else weights)).astype(np.float32)


def negative_rate_of(click_share: float, training_share: float, negative_rate: float) -> float:
    """The rate for a validation or test log: 1 if its share of clicks shows that it was not sampled."""
    odds, training_odds = (share / max(1 - share, 1e-12) for share in (click_share, training_share))
    return 1.0 if negative_rate <= 0.5 and odds < training_odds * math.sqrt(negative_rate) else negative_rate
