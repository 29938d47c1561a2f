"""Two trained models on the same rows: their differences, with paired intervals."""

import math
import os
from statistics import NormalDist
from typing import Any

import numpy as np

from clickwise.errors import UserError
from clickwise.pipeline.model import Model, load
from clickwise.study.intervals import auc_difference, logloss_difference
from clickwise.study.results import ALPHA


def compare(
    a: Model | str | os.PathLike[str], b: Model | str | os.PathLike[str], data: Any
) -> dict[str, Any]:
    """Score `data` with both models. `auc` and `logloss` hold each score, and B minus A with its interval.

    The intervals cover the chance in the choice of rows, not that in the training seeds.
    """
    first, second = ((one if isinstance(one, Model) else load(one)).score_labelled(data) for one in (a, b))
    labels, weights = first.labels, second.weights if first.weights is None else first.weights
    if not np.array_equal(labels, second.labels):
        raise UserError("The two models predict different labels, so their scores cannot be compared.")
    if first.weights is not None and second.weights is not None and (first.weights != second.weights).any():
        raise UserError("The two models weight the rows differently, so their scores cannot be compared.")
    counted = labels if weights is None else labels[weights > 0]
    if min((counted > 0).sum(), (counted == 0).sum()) < 2:
        raise UserError("A comparison needs at least two clicks and two non-clicks.")
    return {
        "rows": len(labels),
        "weighted": weights is not None,
        "auc": _with_interval(*auc_difference(labels, first.scores, second.scores, weights), direction=1),
        "logloss": _with_interval(
            *logloss_difference(labels, first.scores, second.scores, weights), direction=-1
        ),
    }


def _with_interval(a: float, b: float, variance: float, direction: int) -> dict[str, Any]:
    difference, error, normal = b - a, math.sqrt(variance), NormalDist()
    margin = normal.inv_cdf(1 - ALPHA / 2) * error
    p = 2 * normal.cdf(-abs(difference) / error) if error else float(difference == 0)
    better = None if p >= ALPHA else "b" if direction * difference > 0 else "a"
    interval = {"low": difference - margin, "high": difference + margin}
    return {"a": a, "b": b, "difference": difference, **interval, "p": p, "better": better}
