"""The tables of a study's report."""

from collections.abc import Sequence
from itertools import combinations

from clickwise.report.canvas import compact
from clickwise.report.page import Column, Table
from clickwise.study.analysis import Answer
from clickwise.study.paired import Paired
from clickwise.study.ranking import Ranking
from clickwise.study.results import Results, describe


def _p(title: str) -> Column:
    return Column(title, lambda p: "<0.0001" if p < 0.0001 else f"{p:.4f}")


def _margin(title: str) -> Column:
    return Column(title, lambda margin: f"±{margin:.5f}")


def _percent(title: str) -> Column:
    return Column(title, lambda percent: f"{percent:+.4f}%")


def paired(answer: Answer, by: Sequence[str], rows: Sequence[Paired]) -> Table:
    columns = [Column(answer.factor), *map(Column, by), Column("Won / lost / tied", str)]
    columns += [Column("Mean change", "+.5f"), _margin("Seed noise"), _percent("Change in medians")]
    columns += [*map(_p, ["Sign p", "Sign p, Holm", "Wilcoxon p", "Wilcoxon p, Holm", "Report p"])]
    caption = f"Each level against {answer.baseline}, in cells that are otherwise the same."
    if not by:
        caption += (
            " Holm adjusts within a table. Verdicts follow the report p, which allows for the whole page."
        )
    if any(row.test == "seeds" for row in rows):
        caption += " Where the pairs are too few, the report p is from the seeds."
    if unpaired := sum(row.unpaired for row in rows):
        caption += f" Left out: {unpaired} with a score on one side only."
    cells = [
        (
            *(row.level, *row.within.values(), f"{row.wins} / {row.losses} / {row.ties}"),
            *(row.mean_difference, row.seed_margin, row.median_change_percent),
            *(row.sign_p, row.sign_p_holm, row.wilcoxon_p, row.wilcoxon_p_holm, row.report_p, row.verdict),
        )
        for row in rows
    ]
    title = f"Paired tests by {' and '.join(by)}" if by else "Paired tests"
    columns.append(Column("Verdict"))
    folded = bool(by) and (len(rows) > 12 or not any(row.verdict in ("better", "worse") for row in rows))
    return Table(f"{answer.factor} {title}", title, caption, columns, cells, folded)


def best_variants(answer: Answer, results: Results) -> Table:
    within, metric = list(answer.best[0].within), results.metric_name
    shown = [name for name in answer.best[0].variant.settings if name not in within]
    shown = [name for name in shown if len(results.levels(name)) > 1]
    columns = [*map(Column, [*within, *shown]), Column(metric, ".4f"), _margin("Seed noise")]
    columns += [Column(f"{metric} of {answer.baseline}", ".4f"), Column("Change", "+.5f"), _percent("Uplift")]
    rows = []
    for best in answer.best:
        variant, base = best.variant, best.baseline
        change = variant.mean - base.mean
        uplift = 100 * change / abs(base.mean) if base.mean else None
        settings = [variant.settings[name] for name in (*within, *shown)]
        rows.append([*settings, variant.mean, variant.margin, base.mean, change, uplift])
    if all(best.by_validation for best in answer.best):
        caption = "Chosen on validation data. The scores are from test data."
    else:
        caption = (
            "Chosen by the score shown, so the uplifts are optimistic: the best of many is partly lucky."
        )
    return Table(f"{answer.factor} best variants", "Best variants", caption, columns, rows)


def friedman(factor: str, rankings: Sequence[Ranking]) -> Table:
    columns = [Column("Part"), Column("Blocks", "d"), Column("Incomplete blocks", "d")]
    columns += [Column("Chi-square", ".3f"), _p("Friedman p"), _p("Report p"), Column("Ranks first")]
    rows = [
        (part_name(r), r.blocks, r.incomplete_blocks, r.chi_square, r.friedman_p, r.report_p, r.levels[0])
        for r in rankings
        if r.blocks > 1
    ]
    caption = "Whether the levels differ at all. A block in which a level has no score is left out."
    if left_out := rankings[0].left_out:
        caption += f" Not ranked, for lack of scores: {', '.join(left_out)}."
    return Table(f"{factor} friedman", "Friedman tests", caption, columns, rows)


def mean_ranks(factor: str, rankings: Sequence[Ranking]) -> Table:
    columns = [Column(factor), *(Column(part_name(ranking), ".3f") for ranking in rankings)]
    rows = [(level, *(r.mean_ranks.get(level) for r in rankings)) for level in rankings[0].levels]
    return Table(f"{factor} mean ranks", "Mean ranks", "1 is best.", columns, rows, folded=True)


def conover(factor: str, rankings: Sequence[Ranking]) -> Table:
    columns = [Column("Part"), Column(factor), Column("Against"), _p("Conover p"), _p("Conover p, Holm")]
    rows = [
        (part_name(ranking), one, other, ranking.conover_p[one][other], ranking.conover_p_holm[one][other])
        for ranking in rankings
        for one, other in combinations(ranking.conover_p, 2)
    ]
    caption = "Every two levels, the better ranked first. They count only where the levels differ."
    return Table(f"{factor} conover", "Conover tests", caption, columns, rows, folded=True)


def cells(results: Results) -> Table:
    found, chosen = results.cells(), results.selected_over
    columns = [*map(Column, [*results.factors, *chosen]), Column("Seeds", "d")]
    columns += [Column(f"Mean {results.metric_name}", ".4f"), _margin("Seed noise"), Column("FLOPs", compact)]
    rows = [
        (
            *cell.settings.values(),
            *(cell.runs[0].settings[name] for name in chosen),
            *(len(cell.scores), cell.mean, cell.margin, cell.flops),
        )
        for cell in found
    ]
    caption = "The mean over seeds, with its 95% interval. A dash marks a setting that does not apply."
    if chosen:
        caption += f" Chosen on validation data: {', '.join(chosen)}."
    return Table("cells", "Every cell", caption, columns, rows, folded=len(rows) > 20)


def failures(results: Results) -> Table:
    rows = [(describe(run.settings), run.seed, run.error) for run in results.failures]
    columns = [Column("Run"), Column("Seed"), Column("Reason")]
    return Table("failures", "Failed runs", "They count in no score.", columns, rows, folded=len(rows) > 20)


def part_name(ranking: Ranking) -> str:
    return ", ".join(ranking.within.values()) or "overall"
