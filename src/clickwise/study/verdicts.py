"""Which results count as findings. The chance of any false one in a whole report is at most `ALPHA`."""

import math
from collections.abc import Sequence

import numpy as np

from clickwise.study.holm import holm
from clickwise.study.paired import Paired
from clickwise.study.ranking import Ranking
from clickwise.study.results import ALPHA

BREAKDOWN_SHARE = 0.2
"""The share of the error rate spent on breakdowns. They are many, and would drown the overall tests."""


def decide(comparisons: Sequence[Paired], rankings: Sequence[Ranking], direction: int) -> int:
    """Fill in each result's `report_p` and verdict. Returns how many pairs an overall test needs."""
    everything: list[Paired | Ranking] = [*comparisons, *rankings]
    tests = [test for test in everything if _testable(test)]
    overall, parts = [t for t in tests if not t.within], [t for t in tests if t.within]
    share = BREAKDOWN_SHARE if parts else 0.0
    if parts:
        _decide_family(parts, share, direction)
    return _decide_family(overall, 1 - share, direction)


def _decide_family(tests: Sequence[Paired | Ranking], share: float, direction: int) -> int:
    """Holm's method at `share` of the error rate. The choice of test depends on the design alone."""
    needed = _pairs_needed(ALPHA * share / max(len(tests), 1))
    deciding: list[tuple[Paired | Ranking, float]] = []
    for test in tests:
        if isinstance(test, Ranking):
            deciding.append((test, test.friedman_p))
        elif test.pairs >= needed:
            test.test = "wilcoxon"
            deciding.append((test, test.wilcoxon_p))
        elif not math.isnan(test.seed_p):
            test.test = "seeds"
            deciding.append((test, test.independent_seed_p))
    for (test, _), adjusted in zip(deciding, holm([p for _, p in deciding]), strict=True):
        # Blocks that share seeds can share their luck, so nothing within seed noise is a finding.
        floor = test.seed_p_holm if isinstance(test, Paired) else test.seed_p_adjusted
        floor *= 2 if test.within else 1  # Breakdowns give that luck more tables to show in.
        test.report_p = min(1.0, float(np.fmax(adjusted / share, floor)))
        if isinstance(test, Paired):
            better = test.leans_better if test.test == "wilcoxon" else direction * test.mean_difference > 0
            test.verdict = "cannot tell" if test.report_p >= ALPHA else "better" if better else "worse"
    return needed


def _testable(test: Paired | Ranking) -> bool:
    if isinstance(test, Ranking):
        return not math.isnan(test.friedman_p)
    return test.pairs >= _pairs_needed(ALPHA) or not math.isnan(test.seed_p)


def _pairs_needed(level: float) -> int:
    """The fewest pairs at which winning them all, p = 2 / 2^pairs, is significant at `level`."""
    return math.floor(math.log2(2 / level)) + 1
