"""Holm's adjustment for testing several things at once."""

import gc
from collections.abc import Sequence

from statsmodels.stats.multitest import multipletests


def holm(p_values: Sequence[float]) -> list[float]:
    if len(p_values) < 2:
        return list(p_values)
    gc.freeze()  # statsmodels collects garbage on each call: a tenth of a second once torch is loaded.
    try:
        return multipletests(p_values, method="holm")[1].tolist()
    finally:
        gc.unfreeze()
