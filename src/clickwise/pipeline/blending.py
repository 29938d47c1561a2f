"""Blending and calibration: one logistic regression on the networks' validation logits."""

from typing import NamedTuple

import numpy as np

from clickwise.rows import Rows
from clickwise.training import metrics

SAMPLE_ROWS = 1_000_000
_SCALE_SPREAD = 0.5
"""Prior standard deviation of the sum of the weights, around 1."""
_SHARE_SPREAD = 0.15
"""Prior standard deviation of a weight, around an equal share. Few rows cannot outvote it."""
_USEFUL_SHARE = 0.06
MOST_MEMBERS = 5
"""Each network costs time at every request, and a sixth gains next to nothing."""
_LEAST_SCALE = 0.01
_DRIFT_ERRORS = 3
"""Standard errors from which a gap between two click rates is drift. At 2, one random split in 20 is."""


class Blend(NamedTuple):
    """logit = weights . the networks' logits + bias. With one network this is Platt scaling."""

    weights: np.ndarray
    bias: float

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return metrics.sigmoid(logits @ self.weights + self.bias)


def fit_blend(logits: np.ndarray, valid: Rows, train: Rows) -> Blend:
    """Weights of at least zero for the columns of `logits`, which are rows x networks."""
    step = 1 + len(valid) // SAMPLE_ROWS
    logits, valid = logits[::step].astype(np.float64), valid[::step]
    mass = _mass(valid)
    kept = list(range(logits.shape[1]))
    while True:
        fitted = _regress(logits[:, kept], valid.clicks, mass)
        useful = fitted.min() > _USEFUL_SHARE * fitted.clip(min=0).sum()
        if len(kept) == 1 or (useful and len(kept) <= MOST_MEMBERS):
            break
        del kept[int(fitted.argmin())]
    weights = np.zeros(logits.shape[1])
    weights[kept] = fitted.clip(min=_LEAST_SCALE)
    blended = logits @ weights
    observed = (float(mass @ valid.clicks) + 0.01) / (mass.sum() + 0.02)
    predicted = metrics.sigmoid(blended + _bias_for(observed, blended, mass))
    return Blend(weights, _bias_for(_pooled_rate(observed, predicted, mass, train), blended, mass))


def _mass(rows: Rows) -> np.ndarray:
    """Row weights that add up to the effective number of rows."""
    weights = metrics.mass_of(rows.clicks, rows.weights)
    return weights * weights.sum() / (weights @ weights)


def _regress(logits: np.ndarray, labels: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The most probable weights, by Newton's method with step halving. The intercept is nearly free."""
    count = logits.shape[1]
    design = np.column_stack([logits - logits.mean(axis=0), np.ones(len(logits))])
    prior = np.append(np.full(count, 1 / count), logits.mean())
    precision = np.diag(np.full(count + 1, 0.01))
    precision[:count, :count] = (np.eye(count) - 1 / count) / _SHARE_SPREAD**2 + 1 / _SCALE_SPREAD**2

    def cost(theta: np.ndarray) -> float:
        z = design @ theta
        return mass @ (np.logaddexp(0, z) - labels * z) + (theta - prior) @ precision @ (theta - prior) / 2

    theta, current = prior, cost(prior)
    for _ in range(50):
        p = metrics.sigmoid(design @ theta)
        gradient = design.T @ (mass * (p - labels)) + precision @ (theta - prior)
        step = np.linalg.solve((design.T * (mass * p * (1 - p))) @ design + precision, gradient)
        while np.abs(step).max() > 1e-5 and (proposed := cost(theta - step)) > current:
            step /= 2
        if np.abs(step).max() <= 1e-5:
            break
        theta, current = theta - step, proposed
    return theta[:count]


def _pooled_rate(observed: float, predicted: np.ndarray, mass: np.ndarray, train: Rows) -> float:
    """The validation rows' true click rate, estimated from their labels and from the training rate.

    A small validation set knows the rate less well than the training rows do, so the two are pooled by
    their variances. What they differ by beyond sampling error is drift, and discounts the training rate.
    """
    trained, count = metrics.click_rate(train.clicks, train.weights), mass.sum()
    label_variance = float(mass @ (predicted * (1 - predicted))) / count**2
    spread = float(mass @ (predicted - observed) ** 2) / count
    train_variance = trained * (1 - trained) / len(train) + spread / count
    drift = max(0.0, (observed - trained) ** 2 - _DRIFT_ERRORS**2 * (label_variance + train_variance))
    return observed + (trained - observed) * label_variance / (label_variance + train_variance + drift)


def _bias_for(rate: float, logits: np.ndarray, mass: np.ndarray) -> float:
    """The shift of the logits that makes their mean probability `rate`, by safeguarded Newton steps."""
    centre = float(np.log(rate / (1 - rate)))
    low, high, bias = centre - logits.max(), centre - logits.min(), 0.0
    for _ in range(100):
        bias = bias if low <= bias <= high else (low + high) / 2
        p = metrics.sigmoid(logits + bias)
        excess = float(mass @ (p - rate))
        low, high = (low, bias) if excess > 0 else (bias, high)
        step = excess / max(float(mass @ (p * (1 - p))), 1e-300)
        if abs(step) < 1e-7:
            break
        bias -= step
    return float(bias)
