"""The paired comparison: one level of a factor against its baseline, all else being equal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from clickwise.study.holm import holm
from clickwise.study.results import DIGITS, Cell, blocks, margin_of, pooled_mean
from clickwise.study.seed_noise import seed_noise

_MOST_ENUMERATED = 13


@dataclass
class Paired:
    """Differences are level minus baseline. A win is a difference in the metric's good direction."""

    factor: str
    level: str
    baseline: str
    within: dict[str, str]
    """The part of the results that was compared. Empty for all of them."""
    differences: list[float]
    unpaired: int
    """Blocks that have a score for only one of the two."""
    wins: int
    losses: int
    ties: int
    mean_difference: float
    pair_margin: float
    """Half the width of the mean difference's interval, were the pairs drawn again."""
    seed_margin: float
    """The same, were only the seeds drawn again."""
    median_change_percent: float
    sign_p: float
    wilcoxon_p: float
    seed_p: float
    independent_seed_p: float
    leans_better: bool
    """The side that the signed ranks favour."""
    sign_p_holm: float = math.nan
    wilcoxon_p_holm: float = math.nan
    seed_p_holm: float = math.nan
    report_p: float = math.nan
    """The deciding test's p-value, adjusted for every test in the report."""
    test: str = ""
    """The deciding test: `wilcoxon`, `seeds` where the pairs are too few for that, or none."""
    verdict: str = "too few pairs"
    """Or `better`, `worse`, `cannot tell`."""
    pairs: int = field(init=False)

    def __post_init__(self) -> None:
        self.pairs = len(self.differences)


def compare_levels(
    cells: Sequence[Cell], factor: str, level: str, baseline: str, direction: int, within: dict[str, str]
) -> Paired | None:
    """Compare `level` with `baseline` over the blocks that have both. None if there is no such block."""
    found = blocks(cells, factor, [level, baseline])
    pairs = [(block[level], block[baseline]) for block in found if len(block) == 2]
    if not pairs:
        return None
    ours, theirs = np.array([[pooled_mean(side) for side in pair] for pair in pairs]).T
    differences = (ours - theirs).round(DIGITS - 1)
    gains = direction * differences[differences != 0]
    wins, count, mean = int((gains > 0).sum()), len(pairs), float(differences.mean())
    noise = seed_noise(pairs)
    base_median = float(np.median(theirs))
    return Paired(
        factor=factor,
        level=level,
        baseline=baseline,
        within=within,
        differences=differences.tolist(),
        unpaired=len(found) - count,
        wins=wins,
        losses=len(gains) - wins,
        ties=count - len(gains),
        mean_difference=mean,
        pair_margin=margin_of(differences.tolist()),
        seed_margin=noise.margin,
        median_change_percent=100 * (float(np.median(ours)) - base_median) / (abs(base_median) or math.nan),
        sign_p=float(stats.binomtest(wins, len(gains)).pvalue) if len(gains) else 1.0,
        wilcoxon_p=wilcoxon_p(gains),
        seed_p=noise.p,
        independent_seed_p=noise.independent_p,
        leans_better=bool(_signed_ranks(gains).sum() > 0),
    )


def wilcoxon_p(gains: np.ndarray) -> float:
    """The signed-rank test of differences that are not zero."""
    if len(gains) < 2:
        return 1.0
    if len(gains) > _MOST_ENUMERATED or len(np.unique(abs(gains))) == len(gains):
        return float(stats.wilcoxon(gains).pvalue)
    # With tied sizes SciPy tries every choice of signs too, but ranks anew for each: a second a test.
    return float(stats.permutation_test([_signed_ranks(gains)], np.sum, permutation_type="samples").pvalue)


def _signed_ranks(gains: np.ndarray) -> np.ndarray:
    return np.sign(gains) * stats.rankdata(abs(gains))


def adjust_table(rows: Sequence[Paired]) -> None:
    """Fill in the p-values that are adjusted for the other rows of one table."""
    for test in ("sign_p", "wilcoxon_p", "seed_p"):
        tested = [row for row in rows if not math.isnan(getattr(row, test))]
        for row, adjusted in zip(tested, holm([getattr(row, test) for row in tested]), strict=True):
            setattr(row, f"{test}_holm", adjusted)
