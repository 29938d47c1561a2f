"""Whether a mean difference between cells is more than the choice of seeds explains."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from clickwise.study.results import ALPHA, DATASET, DIGITS, Cell, pooled_mean

Pair = tuple[Sequence[Cell], Sequence[Cell]]
Terms = list[tuple[float, int]]
"""Independent parts of a variance, each with its degrees of freedom."""


class SeedNoise(NamedTuple):
    """All are NaN if a cell has one seed, or if no seed changes any score."""

    margin: float = math.nan
    """Half the width of the mean difference's interval."""
    p: float = math.nan
    independent_p: float = math.nan
    """The p-value if no two pairs share any luck. It has more degrees of freedom."""


def seed_noise(pairs: Sequence[Pair]) -> SeedNoise:
    """t tests of the pairs' mean difference, with Welch-Satterthwaite degrees of freedom.

    Cells of one data set that share a seed may share initial weights and batch order, and so part of their
    luck. Where all have the same seeds, `p` is therefore from each seed's mean over a data set's pairs.
    """
    cells = [cell for pair in pairs for side in pair for cell in side]
    if any(len(cell.scores) < 2 for cell in cells):
        return SeedNoise()
    difference = float(np.mean([pooled_mean(ours) - pooled_mean(theirs) for ours, theirs in pairs]))
    seeds = {tuple(sorted(run.seed for run in cell.runs)) for cell in cells}
    if len(seeds) > 1 or any(len(set(names)) < len(names) for names in seeds):
        margin, p = _sharpest(difference, [_by_cell(pairs)])
        return SeedNoise(margin, p, p)
    scores = np.array([[_seed_scores(side) for side in pair] for pair in pairs]) / len(pairs)
    datasets = np.array([ours[0].settings.get(DATASET, "") for ours, _ in pairs])
    totals = np.array([scores[datasets == name].sum(axis=0) for name in np.unique(datasets)])
    return SeedNoise(*_sharpest(difference, _by_seed(totals)), _sharpest(difference, _by_seed(scores))[1])


def _sharpest(difference: float, estimates: Sequence[Terms]) -> tuple[float, float]:
    """The smallest margin and p-value that any estimate of the variance gives, at its share of `ALPHA`."""
    margins, p_values = [], []
    for terms in estimates:
        variance = sum(part for part, _ in terms)
        if (error := math.sqrt(variance)) > 10**-DIGITS:
            freedom = variance**2 / sum(part**2 / own for part, own in terms)
            margins.append(-error * float(stdtrit(freedom, ALPHA / 2 / len(estimates))))
            p_values.append(min(1.0, 2 * len(estimates) * float(stdtr(freedom, -abs(difference) / error))))
    return min(margins, default=math.nan), min(p_values, default=math.nan)


def _by_seed(scores: np.ndarray) -> list[Terms]:
    """The variance paired by seed, and unpaired, from independent groups x 2 sides x seeds."""
    paired = [_term(ours - theirs) for ours, theirs in scores]
    return [paired, [_term(side) for group in scores for side in group]]


def _by_cell(pairs: Sequence[Pair]) -> Terms:
    sides = [side for pair in pairs for side in pair]
    return [_term(np.array(cell.scores) / (len(side) * len(pairs))) for side in sides for cell in side]


def _seed_scores(side: Sequence[Cell]) -> np.ndarray:
    by_seed = [[run.score for run in sorted(cell.runs, key=lambda run: run.seed)] for cell in side]
    return np.array(by_seed).mean(axis=0)


def _term(scores: np.ndarray) -> tuple[float, int]:
    return float(scores.var(ddof=1)) / len(scores), len(scores) - 1
