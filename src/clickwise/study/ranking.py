"""The ranking: three or more levels of a factor at once, by Friedman's test and Conover's pairwise tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from clickwise.study.holm import holm
from clickwise.study.results import ALPHA, Cell, blocks, pooled_mean
from clickwise.study.seed_noise import seed_noise


@dataclass
class Ranking:
    """Levels from best to worst. Rank 1 is the best score of a block."""

    factor: str
    within: dict[str, str]
    mean_ranks: dict[str, float]
    blocks: int
    incomplete_blocks: int
    """Blocks left out because a level has no score in them."""
    left_out: list[str]
    """Levels left out because they have no score in most blocks."""
    chi_square: float = math.nan
    friedman_p: float = math.nan
    seed_p_adjusted: float = math.nan
    """The first level against the last, by seed noise, allowing for their being picked from all."""
    conover_p: dict[str, dict[str, float]] = field(default_factory=dict)
    conover_p_holm: dict[str, dict[str, float]] = field(default_factory=dict)
    report_p: float = math.nan
    """Friedman's p-value, adjusted for every test in the report."""

    @property
    def levels(self) -> list[str]:
        return list(self.mean_ranks)

    @property
    def differs(self) -> bool:
        return self.report_p < ALPHA


def rank_levels(
    cells: Sequence[Cell], factor: str, levels: Sequence[str], direction: int, within: dict[str, str]
) -> Ranking | None:
    """Rank the levels over the blocks that have them all. None without three levels and one block."""
    found = blocks(cells, factor, levels)
    coverage = {level: sum(level in block for block in found) for level in levels}
    common = [level for level in levels if 2 * coverage[level] > max(coverage.values())]
    found = blocks(cells, factor, common)
    complete = [block for block in found if len(block) == len(common)]
    if len(common) < 3 or not complete:
        return None
    scores = np.array([[direction * pooled_mean(block[level]) for level in common] for block in complete])
    mean_ranks = stats.rankdata(-scores, axis=1).mean(axis=0)
    order = np.argsort(mean_ranks, kind="stable")
    ranking = Ranking(
        factor=factor,
        within=within,
        mean_ranks={common[column]: float(mean_ranks[column]) for column in order},
        blocks=len(complete),
        incomplete_blocks=len(found) - len(complete),
        left_out=[level for level in levels if level not in common],
    )
    if len(complete) > 1:
        _add_tests(ranking, scores[:, order])
        extremes = [(block[ranking.levels[0]], block[ranking.levels[-1]]) for block in complete]
        ranking.seed_p_adjusted = float(np.minimum(seed_noise(extremes).p * math.comb(len(common), 2), 1))
    return ranking


def _add_tests(ranking: Ranking, scores: np.ndarray) -> None:
    from scikit_posthocs import posthoc_conover_friedman

    count = scores.shape[1]
    raw, adjusted = np.ones((count, count)), np.ones((count, count))
    ranking.chi_square, ranking.friedman_p = 0.0, 1.0
    if np.ptp(scores, axis=1).any():
        ranking.chi_square, ranking.friedman_p = map(float, stats.friedmanchisquare(*scores.T))
        raw = np.nan_to_num(posthoc_conover_friedman(scores).to_numpy(), nan=1.0)
        upper = np.triu_indices(count, 1)
        adjusted[upper] = adjusted.T[upper] = holm(raw[upper].tolist())
    ranking.conover_p, ranking.conover_p_holm = (
        {
            level: dict(zip(ranking.levels, row, strict=True))
            for level, row in zip(ranking.levels, matrix.tolist(), strict=True)
        }
        for matrix in (raw, adjusted)
    )
