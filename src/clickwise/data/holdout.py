"""Which rows validate, when no validation log is given. It depends on labels and times alone."""

import numpy as np

from clickwise.data import scratch

DEFAULT_FRACTION = 0.1
DEFAULT_MOST_ROWS = 1_000_000
_STEP = 1 << 20


def hold_out(
    labels: np.ndarray, times: np.ndarray | None, fraction: float | None
) -> tuple[np.ndarray, list[str]]:
    """A mask of the validation rows, and notices."""
    fraction = fraction or min(DEFAULT_FRACTION, DEFAULT_MOST_ROWS / len(labels))
    if times is None:
        return _stratified(labels, fraction), []
    latest = _latest(times, max(2, round(fraction * len(labels))))
    clicks, held = np.count_nonzero(labels), labels[latest]
    if 0 < held.sum() < clicks and 0 < (~held).sum() < len(labels) - clicks:
        return latest, []
    notice = "Validation rows are drawn at random: a split by time leaves one side with a single class."
    return _stratified(labels, fraction), [notice]


def spread(total: int, count: int) -> np.ndarray:
    """`count` of the numbers below `total`, in order: one at random from each of `count` equal stretches."""
    bounds = np.arange(count + 1) * total // max(count, 1)
    return np.random.RandomState(0).randint(bounds[:-1], bounds[1:]) if count else bounds[:0]


def _stratified(labels: np.ndarray, fraction: float) -> np.ndarray:
    """The same share of each class. A class of two rows or more is on both sides."""
    held = scratch.zeros(labels.shape, bool)
    clicks = int(np.count_nonzero(labels))
    for value, total in ((True, clicks), (False, len(labels) - clicks)):
        chosen, seen = spread(total, min(max(1, round(fraction * total)), total - 1)), 0
        for start in range(0, len(labels), _STEP):
            rows = start + np.flatnonzero(labels[start : start + _STEP] == value)
            first, last = np.searchsorted(chosen, [seen, seen + len(rows)])
            held[rows[chosen[first:last] - seen]] = True
            seen += len(rows)
    return held


def _latest(times: np.ndarray, count: int) -> np.ndarray:
    """Among rows of equal time, those further down the log count as later."""
    ordered = scratch.zeros(times.shape, np.int64)
    ordered[:] = times
    ordered.partition(len(times) - count)
    cut = ordered[len(times) - count]
    held = times > cut
    tied = np.flatnonzero(times == cut)
    held[tied[len(tied) - (count - np.count_nonzero(held)) :]] = True
    return held
