"""Exact metrics for click probabilities. Every one takes optional sample weights."""

import math

import numpy as np

_SMALLEST_PROBABILITY = 1e-15


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a click outranks a non-click, ties counting half. NaN with only one class."""
    order = np.argsort(scores)
    clicks, others = _mass_by_class(labels[order], None if weights is None else weights[order])
    ties = _run_starts(scores[order])
    clicks, others = np.add.reduceat(clicks, ties), np.add.reduceat(others, ties)
    pairs = clicks.sum() * others.sum()
    return float((clicks * (others.cumsum() - others / 2)).sum() / pairs) if pairs else math.nan


def group_auc(
    labels: np.ndarray, scores: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The mean AUC within groups, weighted by their size. Groups with only one class are left out."""
    order = np.lexsort((scores, groups))
    clicks, others = _mass_by_class(labels[order], None if weights is None else weights[order])
    groups = groups[order]
    ties = np.union1d(_run_starts(scores[order]), _run_starts(groups))
    clicks, others = np.add.reduceat(clicks, ties), np.add.reduceat(others, ties)
    starts = _run_starts(groups[ties])
    below = others.cumsum() - others
    below -= np.repeat(below[starts], np.diff(starts, append=len(ties)))
    wins, clicks, others = (
        np.add.reduceat(x, starts) for x in (clicks * (below + others / 2), clicks, others)
    )
    mixed = clicks * others > 0
    if not mixed.any():
        return math.nan
    return float(np.average(wins[mixed] / (clicks * others)[mixed], weights=(clicks + others)[mixed]))


def row_losses(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's negative log-likelihood."""
    probabilities = probabilities.astype(np.float64)
    return -np.log(np.where(labels > 0, probabilities, 1 - probabilities).clip(min=_SMALLEST_PROBABILITY))


def logloss(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> float:
    return _mean(row_losses(labels, probabilities), weights)


def mass_of(labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Each row's weight, in float64."""
    return np.ones(len(labels)) if weights is None else weights.astype(np.float64)


def click_rate(labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    return _mean(labels, weights)


def evaluate(
    labels: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> dict[str, float]:
    """All metrics. Normalised entropy is the log loss over that of always predicting the click rate."""
    rate, loss = click_rate(labels, weights), logloss(labels, probabilities, weights)
    entropy = -(rate * math.log(rate) + (1 - rate) * math.log1p(-rate)) if 0 < rate < 1 else math.nan
    metrics = {
        "auc": auc(labels, probabilities, weights),
        "logloss": loss,
        "normalized_entropy": loss / entropy,
        "predicted_over_observed": _mean(probabilities, weights) / rate if rate else math.nan,
        "click_rate": rate,
        "rows": len(labels),
    }
    if groups is not None:
        metrics["group_auc"] = group_auc(labels, probabilities, groups, weights)
    return metrics


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))


def _mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    if weights is None:
        return float(values.mean(dtype=np.float64))
    return float((values * weights).sum(dtype=np.float64) / weights.sum(dtype=np.float64))


def _mass_by_class(labels: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    clicks = labels.astype(np.float64)
    return (clicks, 1 - clicks) if weights is None else (clicks * weights, (1 - clicks) * weights)


def _run_starts(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
