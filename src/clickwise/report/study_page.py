"""The report on a study, or on any table of results."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from clickwise.report import study_figures as figures
from clickwise.report import study_tables as tables
from clickwise.report.page import Figure, Page, Section, Table
from clickwise.study.analysis import Analysis, Answer
from clickwise.study.findings import findings
from clickwise.study.ranking import Ranking
from clickwise.study.results import DATASET, Results, describe, split
from clickwise.study.wording import Finding, p_text

_MOST_DRAWN = 8
"""Data sets that get their own sign plot and diagram. The tables have them all."""

_METHOD = (
    "Seeds are averaged within a cell first, because they are not independent data sets. A pair is two cells "
    "that differ only in the factor at hand. Where a setting applies to one side only, that side is averaged "
    "over it, so that no cell counts twice. Ties are shown, and left out of the sign and Wilcoxon tests.",
    "A finding rests on Wilcoxon's signed-rank test or on Friedman's. Where the pairs are too few for that, "
    "it rests on a t test over seeds, and holds for these data and splits only. Seed noise is half the width "
    "of a 95% interval over seeds, and no difference within it is a finding.",
    "The report p is adjusted by Holm's method over every test on this page, with four fifths of the error "
    "rate spent on the overall tests and one fifth on the breakdowns. If nothing truly differs, at most "
    "about one report in twenty claims a finding. Not being able to tell two things apart does not show "
    "that they are equal.",
)


def study_page(analysis: Analysis, title: str, missing: int = 0) -> Page:
    """`missing` is the number of runs that an unfinished study still lacks."""
    results, found = analysis.results, findings(analysis)
    if not analysis.answers:
        found.insert(0, Finding("result", "There is nothing to compare.", "No factor has two levels."))
    if missing:
        found.insert(0, Finding("caution", "The study is not finished.", f"Runs still to do: {missing:,}."))
    cells = results.cells()
    seeds = sorted({len(cell.scores) for cell in cells})
    facts = {"Runs": f"{len(results.runs):,}", "Cells": f"{len(cells):,}"}
    if DATASET in results.factors:
        facts["Data sets"] = str(len(results.levels(DATASET)))
    facts["Seeds a cell"] = str(seeds[0]) if len(seeds) == 1 else f"{seeds[0]} to {seeds[-1]}"
    facts["Failed runs"] = str(len(results.failures))
    sections = [section for answer in analysis.answers for section in _sections(answer, results)]
    listings = [tables.failures(results)] if results.failures else []
    sections.append(Section("Scores", items=[*_cost(analysis), *listings, tables.cells(results)]))
    sections.append(Section("Method", list(filter(None, [results.reading, *_METHOD]))))
    better = "higher" if results.direction > 0 else "lower"
    subtitle = f"Which differences in {results.metric_name} are real? A {better} score is better."
    return Page(title, subtitle, facts, found, sections, _data(analysis, found))


def _sections(answer: Answer, results: Results) -> Iterator[Section]:
    factor, held = answer.factor, [f"Held fixed: {describe(answer.where)}."] if answer.where else []
    items: list[Table | Figure] = []
    if answer.paired:
        over = " or ".join(sorted({"seeds" if row.test == "seeds" else "pairs" for row in answer.paired}))
        caption = f"A dot for each pair. The diamond is their mean, and the bar its 95% interval over {over}."
        svg = figures.differences(answer.paired, results.metric_name)
        items.append(Figure(f"{factor} differences", f"Differences from {answer.baseline}", caption, svg))
        items.append(tables.paired(answer, (), answer.paired))
    items += [tables.paired(answer, by, rows) for by, rows in answer.breakdowns.items()]
    if answer.best and len(results.levels(factor)) > 2:
        items.append(tables.best_variants(answer, results))
    if items:
        yield Section(answer.title or f"Does {factor} matter?", held, items)
    if answer.ranking and answer.ranking.blocks > 1:
        yield Section(f"Which {factor} is best?", held, list(_ranking_items(answer.ranking, answer.rankings)))


def _ranking_items(overall: Ranking, parts: list[Ranking]) -> Iterator[Table | Figure]:
    factor, everything = overall.factor, [overall, *parts]
    yield tables.friedman(factor, everything)
    yield from _pairwise_figures(overall)
    ranks = {tables.part_name(ranking): ranking.mean_ranks for ranking in parts or [overall]}
    svg = figures.radar(ranks, overall.levels)
    caption = "Mean ranks. Further out is better."
    if len(ranks) > 2 and len(overall.levels) > figures.MOST_LINES:
        caption += f" Only the best {figures.MOST_LINES} overall are drawn."
    if (len(ranks) if len(ranks) > 2 else len(overall.levels)) > figures.MOST_SPOKES:
        caption += f" Only the first {figures.MOST_SPOKES} spokes are drawn."
    yield Figure(f"{factor} radar", "Radar chart", caption, svg, half=True)
    svg = figures.top_three(ranks, overall.levels)
    caption = "The best mean ranks. The order alone does not show that they differ."
    yield Figure(f"{factor} top three", "Top three", caption, svg, half=True)
    for ranking in [ranking for ranking in parts if ranking.blocks > 1][:_MOST_DRAWN]:
        yield from _pairwise_figures(ranking)
    yield tables.mean_ranks(factor, everything)
    yield tables.conover(factor, everything)


def _pairwise_figures(ranking: Ranking) -> Iterator[Figure]:
    factor, part = ranking.factor, tables.part_name(ranking)
    caption = "Conover's test for every two levels, adjusted by Holm's method."
    if not ranking.differs:
        caption += f" Only a hint, as the levels are not shown to differ (report {p_text(ranking.report_p)})."
    yield Figure(
        f"{factor} sign plot {part}", f"Sign plot: {part}", caption, figures.sign_plot(ranking), True
    )
    caption, svg = "A bar joins levels that cannot be told apart.", figures.critical_difference(ranking)
    yield Figure(f"{factor} critical difference {part}", f"Critical difference: {part}", caption, svg, True)


def _cost(analysis: Analysis) -> Iterator[Figure]:
    results = analysis.results
    factor = analysis.answers[0].factor if analysis.answers else ""
    cells = [cell for cell in results.cells(about=[factor]) if cell.flops]
    if factor and len({cell.flops for cell in cells}) > 1:
        by = [DATASET] if DATASET in results.factors else []
        parts = {"".join(key): part for key, part in split(cells, by).items()}
        svg = figures.score_against_cost(parts, factor, results.metric_name, results.direction)
        caption = f"A point for each cell, marked by its {factor}. The line is the best score at each cost."
        yield Figure(f"{results.metric} against flops", f"{results.metric_name} against FLOPs", caption, svg)


def _data(analysis: Analysis, found: list[Finding]) -> dict[str, Any]:
    answers, results = analysis.answers, analysis.results
    return {
        "metric": results.metric,
        "findings": [finding.as_dict() for finding in found],
        "paired": [asdict(row) for answer in answers for row in answer.paired],
        "breakdowns": [asdict(row) for answer in answers for row in answer.parts],
        "rankings": [asdict(one) for answer in answers for one in (answer.ranking, *answer.rankings) if one],
        "best": [
            {
                "variant": dict(best.variant.settings),
                "score": best.variant.mean,
                "baseline": best.baseline.mean,
            }
            for answer in answers
            for best in answer.best
        ],
        "cells": [
            {"settings": dict(c.settings), "seeds": len(c.scores), "mean": c.mean, "seed_margin": c.margin}
            for c in results.cells()
        ],
        "failures": [
            {"settings": dict(run.settings), "seed": run.seed, "error": run.error} for run in results.failures
        ],
    }
