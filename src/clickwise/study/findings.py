"""An analysis in plain words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from clickwise.study.analysis import Analysis, Answer
from clickwise.study.paired import Paired
from clickwise.study.ranking import Ranking
from clickwise.study.results import ALPHA, DATASET, MODEL, VARIANT, Results, describe, group_by
from clickwise.study.wording import Finding, listing, p_text, signed

_MOST_PARTS = 6


def findings(analysis: Analysis) -> list[Finding]:
    found = [
        finding for answer in analysis.answers for finding in _about(answer, analysis.results.metric_name)
    ]
    cautions = [Finding("caution", "", text) for text in analysis.results.cautions]
    return [*found, *_too_few(analysis), *_failures(analysis.results), *cautions]


def _about(answer: Answer, metric: str) -> Iterator[Finding]:
    factor = answer.factor
    by_verdict = group_by(answer.paired, lambda row: (row.verdict,))
    for kind in ("better", "worse"):
        if rows := by_verdict.get((kind,)):
            place = " on these data" if any(row.test == "seeds" for row in rows) else ""
            yield Finding(kind, _headline(rows, place), _evidence(rows, metric), factor)
    if rows := by_verdict.get(("cannot tell",)):
        yield Finding("cannot tell", _headline(rows), _within_noise(rows, metric), factor)
    if answer.unpaired_levels:
        headline = f"For {factor}, {listing(answer.unpaired_levels)} could not be compared."
        detail = f"No finished run differs from one with {answer.baseline} in {factor} alone."
        yield Finding("too few pairs", headline, detail, factor)
    settled = ("better",) in by_verdict or ("worse",) in by_verdict
    if answer.ranking and answer.ranking.blocks > 1 and (answer.ranking.differs or not settled):
        yield _ranked(answer.ranking)
    yield from _exceptions(answer, metric)


def _headline(rows: Sequence[Paired], place: str = "") -> str:
    """The verdict that `rows` share."""
    factor, baseline, verdict = rows[0].factor, rows[0].baseline, rows[0].verdict
    levels = listing([row.level for row in rows])
    if (levels.casefold(), baseline.casefold()) == ("true", "false"):
        outcome = {"better": "helps", "worse": "hurts"}.get(verdict, "cannot be told from leaving it off")
        return f"Turning {factor} on {outcome}{place}."
    verb = "is" if len(rows) == 1 else "are"
    relation = "cannot be told from" if verdict == "cannot tell" else f"{verb} {verdict} than"
    topic = "" if factor in (MODEL, VARIANT) else f"For {factor}, "
    return f"{topic}{levels} {relation} {baseline}{place}."


def _evidence(rows: Sequence[Paired], metric: str) -> str:
    change = f"The mean change in {metric} is {_span(rows)}"
    if any(row.test == "seeds" for row in rows):
        change += ", beyond seed noise"
    else:
        won = rows[0].verdict == "better"
        counts = [f"{row.wins if won else row.losses} of {row.pairs}" for row in rows]
        change += f", with {listing(counts)} pairs {'won' if won else 'lost'}"
    p = p_text(max(row.report_p for row in rows))
    return f"{change} ({p if len(rows) == 1 else p.replace('=', '<=')})."


def _span(rows: Sequence[Paired]) -> str:
    means = sorted(row.mean_difference for row in rows)
    return signed(means[0]) if len(rows) == 1 else f"{signed(means[0])} to {signed(means[-1])}"


def _within_noise(rows: Sequence[Paired], metric: str) -> str:
    text = f"The mean change in {metric}, {_span(rows)}, is too small or too inconsistent to tell from noise."
    near = [
        row for row in rows if (row.test == "seeds" or row.wilcoxon_p < ALPHA) and not row.seed_p >= ALPHA
    ]
    if near:
        text += f" Tested alone, {listing([row.level for row in near])} would pass, but not among so many."
    return text


def _too_few(analysis: Analysis) -> Iterator[Finding]:
    few = [row for answer in analysis.answers for row in answer.paired if row.test != "wilcoxon"]
    if not few:
        return
    enough = {row.factor for answer in analysis.answers for row in answer.paired if row.test == "wilcoxon"}
    subjects = [
        f"{factor} ({listing([row.level for row in rows])})" if factor in enough else factor
        for (factor,), rows in group_by(few, lambda row: (row.factor,)).items()
    ]
    most = max(row.pairs for row in few)
    detail = (
        f"With {most} pair{'s' * (most > 1)}, no result could be significant across cells: "
        f"that takes {analysis.pairs_needed}, from more data sets or models. "
    )
    if all(row.test == "seeds" for row in few):
        detail += "These verdicts rest on seeds alone, and hold for these data and splits only."
    else:
        detail += "With several seeds in every cell, the report could at least judge against seed noise."
    yield Finding(
        "too few pairs", f"There are too few pairs to generalise about {listing(subjects)}.", detail
    )


def _ranked(ranking: Ranking) -> Finding:
    (first, rank), *_ = ranking.mean_ranks.items()
    place, factor = _place(ranking.within), ranking.factor
    test = f"They were ranked in {ranking.blocks} blocks ({p_text(ranking.report_p)})."
    if not ranking.differs:
        headline = f"No order among the levels of {factor} can be told from noise."
        return Finding("cannot tell", headline, test, factor)
    rest = ranking.levels[1:]
    behind = [level for level in rest if ranking.conover_p_holm[first][level] < ALPHA]
    close = [level for level in rest if level not in behind]
    parts = {"is ahead of": behind, "cannot be told from": close}
    standing = " but ".join(f"{verb} {listing(levels)}" for verb, levels in parts.items() if levels)
    detail = f"{test} With a mean rank of {rank:.2f}, {first} {standing}"
    headline = f"The levels of {factor} differ{place}, and {first} ranks first."
    return Finding("differs", headline, detail + ".", factor)


def _exceptions(answer: Answer, metric: str) -> Iterator[Finding]:
    """What the breakdowns establish that the overall results, or a wider breakdown, do not."""
    known = {(row.level, row.verdict, frozenset(row.within.items())) for row in answer.paired}
    news: list[Paired] = []
    for row in sorted(answer.parts, key=lambda row: len(row.within)):
        scopes = [frozenset(), *(frozenset([item]) for item in row.within.items())]
        if row.verdict in ("better", "worse") and all(
            (row.level, row.verdict, s) not in known for s in scopes
        ):
            known.add((row.level, row.verdict, frozenset(row.within.items())))
            news.append(row)
    groups = list(group_by(news, lambda row: (_place(row.within), row.verdict)).items())
    for (place, kind), rows in groups[:_MOST_PARTS]:
        yield Finding(kind, _headline(rows, place), _evidence(rows, metric), answer.factor)
    if len(groups) > _MOST_PARTS:
        headline = f"{answer.factor} matters in {len(groups) - _MOST_PARTS} more parts of the results."
        yield Finding("differs", headline, "The breakdown tables mark them.", answer.factor)
    if not (answer.ranking and answer.ranking.differs):
        yield from (_ranked(ranking) for ranking in answer.rankings if ranking.differs)


def _failures(results: Results) -> Iterator[Finding]:
    if not (failed := results.failures):
        return
    counts = Counter(item for run in failed for item in run.settings.items() if item[1])
    shared = {
        name: level
        for (name, level), count in counts.items()
        if count == len(failed) and len(results.levels(name)) > 1
    }
    detail = "Failed runs are listed with their reasons, and count in no score."
    if shared:
        detail = f"{'All have' if len(failed) > 1 else 'It has'} {describe(shared)}. {detail}"
    yield Finding("failed", f"{len(failed)} of {len(results.runs)} runs failed.", detail)


def _place(within: Mapping[str, str]) -> str:
    place = f" on {within[DATASET]}" if DATASET in within else ""
    rest = describe({name: level for name, level in within.items() if name != DATASET})
    return f"{place} with {rest}" if rest else place
