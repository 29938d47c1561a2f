"""Answers questions about results with the paired comparison and the ranking, overall and in parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from clickwise.study.paired import Paired, adjust_table, compare_levels
from clickwise.study.question import ABSENT, Question, resolve
from clickwise.study.ranking import Ranking, rank_levels
from clickwise.study.results import DATASET, MODEL, Cell, Results, split
from clickwise.study.verdicts import decide


@dataclass(frozen=True)
class Best:
    """The best variant for one data set and model, beside the best cell of the baseline."""

    within: dict[str, str]
    variant: Cell
    baseline: Cell
    by_validation: bool


@dataclass(frozen=True)
class Answer:
    """Everything computed for one question."""

    title: str
    factor: str
    baseline: str
    where: dict[str, str]
    cells: list[Cell]
    paired: list[Paired]
    unpaired_levels: list[str]
    breakdowns: dict[tuple[str, ...], list[Paired]]
    ranking: Ranking | None
    rankings: list[Ranking]
    """One for each data set."""
    best: list[Best]

    @property
    def parts(self) -> list[Paired]:
        return [comparison for table in self.breakdowns.values() for comparison in table]


@dataclass(frozen=True)
class Analysis:
    results: Results
    answers: list[Answer]
    pairs_needed: int
    """With fewer pairs, no overall comparison in this report could be significant."""


def analyse(results: Results, questions: Sequence[Question]) -> Analysis:
    answers = [_answer(results, resolve(question, results)) for question in questions]
    comparisons = [test for answer in answers for test in (*answer.paired, *answer.parts)]
    rankings = [test for answer in answers for test in (answer.ranking, *answer.rankings) if test]
    return Analysis(results, answers, decide(comparisons, rankings, results.direction))


def _answer(results: Results, question: Question) -> Answer:
    factor, baseline, where = question.factor, str(question.baseline), question.where
    levels, direction = results.levels(factor), results.direction
    others = [level for level in levels if level != baseline]
    cells = [
        cell
        for cell in results.cells(about=[factor, *where, *chain(*question.by or ())])
        if cell.settings[factor] and all(cell.settings[name] in (level, "") for name, level in where.items())
    ]

    def table(by: Sequence[str]) -> list[Paired]:
        rows = [
            row
            for level in others
            for within, part in _parts(cells, by)
            if (row := compare_levels(part, factor, level, baseline, direction, within))
        ]
        adjust_table(rows)
        return rows

    ranked = others if baseline.casefold() in ABSENT and len(others) > 2 else levels

    def rankings(by: Sequence[str]) -> list[Ranking]:
        found = (rank_levels(part, factor, ranked, direction, within) for within, part in _parts(cells, by))
        return [ranking for ranking in found if ranking]

    varied = [name for name in results.factors if name != factor and len(_parts(cells, [name])) > 1]
    splits = _default_breakdowns(varied, len(levels) == 2) if question.by is None else question.by
    paired = table(())
    context = [name for name in (DATASET, MODEL) if name in results.factors and name != factor]
    return Answer(
        title=question.title,
        factor=factor,
        baseline=baseline,
        where=where,
        cells=cells,
        paired=paired,
        unpaired_levels=[level for level in others if all(row.level != level for row in paired)],
        breakdowns={tuple(by): rows for by in splits if by and (rows := table(by))},
        ranking=next(iter(rankings(())), None),
        rankings=rankings([DATASET]) if DATASET in varied else [],
        best=list(_best_variants(results.cells(about=[factor]), factor, baseline, context, direction)),
    )


def _parts(cells: Sequence[Cell], by: Sequence[str]) -> list[tuple[dict[str, str], list[Cell]]]:
    """The cells split by the levels of `by`, leaving out those to which one of them does not apply."""
    usable = [cell for cell in cells if all(cell.settings.get(name) for name in by)]
    return [(dict(zip(by, key, strict=True)), part) for key, part in split(usable, by).items()]


def _default_breakdowns(varied: Sequence[str], two_levels: bool) -> Iterator[tuple[str, ...]]:
    """By data set. A switch, which has one row for each part, is also broken down by the other factors."""
    if DATASET in varied:
        yield (DATASET,)
    if two_levels or DATASET not in varied:
        if DATASET in varied and MODEL in varied:
            yield (DATASET, MODEL)
        yield from ((name,) for name in varied if name != DATASET)


def _best_variants(
    cells: Sequence[Cell], factor: str, baseline: str, context: Sequence[str], direction: int
) -> Iterator[Best]:
    for within, part in _parts(cells, context):
        by_validation = all(cell.validation is not None for cell in part)
        merit = {id(cell): direction * ((by_validation and cell.validation) or cell.mean) for cell in part}
        ordered = sorted(part, key=lambda cell: -merit[id(cell)])
        variant = next((cell for cell in ordered if cell.settings[factor] not in (baseline, "")), None)
        base = next((cell for cell in ordered if cell.settings[factor] == baseline), None)
        if variant and base:
            yield Best(within, variant, base, by_validation)
