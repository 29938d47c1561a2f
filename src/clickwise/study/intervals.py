"""Two models' scores on the same rows, and the variance of their difference. Weights are sampling weights."""

import numpy as np

from clickwise.training import metrics


def auc_difference(
    labels: np.ndarray, a: np.ndarray, b: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float, float]:
    """AUC of a, AUC of b, and the variance of the difference (DeLong, DeLong and Clarke-Pearson 1988).

    A row's placement is the weighted share of the other class that it outranks. The variance is that of
    the mean difference in placement among the clicks, plus the same among the non-clicks.
    """
    mass = metrics.mass_of(labels, weights)
    variance = 0.0
    for own in (labels > 0, labels == 0):
        shift = _placements(b[own], b[~own], mass[~own]) - _placements(a[own], a[~own], mass[~own])
        variance += _variance_of_mean(shift, mass[own])
    return metrics.auc(labels, a, weights), metrics.auc(labels, b, weights), variance


def logloss_difference(
    labels: np.ndarray, a: np.ndarray, b: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float, float]:
    """Log loss of a, log loss of b, and the variance of the difference."""
    shift = metrics.row_losses(labels, b) - metrics.row_losses(labels, a)
    variance = _variance_of_mean(shift, metrics.mass_of(labels, weights))
    return metrics.logloss(labels, a, weights), metrics.logloss(labels, b, weights), variance


def _placements(scores: np.ndarray, others: np.ndarray, mass: np.ndarray) -> np.ndarray:
    order = np.argsort(others)
    others, below = others[order], np.concatenate([[0], mass[order].cumsum()]) / mass.sum()
    return (
        below[np.searchsorted(others, scores, "left")] + below[np.searchsorted(others, scores, "right")]
    ) / 2


def _variance_of_mean(values: np.ndarray, mass: np.ndarray) -> float:
    shares, count = mass / mass.sum(), np.count_nonzero(mass)
    return float(((shares * (values - shares @ values)) ** 2).sum() * count / (count - 1))
