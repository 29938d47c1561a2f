"""Results with a known truth."""

import itertools

import numpy as np

from clickwise.study.analysis import analyse
from clickwise.study.question import Request
from clickwise.study.results import Results, Run

NOISE = 0.0005


def simulate(seed, effect=lambda settings: 0, seeds=3, luck_of=(), **factors):
    """Each data set has its own level, plus `effect`, plus noise. Runs that agree on `luck_of` share luck."""
    generator = np.random.default_rng(seed)
    height, luck, runs = {}, {}, []
    for *levels, run_seed in itertools.product(*factors.values(), range(seeds)):
        settings = dict(zip(factors, levels, strict=True))
        score = height.setdefault(settings.get("dataset"), generator.uniform(0.7, 0.95))
        if luck_of:
            shared = (run_seed, *(settings[name] for name in luck_of))
            score += luck.setdefault(shared, generator.normal(0, 10 * NOISE))
        runs.append(Run(settings, score + effect(settings) + generator.normal(0, NOISE), str(run_seed)))
    return Results(runs, list(factors))


def ask(results, factor=None, baseline=None, **where):
    return analyse(results, Request(factor, baseline, where).questions(results))
